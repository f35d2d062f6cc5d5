"""Pair the columns of two bones that face each other (paper, section III-C).

The graph can keep two surfaces from overlapping only along columns that it knows to meet. They meet
at the medial sheet, the surface halfway between the two pre-segmented bones.
"""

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
    """Where some of a bone's columns cross the sheet: fractional nodes, points and directions."""

    columns: Array
    nodes: Array
    points: Array
    directions: Array


def pair_columns(first: Columns, second: Columns) -> tuple[Array, Array, Array]:
    """Pair each column that crosses the sheet with the other bone's that crosses it nearest.

    Pairs that lie far apart, or do not run against each other, are dropped. The paper instead
    inserts a new column for each crossing.

    Returns three arrays `(pairs,)`: the columns of `first`, those of `second`, and the largest sum
    of the two outward node numbers at which the surfaces do not overlap.
    """
    meshes = first.mesh_at(CENTRE), second.mesh_at(CENTRE)
    of_first, of_second = _find_crossings(first, *meshes), _find_crossings(second, *meshes[::-1])
    if not (len(of_first.columns) and len(of_second.columns)):
        return np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.intp)
    forth = KDTree(of_second.points).query(of_first.points)[1]
    back = KDTree(of_first.points).query(of_second.points)[1]
    a, b = np.unique([[*range(len(forth)), *back], [*forth, *range(len(back))]], axis=1)
    close = np.linalg.norm(of_first.points[a] - of_second.points[b], axis=1) < FARTHEST_PARTNER
    kept = close & (dot(of_first.directions[a], of_second.directions[b]) < -LEAST_OPPOSED)
    a, b = a[kept], b[kept]
    return (
        of_first.columns[a],
        of_second.columns[b],
        np.floor(of_first.nodes[a] + of_second.nodes[b] + 0.5).astype(np.intp),
    )


def _signed_distances(mesh: Mesh, points: Array) -> Array:
    nearest = mesh.tree.query(points, eps=0.05)[1]
    return dot(points - mesh.vertices[nearest], mesh.normals[nearest])


def _find_crossings(bone: Columns, mesh: Mesh, other: Mesh) -> Crossings:
    """Find where a bone's columns are as far from its `mesh` as from the `other` bone's."""
    reach = 2 * NODES[-1]
    near = np.flatnonzero(other.tree.query(mesh.vertices, distance_upper_bound=reach)[0] < reach)
    stride = 3
    points = bone.points[near, ::stride]
    flat = points.reshape(-1, 3)
    lead = (_signed_distances(mesh, flat) - _signed_distances(other, flat)).reshape(
        points.shape[:2]
    )
    beyond = (lead > 0).argmax(1)
    rows = np.flatnonzero(beyond > 0)
    before, after = lead[rows, beyond[rows] - 1], lead[rows, beyond[rows]]
    share = before / (before - after)
    low, high = points[rows, beyond[rows] - 1], points[rows, beyond[rows]]
    nodes = stride * (beyond[rows] - 1 + share)
    return Crossings(near[rows], nodes, low + share[:, None] * (high - low), normalise(high - low))
