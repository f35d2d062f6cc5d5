"""Carry a reference surface onto a target, vertex by vertex (Öztürk 2016, 6.1.2)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.shape.alignment import iterative_closest_points
from kneecart.shape.context import match_contexts, shape_contexts
from kneecart.shape.distribution import smooth_fields
from kneecart.shape.mesh import Mesh, dot, farthest_point_sample, sample_indices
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
    """Deform a reference mesh onto a target, so that each vertex lands on its counterpart.

    1. Align the two by iterative closest points (6.1.2.2), unless the 4 x 4 `start` is given.
    2. Match their parts by shape context (6.1.2.3 and 6.1.2.4), under one smooth deformation.
    3. Follow that deformation, and then close in on the target's surface, with B-spline lattices
       whose `spacings` in mm run from coarse to fine (6.1.2.5).

    A target that is cut short, such as a shaft, needs `start`, and also `seen`, which says of
    points `(n, 3)` whether they lie where the target is known.
    """
    if start is None:
        start, _ = iterative_closest_points(
            _sample_by_area(reference, 1500), _sample_by_area(target, 1500)
        )
    mesh, lattices = reference.moved(start), []
    target_tree = KDTree(_with_normals(target), balanced_tree=False)
    cloud = _sample_by_area(target, FINE_POINTS)
    radius = float(np.linalg.norm(cloud - cloud.mean(0), axis=1).mean())
    goals = _match_smoothly(mesh, target, target_tree, radius, seen or _everywhere)

    def advance(points: Array, moves: Array, spacing: float) -> Mesh:
        lattices.append(Lattice.fitted(points, moves, spacing, STIFFNESS).without_folding())
        return mesh.with_vertices(lattices[-1](mesh.vertices))

    sampled = sample_indices(len(goals), 2500)
    for spacing in SMOOTH_SPACINGS:
        mesh = advance(mesh.vertices[sampled], (goals - mesh.vertices)[sampled], spacing * radius)
    for spacing in spacings:
        most = round(6 * target.areas.sum() / spacing**2) + 1000
        on_mesh, on_target = _closest_pairs(mesh, target_tree, most, seen or _everywhere)
        moves, normals = (
            target.vertices[on_target] - mesh.vertices[on_mesh],
            target.normals[on_target],
        )
        across = dot(moves, normals)[:, None] * normals
        # A short move along the surface only tells where the target happens to have a vertex.
        along = np.linalg.norm(moves - across, axis=1, keepdims=True)
        moves = across + (moves - across) * np.clip(along - 0.5, 0, 1)
        mesh = advance(mesh.vertices[on_mesh], moves, spacing)
    return Correspondence(Warp(start, tuple(lattices)), mesh)


def _everywhere(points: Array) -> Array:
    return np.ones(len(points), bool)


def _match_smoothly(
    start: Mesh, target: Mesh, target_tree: KDTree, radius: float, seen: Callable[[Array], Array]
) -> Array:
    """Move the vertices by the smoothest deformation that fits: by shape context, then nearness.

    Each round fits the whole deformation anew. Added up from steps, it would keep every slip along
    the surface, which no later round can see.
    """
    relative = (start.vertices - start.vertices.mean(0)) / radius
    fields = np.vstack(
        [np.ones(len(relative)), 0.3 * relative.T, 0.15 * smooth_fields(relative, 0.55, FIELDS)]
    ).T
    cloud = _sample_by_area(target, FINE_POINTS)
    goals = cloud[farthest_point_sample(cloud, COARSE_POINTS)]
    goal_contexts = shape_contexts(goals, cloud, radius)
    mesh = start
    for limit in CONTEXT_LIMITS:
        visible, visible_indices = mesh.submesh(seen(mesh.vertices))
        chosen = visible_indices[farthest_point_sample(visible.vertices, COARSE_POINTS)]
        contexts = shape_contexts(
            mesh.vertices[chosen], _sample_by_area(visible, FINE_POINTS), radius
        )
        on_mesh, on_target = match_contexts(
            mesh.vertices[chosen], contexts, goals, goal_contexts, limit * radius
        )
        rows = fields[chosen[on_mesh]]
        prior = CONTEXT_NOISE**2 * np.eye(rows.shape[1])
        wanted = rows.T @ (goals[on_target] - start.vertices[chosen[on_mesh]])
        mesh = start.with_vertices(
            start.vertices + fields @ np.linalg.solve(rows.T @ rows + prior, wanted)
        )
    for sliding in SLIDING:
        on_mesh, on_target = _closest_pairs(mesh, target_tree, 1500, seen)
        rows, normals = fields[on_mesh], target.normals[on_target]
        moves = target.vertices[on_target] - start.vertices[on_mesh]
        across = (rows[:, :, None] * normals[:, None]).reshape(len(rows), -1)
        matrix = across.T @ across + np.kron(rows.T @ rows, np.eye(3)) / sliding
        wanted = across.T @ dot(moves, normals) + (rows.T @ moves).ravel() / sliding
        weights = np.linalg.solve(matrix + SURFACE_NOISE**2 * np.eye(len(matrix)), wanted)
        mesh = start.with_vertices(start.vertices + fields @ weights.reshape(-1, 3))
    return mesh.vertices


def most_typical(shapes: Sequence[Mesh]) -> int:
    """Find the index of the shape that lies nearest to the others once aligned with them.

    It makes the best reference for `correspond`. At most `COMPARED_SHAPES` others are tried.
    """
    clouds = [_sample_by_area(shape, 400) for shape in shapes]
    others = sample_indices(len(clouds), COMPARED_SHAPES)

    def cost(candidate: int) -> float:
        fits = (
            iterative_closest_points(clouds[candidate], clouds[other], least_gain=0.02)[1]
            for other in others
            if other != candidate
        )
        return float(np.mean(list(fits) or 0))

    return min(range(len(clouds)), key=cost)


def _sample_by_area(mesh: Mesh, most: int) -> Array:
    """Draw vertices by area, so that a stretched mesh weighs as its surface does."""
    order = np.random.default_rng(0).permutation(len(mesh.vertices))
    total = np.cumsum(mesh.areas[order])
    return mesh.vertices[order[np.searchsorted(total, (np.arange(most) + 0.5) / most * total[-1])]]


def _with_normals(mesh: Mesh) -> Array:
    """Points `(n, 6)` that are near each other only if the vertices also face the same way."""
    return np.hstack([mesh.vertices, NORMAL_WEIGHT * mesh.smoothed(mesh.normals, 1)])


def _closest_pairs(
    mesh: Mesh, target_tree: KDTree, most: int, seen: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """Pair vertices of the mesh and the target, both ways so that the whole target gets covered."""
    visible = np.flatnonzero(seen(mesh.vertices))
    oriented = _with_normals(mesh)[visible]
    on_mesh, on_target = sample_indices(len(oriented), most), sample_indices(target_tree.n, most)
    nearest_on_target = target_tree.query(oriented[on_mesh], eps=0.2)[1]
    nearest_on_mesh = KDTree(oriented, balanced_tree=False).query(
        target_tree.data[on_target], eps=0.2
    )[1]
    return visible[np.concatenate([on_mesh, nearest_on_mesh])], np.concatenate(
        [nearest_on_target, on_target]
    )
