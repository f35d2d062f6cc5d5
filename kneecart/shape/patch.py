"""A small piece of a surface, as heights over a plane.

Near one point, even a curved surface crosses each of a bundle of parallel columns only once. So it
is an array of heights, and which side of it a voxel lies on is one comparison.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from kneecart.image.volume import Array, Volume
from kneecart.shape.profiles import sample_profiles

SPACING = 0.8  # mm between columns
MIDDLE = 14
"""The row and the column of the central one. There are as many on every side of it."""
ACROSS = SPACING * (np.moveaxis(np.indices((2 * MIDDLE + 1,) * 2), 0, -1) - MIDDLE)
"""Each column's two coordinates in the plane, `(rows, columns, 2)` in mm."""
RADII = np.linalg.norm(ACROSS, axis=-1)
CENTRE = (MIDDLE, MIDDLE)
HEIGHT_STEP = 0.25  # mm
HEIGHTS = np.arange(-16, 11, HEIGHT_STEP)
"""Where masks are sampled. A convex surface falls away from the plane, so more lie below it."""


@dataclass(frozen=True)
class Patch:
    """Parallel columns around a point. Heights are in mm above that point, `(rows, columns)`."""

    origin: Array
    axes: Array
    """Its rows are two directions in the plane, and that of the columns."""

    @classmethod
    def at(cls, origin: Array, normal: Array) -> "Patch":
        """Lay the plane through a point, across a unit vector."""
        first = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
        first /= np.linalg.norm(first)
        return cls(origin, np.array([first, np.cross(normal, first), normal]))

    def coordinates(self, points: Array) -> tuple[Array, Array]:
        """The places in the plane `(n, 2)` and the heights `(n,)` of points `(n, 3)`."""
        local = (points - self.origin) @ self.axes.T
        return local[:, :2], local[:, 2]

    def points(self, heights: Array) -> Array:
        """The points at `heights` `(rows, columns, n)`, or `(n,)` in all columns alike."""
        feet = self.origin + ACROSS @ self.axes[:2]
        return feet[:, :, None] + heights[..., None] * self.axes[2]

    def sample(self, volume: Volume, heights: Array = HEIGHTS) -> Array:
        """Interpolate a volume at those `points`, `(rows, columns, n)`."""
        return sample_profiles(volume, self.points(heights))


def between_columns(values: Array, places: Array) -> Array:
    """Interpolate the columns' values at places `(..., 2)` in the plane."""
    indices = np.moveaxis(places / SPACING + MIDDLE, -1, 0)
    return ndimage.map_coordinates(values.astype(float), indices, order=1, mode="nearest")


def distances_from(place: Array) -> Array:
    """Each column's distance in mm from a place `(2,)` in the plane."""
    return np.linalg.norm(ACROSS - place, axis=-1)


def find_face(mask: Array, near: Array | float, *, upper: bool, above: bool = False) -> Array:
    """Find the height at which each column leaves a mask (`upper`), or enters it.

    `mask` is sampled at `HEIGHTS`. Of several crossings, the nearest to the height `near` is taken,
    and with `above` only a higher one. A column without any gets NaN.
    """
    excess = (mask - 0.5) * (1 if upper else -1)
    below, over = excess[..., :-1], excess[..., 1:]
    crossing = (below > 0) & (over <= 0)
    heights = HEIGHTS[:-1] + HEIGHT_STEP * below / np.where(crossing, below - over, np.inf)
    away = heights - np.asarray(near)[..., None]
    away = np.where(crossing & (away > 0 if above else True), np.abs(away), np.inf)
    nearest = np.take_along_axis(heights, away.argmin(-1)[..., None], -1)[..., 0]
    return np.where(np.isfinite(away.min(-1)), nearest, np.nan)


def fit_quadric(heights: Array) -> Array:
    """Fit a polynomial of second degree to the heights that are not NaN, ignoring outliers."""
    u, v = np.moveaxis(ACROSS / RADII[MIDDLE, 0], -1, 0)
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], -1)
    known = np.isfinite(heights)
    rows, values, weights = terms[known], heights[known], np.ones(known.sum())
    for _ in range(4):
        weighted = rows.T * weights
        # The ridge keeps the fit flat in a direction in which the known columns have no extent.
        factors = np.linalg.solve(weighted @ rows + np.diag([1e-9, *[0.01] * 5]), weighted @ values)
        weights = 1 / (1 + ((rows @ factors - values) / 0.5) ** 2)
    return terms @ factors


def fit_thin_plate(heights: Array, weights: Array, stiffness: float) -> Array:
    """Fit a smooth surface to weighted heights; where they weigh 0, it spans the gap.

    It minimises the weighted squared misses plus its bending. With weights of 1, that smooths over
    about `stiffness` mm.
    """
    matrix = sparse.diags_array(weights.ravel() + 1e-9) + (stiffness / SPACING) ** 4 * _bending()
    return spsolve(matrix.tocsc(), (weights * np.nan_to_num(heights)).ravel()).reshape(RADII.shape)


def fill_heights(heights: Array) -> Array:
    """Smooth away the voxels' steps, and continue the surface through the columns with NaN."""
    trend = fit_quadric(heights)
    return trend + fit_thin_plate(heights - trend, np.isfinite(heights) * 1.0, 0.9)


@cache
def _bending() -> sparse.csr_array:
    """The quadratic form of second differences, with a little tension against overshoot."""
    same = sparse.eye_array(len(RADII))
    first, second = (sparse.csr_array(np.diff(np.eye(len(RADII)), n, 0)) for n in (1, 2))
    terms = (
        (1, second, same), (1, same, second), (2, first, first),
        (0.05, first, same), (0.05, same, first),
    )  # fmt: skip
    return sparse.csr_array(sum(w * sparse.kron(a.T @ a, b.T @ b) for w, a, b in terms))
