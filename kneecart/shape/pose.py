"""Fit surface points onto a shape that is given as a signed distance field."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from kneecart.image.resample import values_at
from kneecart.image.volume import Array, Volume

STEPS = 25
OUTLIER_DISTANCE = 2.5  # mm; osteophytes lie further out, and should not pull


@dataclass(frozen=True)
class Pose:
    """A similarity transform onto a shape, and how well it fits."""

    matrix: Array
    distances: Array
    """Of each point from the shape, in mm at the points' own scale."""

    @property
    def scale(self) -> float:
        """By how much the points were enlarged."""
        return float(np.cbrt(np.linalg.det(self.matrix[:3, :3])))


def transform_points(matrix: Array, points: Array) -> Array:
    """Apply a 4 x 4 transform to points `(n, 3)`."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def fit_pose(points: Array, distance: Volume, shift: Array) -> Pose:
    """Robust Gauss-Newton fit of rotation, scale and translation, from a first `shift`."""
    matrix = np.eye(4)
    matrix[:3, 3] = shift
    for step in range(STEPS):
        moved = transform_points(matrix, points)
        residual = values_at(distance, moved)
        slope = np.column_stack(
            [values_at(distance, moved + unit) - residual for unit in np.eye(3)]
        )
        centre = moved.mean(0)
        arm = moved - centre
        # Residuals count at the points' own scale, or shrinking to a dot would be a perfect fit.
        jacobian = np.column_stack([np.cross(arm, slope), slope, (arm * slope).sum(1) - residual])
        tolerance = OUTLIER_DISTANCE * max(1, 4 - step / 2)
        weighted = jacobian.T / (1 + (residual / tolerance) ** 2)
        damping = 0.01 * len(points) * np.diag([400.0] * 3 + [1] * 3 + [2000])
        change = np.linalg.solve(weighted @ jacobian + damping, -weighted @ residual)
        update = np.eye(4)
        update[:3, :3] = Rotation.from_rotvec(change[:3]).as_matrix() * np.exp(change[6])
        update[:3, 3] = centre + change[3:6] - update[:3, :3] @ centre
        matrix = update @ matrix
    distances = np.abs(values_at(distance, transform_points(matrix, points)))
    return Pose(matrix, distances / np.cbrt(np.linalg.det(matrix[:3, :3])))
