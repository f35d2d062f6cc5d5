"""Landmarks on an atlas, and their error after propagation (thesis section 6.1.1.1)."""

import numpy as np
from scipy.spatial import KDTree

from kneecart.filters.corners import CornerSettings, find_corners
from kneecart.image.volume import Array
from kneecart.labels.structures import FC, PC
from kneecart.methods.aam.atlases import Atlas
from kneecart.shape.mesh import spread_out

SLICEWISE_HARRIS = CornerSettings(
    scales=(0.7,), range_threshold=0, margin=0, most_points=600, slicewise=True, slices="sagittal"
)
SNAP_DISTANCE = 2.0  # mm

# Where each landmark is sought, as shares of the plate's box: x lateral to medial, y front to
# back, z upwards. A flat plate's third axis is left free.
_RIM = [(0.5 + 0.55 * np.cos(a), 0.5 + 0.55 * np.sin(a)) for a in np.arange(8) * np.pi / 4]
_TIBIAL = [(x, y, np.nan) for x, y in _RIM]
PLACES = {
    FC: [
        (0.2, 0.0, 1.0), (0.65, 0.05, 0.8), (0.0, 0.35, 0.2), (0.9, 0.3, 0.2), (0.5, 0.35, 0.1),
        (0.0, 0.7, 0.1), (1.0, 0.7, 0.1), (0.35, 0.7, 0.1), (0.65, 0.7, 0.1),
        (0.1, 0.9, 0.9), (0.35, 0.9, 0.9), (0.7, 0.9, 0.9), (0.95, 0.9, 0.9),
    ],
    PC: [(x, np.nan, z) for x, z in _RIM],
}  # fmt: skip


def candidates(atlas: Atlas) -> Array:
    """The 2-D Harris corners of the binary atlas's sagittal slices."""
    points = find_corners(
        atlas.binary.with_array(atlas.binary.array.view(np.uint8)), SLICEWISE_HARRIS
    ).points
    if len(points):
        return points
    inside = atlas.binary.points_of(1)
    return inside[spread_out(inside, 50)]


def picked(points: Array, plate: int) -> Array:
    """The candidates nearest to fixed places on the plate, so that atlases get the same ones."""
    shares = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-6)
    places = np.array(PLACES.get(plate, _TIBIAL))
    return points[np.nansum((shares - places[:, None]) ** 2, axis=2).argmin(1)]


def snapped(points: Array, found: Array) -> Array:
    """A user's points, each moved to a candidate if there is one close by."""
    away, nearest = KDTree(found).query(points)
    return np.where(away[:, None] <= SNAP_DISTANCE, found[nearest], points)
