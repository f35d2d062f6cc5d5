"""Similarity transforms between point clouds (Öztürk 2016, 6.1.2.1, 6.1.2.2 and appendix B)."""

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.shape.pose import transform_points

MOST_ROUNDS = 50


def normalising(points: Array) -> Array:
    """The 4 x 4 transform to a mean of 0 and a mean length of 1."""
    centre = points.mean(0)
    scale = 1 / np.linalg.norm(points - centre, axis=1).mean()
    matrix = np.diag([scale, scale, scale, 1])
    matrix[:3, 3] = -scale * centre
    return matrix


def similarity(points: Array, partners: Array, *, scaling: bool = True) -> Array:
    """The rotation, scale and translation that bring points nearest to their partners.

    The rotation is the unit quaternion of the largest eigenvalue of Horn's 4 x 4 matrix.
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
    """The similarity transform of points onto a target, and the mean distance that remains.

    Both clouds are normalised first. Pairs are sought both ways: with one way only,
    shrinking the points to a dot would be a perfect fit.
    """
    matrix = np.linalg.inv(normalising(target)) @ normalising(points)
    own, other = KDTree(points), KDTree(target)
    cost = np.inf
    for _ in range(MOST_ROUNDS):
        there, forth = other.query(transform_points(matrix, points))
        back, home = own.query(transform_points(np.linalg.inv(matrix), target))
        before, cost = cost, (there.mean() + back.mean() * np.cbrt(np.linalg.det(matrix))) / 2
        if cost >= before * (1 - least_gain):
            break
        matrix = similarity(np.vstack([points, points[home]]), np.vstack([target[forth], target]))
    return matrix, float(cost)
