"""Similarity transforms between point clouds (Öztürk 2016, 6.1.2.1, 6.1.2.2 and appendix B)."""

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.shape.pose import transform_points

MOST_ROUNDS = 50


def normalising_transform(points: Array) -> Array:
    """The 4 x 4 transform that centres points `(n, 3)` at a mean distance of 1 (6.1.2.1)."""
    centre = points.mean(0)
    scale = 1 / np.linalg.norm(points - centre, axis=1).mean()
    matrix = np.diag([scale, scale, scale, 1])
    matrix[:3, 3] = -scale * centre
    return matrix


def fit_similarity(points: Array, partners: Array, *, scaling: bool = True) -> Array:
    """Fit the 4 x 4 transform that brings points `(n, 3)` nearest to their partners `(n, 3)`.

    It is the least-squares rotation, translation and, with `scaling`, uniform scale. The rotation
    is the unit quaternion of the largest eigenvalue of Horn's 4 x 4 matrix (appendix B).
    """
    centre, goal = points.mean(0), partners.mean(0)
    products = (points - centre).T @ (partners - goal)
    twist = (products - products.T)[[1, 2, 0], [2, 0, 1]]
    trace = np.trace(products)
    horn = np.block([[trace, twist], [twist[:, None], products + products.T - trace * np.eye(3)]])
    values, vectors = np.linalg.eigh(horn)
    real, axis = vectors[0, -1], vectors[1:, -1]
    rotation = (real**2 - axis @ axis) * np.eye(3) + 2 * np.outer(axis, axis)
    rotation += 2 * real * np.cross(np.eye(3), axis)
    matrix = np.eye(4)
    matrix[:3, :3] = rotation * (values[-1] / np.square(points - centre).sum() if scaling else 1)
    matrix[:3, 3] = goal - matrix[:3, :3] @ centre
    return matrix


def iterative_closest_points(
    points: Array, target: Array, *, least_gain: float = 0.002
) -> tuple[Array, float]:
    """Align points `(n, 3)` with a target `(m, 3)` whose partners are unknown (6.1.2.2).

    The start matches the clouds' centres and sizes. Each round pairs every point with its nearest
    and fits a `fit_similarity`, until the mean distance falls by less than the share `least_gain`.
    Pairs are sought both ways: with one way only, shrinking the points to a dot would be a perfect
    fit.

    Returns the 4 x 4 transform, and the mean distance that remains in the target's units.
    """
    matrix = np.linalg.inv(normalising_transform(target)) @ normalising_transform(points)
    points_tree, target_tree = KDTree(points), KDTree(target)
    cost = np.inf
    for _ in range(MOST_ROUNDS):
        to_target, nearest_target = target_tree.query(transform_points(matrix, points))
        to_points, nearest_point = points_tree.query(
            transform_points(np.linalg.inv(matrix), target)
        )
        previous_cost, cost = (
            cost,
            (to_target.mean() + to_points.mean() * np.cbrt(np.linalg.det(matrix))) / 2,
        )
        if cost >= previous_cost * (1 - least_gain):
            break
        matrix = fit_similarity(
            np.vstack([points, points[nearest_point]]), np.vstack([target[nearest_target], target])
        )
    return matrix, float(cost)
