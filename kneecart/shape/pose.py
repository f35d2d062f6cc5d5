"""Robust fits of a pose: of surface points onto a signed distance field, or another surface."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from kneecart.image.resample import values_at
from kneecart.image.volume import Array, Volume

STEPS = 25
FEW_STEPS = 10  # end within 0.2 mm of the pose, which is enough to judge how well a shape fits
OUTLIER_DISTANCE = 2.5  # mm; osteophytes lie further out, and should not pull


@dataclass(frozen=True)
class Pose:
    """A similarity transform onto a shape, and how well it fits."""

    matrix: Array
    distances: Array
    """Each point's distance from the shape, in mm at the points' own scale."""

    @property
    def scale(self) -> float:
        """By how much the points were enlarged."""
        return float(np.cbrt(np.linalg.det(self.matrix[:3, :3])))


def transform_points(matrix: Array, points: Array) -> Array:
    """Apply a 4 x 4 transform to points `(n, 3)`."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def motion_about(centre: Array, parameters: Array) -> Array:
    """Build the 4 x 4 transform that turns and scales about a centre, and then shifts.

    `parameters` are a rotation vector in radians (3), a shift in mm (3) and, unless the motion is
    rigid, the logarithm of the scale.
    """
    scale = np.exp(parameters[6]) if len(parameters) > 6 else 1
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(parameters[:3]).as_matrix() * scale
    matrix[:3, 3] = centre + parameters[3:6] - matrix[:3, :3] @ centre
    return matrix


def robust_pose_step(
    points: Array, normals: Array, residuals: Array, misfits: Array, damping: Array
) -> Array:
    """Take one Gauss-Newton step that brings points onto a surface, as a 4 x 4 transform.

    `points` `(n, 3)` lie `residuals` `(n,)` mm over the surface, along its `normals` `(n, 3)`.
    Each has the Cauchy weight `1 / (1 + misfit^2)`, so one with a misfit well over 1 hardly pulls.
    `damping` holds back each parameter of `motion_about`: six values make the step rigid, and a
    seventh lets it scale.
    """
    centre = points.mean(0)
    arms = points - centre
    columns = [np.cross(arms, normals), normals]
    if len(damping) > 6:
        # Residuals count at the points' own scale, or shrinking to a dot would be a perfect fit.
        columns.append((arms * normals).sum(1) - residuals)
    jacobian = np.column_stack(columns)
    weighted = jacobian.T / (1 + misfits**2)
    step = np.linalg.solve(weighted @ jacobian + np.diag(damping), -weighted @ residuals)
    return motion_about(centre, step)


def fit_pose(points: Array, distance: Volume, shift: Array, steps: int = STEPS) -> Pose:
    """Fit the rotation, scale and translation that lay points `(n, 3)` onto a shape.

    `distance` is the shape's signed distance field in mm, and `shift` a first translation. The
    tolerance for outliers starts wide, while every point is far off, and narrows to
    `OUTLIER_DISTANCE`.
    """
    matrix = np.eye(4)
    matrix[:3, 3] = shift
    damping = 0.01 * len(points) * np.array([400.0] * 3 + [1] * 3 + [2000])
    for step in range(steps):
        moved = transform_points(matrix, points)
        probes = (moved + np.eye(4, 3, -1)[:, None]).reshape(-1, 3)  # here, and 1 mm on in x, y, z
        residuals, *ahead = values_at(distance, probes).reshape(4, -1)
        slopes = np.column_stack(ahead) - residuals[:, None]
        tolerance = OUTLIER_DISTANCE * max(1, 4 - step / 2)
        matrix = robust_pose_step(moved, slopes, residuals, residuals / tolerance, damping) @ matrix
    distances = np.abs(values_at(distance, transform_points(matrix, points)))
    return Pose(matrix, distances / np.cbrt(np.linalg.det(matrix[:3, :3])))
