"""Carry a reference surface onto a target, vertex by vertex (Öztürk 2016, 6.1.2)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.shape.alignment import iterative_closest_points
from kneecart.shape.context import matches, shape_contexts
from kneecart.shape.distribution import smooth_fields
from kneecart.shape.mesh import Mesh, dot, sample_indices, spread_out
from kneecart.shape.warp import Lattice, Warp

COARSE_POINTS, FINE_POINTS = 500, 4000
FIELDS = 40
# These are in units of the shape's mean radius.
CONTEXT_LIMITS = (0.4, 0.25)
SMOOTH_SPACINGS = (1.0, 0.7, 0.5, 0.35)
CONTEXT_NOISE, SURFACE_NOISE = 1.0, 0.15
SLIDING = (2, 5, 10, 20, 40, 80, 80, 80, 80, 80)  # how much less a move along the surface costs
SURFACE_SPACINGS = (8.0, 6.0, 4.5, 4.5, 3.0, 3.0, 3.0)  # mm
STIFFNESS = 0.03
NORMAL_WEIGHT = 2.0  # mm; keeps the two faces of a thin plate from being taken for each other
COMPARED_SHAPES = 8


@dataclass(frozen=True)
class Correspondence:
    """A warp of space, and the reference mesh that it has carried onto the target."""

    warp: Warp
    mesh: Mesh


def correspond(
    reference: Mesh, target: Mesh, *, start: Array | None = None,
    seen: Callable[[Array], Array] | None = None, spacings: Sequence[float] = SURFACE_SPACINGS,
) -> Correspondence:  # fmt: skip
    """Align, match by shape context, and warp from coarse to fine onto the target's surface.

    A target that is cut short, such as a shaft, needs the pose as `start`, and `seen`, which says
    of points whether they lie where the target is known.
    """
    if start is None:
        start, _ = iterative_closest_points(_cloud(reference, 1500), _cloud(target, 1500))
    mesh, lattices = reference.moved(start), []
    target_tree = KDTree(_oriented(target), balanced_tree=False)
    cloud = _cloud(target, FINE_POINTS)
    radius = float(np.linalg.norm(cloud - cloud.mean(0), axis=1).mean())
    goals = _smoothly_matched(mesh, target, target_tree, radius, seen or _everywhere)

    def advance(points: Array, moves: Array, spacing: float) -> Mesh:
        lattices.append(Lattice.fitted(points, moves, spacing, STIFFNESS).unfolding())
        return mesh.with_vertices(lattices[-1](mesh.vertices))

    few = sample_indices(len(goals), 2500)
    for spacing in SMOOTH_SPACINGS:
        mesh = advance(mesh.vertices[few], (goals - mesh.vertices)[few], spacing * radius)
    for spacing in spacings:
        most = round(6 * target.areas.sum() / spacing**2) + 1000
        own, other = _closest_pairs(mesh, target_tree, most, seen or _everywhere)
        moves, normals = target.vertices[other] - mesh.vertices[own], target.normals[other]
        across = dot(moves, normals)[:, None] * normals
        # A short move along the surface only tells where the target happens to have a vertex.
        along = np.linalg.norm(moves - across, axis=1, keepdims=True)
        moves = across + (moves - across) * np.clip(along - 0.5, 0, 1)
        mesh = advance(mesh.vertices[own], moves, spacing)
    return Correspondence(Warp(start, tuple(lattices)), mesh)


def _everywhere(points: Array) -> Array:
    return np.ones(len(points), bool)


def _smoothly_matched(
    start: Mesh, target: Mesh, target_tree: KDTree, radius: float, seen: Callable[[Array], Array]
) -> Array:
    """The vertices under the smoothest deformation that fits: by shape context, then by nearness.

    Each round fits the whole deformation anew. Added up from steps, it would keep every slip along
    the surface, which no later round can see.
    """
    relative = (start.vertices - start.vertices.mean(0)) / radius
    fields = np.vstack(
        [np.ones(len(relative)), 0.3 * relative.T, 0.15 * smooth_fields(relative, 0.55, FIELDS)]
    ).T
    cloud = _cloud(target, FINE_POINTS)
    goals = cloud[spread_out(cloud, COARSE_POINTS)]
    goal_contexts = shape_contexts(goals, cloud, radius)
    mesh = start
    for limit in CONTEXT_LIMITS:
        visible, old = mesh.submesh(seen(mesh.vertices))
        chosen = old[spread_out(visible.vertices, COARSE_POINTS)]
        contexts = shape_contexts(mesh.vertices[chosen], _cloud(visible, FINE_POINTS), radius)
        own, other = matches(mesh.vertices[chosen], contexts, goals, goal_contexts, limit * radius)
        rows = fields[chosen[own]]
        prior = CONTEXT_NOISE**2 * np.eye(rows.shape[1])
        wanted = rows.T @ (goals[other] - start.vertices[chosen[own]])
        mesh = start.with_vertices(
            start.vertices + fields @ np.linalg.solve(rows.T @ rows + prior, wanted)
        )
    for sliding in SLIDING:
        own, other = _closest_pairs(mesh, target_tree, 1500, seen)
        rows, normals = fields[own], target.normals[other]
        moves = target.vertices[other] - start.vertices[own]
        across = (rows[:, :, None] * normals[:, None]).reshape(len(rows), -1)
        matrix = across.T @ across + np.kron(rows.T @ rows, np.eye(3)) / sliding
        wanted = across.T @ dot(moves, normals) + (rows.T @ moves).ravel() / sliding
        weights = np.linalg.solve(matrix + SURFACE_NOISE**2 * np.eye(len(matrix)), wanted)
        mesh = start.with_vertices(start.vertices + fields @ weights.reshape(-1, 3))
    return mesh.vertices


def most_typical(shapes: Sequence[Mesh]) -> int:
    """The shape that lies nearest to the others after alignment: the best reference."""
    clouds = [_cloud(shape, 400) for shape in shapes]
    others = sample_indices(len(clouds), COMPARED_SHAPES)

    def cost(own: int) -> float:
        fits = (
            iterative_closest_points(clouds[own], clouds[other], least_gain=0.02)[1]
            for other in others
            if other != own
        )
        return float(np.mean(list(fits) or 0))

    return min(range(len(clouds)), key=cost)


def _cloud(mesh: Mesh, most: int) -> Array:
    """Vertices drawn by area, so that a stretched mesh weighs as its surface does."""
    order = np.random.default_rng(0).permutation(len(mesh.vertices))
    total = np.cumsum(mesh.areas[order])
    return mesh.vertices[order[np.searchsorted(total, (np.arange(most) + 0.5) / most * total[-1])]]


def _oriented(mesh: Mesh) -> Array:
    return np.hstack([mesh.vertices, NORMAL_WEIGHT * mesh.smoothed(mesh.normals, 1)])


def _closest_pairs(
    mesh: Mesh, target_tree: KDTree, most: int, seen: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """Vertices and their partners, sought both ways so that the whole target gets covered."""
    visible = np.flatnonzero(seen(mesh.vertices))
    oriented = _oriented(mesh)[visible]
    own, other = sample_indices(len(oriented), most), sample_indices(target_tree.n, most)
    forth = target_tree.query(oriented[own], eps=0.2)[1]
    back = KDTree(oriented, balanced_tree=False).query(target_tree.data[other], eps=0.2)[1]
    return visible[np.concatenate([own, back])], np.concatenate([forth, other])
