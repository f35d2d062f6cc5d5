"""Pair the columns of two bones where they cross the medial sheet (paper, III-C)."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.methods.logismos.columns import CENTRE, NODES, Columns
from kneecart.shape.mesh import Mesh, dot, normalise

FARTHEST_PARTNER = 1.5  # mm on the sheet
LEAST_OPPOSED = 0.7  # the cosine between two paired columns


@dataclass(frozen=True)
class Crossings:
    """Where some of a bone's columns meet the sheet."""

    columns: Array
    nodes: Array
    points: Array
    directions: Array


def paired(first: Columns, second: Columns) -> tuple[Array, Array, Array]:
    """Columns of each bone, and the largest sum of their nodes at which the two do not overlap.

    Every column that crosses the sheet gets the partner whose crossing is nearest, both ways.
    """
    meshes = first.mesh_at(CENTRE), second.mesh_at(CENTRE)
    own, other = _crossings(first, *meshes), _crossings(second, *meshes[::-1])
    if not (len(own.columns) and len(other.columns)):
        return np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.intp)
    forth, back = (
        KDTree(other.points).query(own.points)[1],
        KDTree(own.points).query(other.points)[1],
    )
    a, b = np.unique([[*range(len(forth)), *back], [*forth, *range(len(back))]], axis=1)
    close = np.linalg.norm(own.points[a] - other.points[b], axis=1) < FARTHEST_PARTNER
    kept = close & (dot(own.directions[a], other.directions[b]) < -LEAST_OPPOSED)
    a, b = a[kept], b[kept]
    return (
        own.columns[a],
        other.columns[b],
        np.floor(own.nodes[a] + other.nodes[b] + 0.5).astype(np.intp),
    )


def _signed_distances(mesh: Mesh, points: Array) -> Array:
    nearest = mesh.tree.query(points, eps=0.05)[1]
    return dot(points - mesh.vertices[nearest], mesh.normals[nearest])


def _crossings(bone: Columns, own: Mesh, other: Mesh) -> Crossings:
    """The sheet lies where the signed distances to both surfaces are equal."""
    reach = 2 * NODES[-1]
    near = np.flatnonzero(other.tree.query(own.vertices, distance_upper_bound=reach)[0] < reach)
    stride = 3
    points = bone.points[near, ::stride]
    flat = points.reshape(-1, 3)
    lead = (_signed_distances(own, flat) - _signed_distances(other, flat)).reshape(points.shape[:2])
    beyond = (lead > 0).argmax(1)
    rows = np.flatnonzero(beyond > 0)
    before, after = lead[rows, beyond[rows] - 1], lead[rows, beyond[rows]]
    share = before / (before - after)
    low, high = points[rows, beyond[rows] - 1], points[rows, beyond[rows]]
    nodes = stride * (beyond[rows] - 1 + share)
    return Crossings(near[rows], nodes, low + share[:, None] * (high - low), normalise(high - low))
