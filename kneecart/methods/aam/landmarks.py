"""Landmarks on a plate's atlas (thesis section 6.1.1.1).

They do not steer the correspondence. They measure its error, and give the fusion of `hybrid` its
geometric features. In the thesis a person picks them among corner points; here that is optional.
"""

import numpy as np
from scipy.spatial import KDTree

from kneecart.filters.corners import CornerSettings, find_corners
from kneecart.image.volume import Array
from kneecart.labels.structures import FC, PC
from kneecart.methods.aam.atlases import Atlas
from kneecart.shape.mesh import farthest_point_sample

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


def find_candidates(atlas: Atlas) -> Array:
    """Find the points that may be landmarks, as `(n, 3)` in mm.

    They are the 2-D Harris corners of the mask's sagittal slices, or points spread over the plate
    if it has no corners.
    """
    points = find_corners(
        atlas.binary.with_array(atlas.binary.array.view(np.uint8)), SLICEWISE_HARRIS
    ).points
    if len(points):
        return points
    inside = atlas.binary.points_of(1)
    return inside[farthest_point_sample(inside, 50)]


def pick_landmarks(points: Array, plate: int) -> Array:
    """Pick the candidates `(n, 3)` that lie nearest to fixed places in the plate's box.

    Every atlas of a plate thus gets as many landmarks, in the same order: 13 on the femoral
    cartilage, and 8 around the rim of the others.
    """
    shares = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-6)
    places = np.array(PLACES.get(plate, _TIBIAL))
    return points[np.nansum((shares - places[:, None]) ** 2, axis=2).argmin(1)]


def snap_to_candidates(points: Array, candidates: Array) -> Array:
    """Move each of a user's points `(n, 3)` to a candidate within `SNAP_DISTANCE`, if any."""
    away, nearest = KDTree(candidates).query(points)
    return np.where(away[:, None] <= SNAP_DISTANCE, candidates[nearest], points)
