"""Landmarks on a plate's atlas (thesis section 6.1.1.1).

They do not steer the correspondence. They measure its error, and give the fusion of `hybrid` its
geometric features. In the thesis a person picks them among corner points; here that is optional.
"""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from kneecart.errors import UsageError
from kneecart.filters.corners import CornerSettings, find_corners
from kneecart.image.volume import Array
from kneecart.labels.structures import FC, PC
from kneecart.methods.aam.atlases import Atlas
from kneecart.shape.mesh import farthest_point_sample

SLICEWISE_HARRIS = CornerSettings(
    scales=(0.7,), range_threshold=0, margin=0, most_points=600, slicewise=True, slices="sagittal"
)
SNAP_DISTANCE = 2.0  # mm
LANDMARK_REACH = 5.0  # mm from a plate
TOUCHING = 1.0  # mm; a point that is this little nearer to one plate may be meant for another
KneeLandmarks = Mapping[str, Mapping[int, Array]]
"""A user's points `(n, 3)` in mm, by the knee's name and then the plate's label."""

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


def sort_landmarks(
    given: Array | KneeLandmarks | None, reference: str, atlases: Mapping[int, Mapping[str, Atlas]]
) -> dict[int, dict[str, Array]]:
    """Arrange a user's landmarks as `atlases` are, by plate and then knee, and snap them.

    `given` either says which knee and plate each point is for, or is one list `(n, 3)` for all
    plates of the knee `reference`. A plate without any points is left out.
    """
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if not reference:
            raise UsageError("Name the reference that the landmarks lie on.")
        plates = {plate: knees[reference] for plate, knees in atlases.items() if reference in knees}
        given = {reference: _share_among_plates(given, plates)}
    by_plate: dict[int, dict[str, Array]] = {}
    for knee, lists in given.items():
        for plate, points in lists.items():
            if len(points) and (atlas := atlases.get(plate, {}).get(knee)):
                snapped = snap_to_candidates(points, find_candidates(atlas))
                by_plate.setdefault(plate, {})[knee] = snapped
    return by_plate


def _share_among_plates(points: Array, atlases: Mapping[int, Atlas]) -> dict[int, Array]:
    """Give each point `(n, 3)` to one plate: the nearest, if that is within `LANDMARK_REACH`.

    Where two plates touch, distance cannot decide. The point then goes to the plate that has more
    of the other points, so that picking on one plate leaves its neighbour's landmarks alone.
    """
    away = np.array([KDTree(a.binary.points_of(1)).query(points)[0] for a in atlases.values()])
    possible = (away <= away.min(0) + TOUCHING) & (away < LANDMARK_REACH)
    certain = possible[:, possible.sum(0) == 1].sum(1, keepdims=True)
    owners = np.where(possible, certain - away / LANDMARK_REACH, -np.inf).argmax(0)
    return {plate: points[(owners == row) & possible[row]] for row, plate in enumerate(atlases)}
