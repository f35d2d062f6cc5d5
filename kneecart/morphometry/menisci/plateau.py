r"""The tibial plate that a meniscus is measured against, whatever cartilage is left on it.

Cartilage wears away first at the outer margin, just where extrusion is read. So that margin is
taken from the bone: it is the shoulder at which the plateau has turned down by 45 degrees. In a
coronal slice:

              ___---''''|
      ___---''          |     meniscus
    ======- - - - -.<-->|     cartilage, lost towards the margin; extrusion
    ________________\
          tibia      |        the shoulder is the margin

In healthy knees the cartilage ends within about 0.5 mm of it. The axes come from the fitted shape
model, so they depend neither on the cartilage nor on how the knee lay in the scanner.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.labels.structures import LTC, MTC
from kneecart.morphometry.bone import Bone
from kneecart.morphometry.plates import PlateMap
from kneecart.shape.mesh import Mesh, normalise
from kneecart.shape.pose import transform_points

STEP = 0.4  # mm between the rows in which extrusion is read, and the pixels of a meniscus's map
MIDDLE_SHARE = 0.2  # of the plate's length from front to back
SHOULDER = (0.55, 0.85)  # cosines of the slope: from 57 degrees (steep) to 32 (plateau)
OSTEOPHYTE = (1.0, 2.0)
"""The heights in mm over the fitted shape between which bone stops counting as plateau. tAB judges
a bump as a whole, by its top; here that would move the margin with every turn of the voxels."""
SLOPE_ROUNDS = 4  # of smoothing, about 1 mm; from 2 to 14 the margin is the same to 0.2 mm
ALWAYS_COVERED = 0.9  # share of people with cartilage, from which even steep bone is the plate's
LEVELS = np.linspace(0.1, 0.9, 9)
"""The margin is the mean of these contours of the vertices' shares, so it moves without jumps."""


@dataclass(frozen=True)
class TibialPlate:
    """One plate in its own coordinates: mm outwards, backwards and up from its middle."""

    frame: Array
    """4 x 4, from those coordinates to the upright right knee. The lateral plate's mirrors."""
    points: Array
    """Where the vertices of the bone under the plate lie, `(n, 3)`."""
    areas: Array
    """Each one's part of the plate's area, in mm2."""
    rows: Array
    """How far back each row of the middle fifth lies, `(m,)`; multiples of `STEP`."""
    margin: Array
    """How far out the plate's margin lies in each row, or NaN where the labels lack it."""

    @classmethod
    def of(
        cls, mesh: Mesh, frame: Array, length: float, plateau: Array, area: Array
    ) -> "TibialPlate":
        """Lay out a plate that is `length` mm long from front to back.

        `plateau` and `area` `(n,)` are each vertex's share, from 0 to 1, in the bone up to the
        shoulder and in the whole subchondral area.
        """
        points = transform_points(np.linalg.inv(frame), mesh.vertices)
        reach = round(length * MIDDLE_SHARE / 2 / STEP)
        rows = np.arange(-reach, reach + 1) * STEP
        margins = [_margin(mesh, points, plateau, level, rows) for level in LEVELS]
        kept = area > 0
        return cls(frame, points[kept], (mesh.areas * area)[kept], rows, np.mean(margins, 0))


def tibial_plate(tibia: Bone, plate: int, measured: PlateMap | None) -> TibialPlate:
    """Find the plate `MTC` or `LTC` on a tibia that its shape model fits.

    Its area is the tAB of `measured`, if there is any, and the plateau beyond that up to the
    shoulder: tAB cannot tell an even retreat of the cartilage from a small plate.
    """
    mesh, (frame, length) = tibia.mesh, _frame(tibia, plate)
    outwards, backwards, _ = transform_points(np.linalg.inv(frame), mesh.vertices).T
    cover, height, _ = tibia.compare_with_model(plate)
    slope_cosine = normalise(mesh.smoothed(mesh.normals, SLOPE_ROUNDS)) @ frame[:3, 2]
    # No shoulder ends the plate towards the middle of the joint; there the usual outline does.
    least_cover = np.interp(np.cos(np.arctan2(backwards, outwards)), (0, 0.7), (0.6, 0.02))
    plateau = np.interp(slope_cosine, SHOULDER, (0, 1)) * (cover > least_cover)
    plateau *= np.interp(height, OSTEOPHYTE, (1, 0))
    area = np.maximum(plateau, (cover > ALWAYS_COVERED) & (outwards < 0))
    if measured and measured.subchondral.layout:
        positions, extent = measured.cartilage.positions, measured.subchondral.extent
        if positions is not mesh.vertices:  # visits that are compared share another mesh
            extent = extent[KDTree(positions, balanced_tree=False).query(mesh.vertices)[1]]
        area = np.maximum(area, extent)
    return TibialPlate.of(mesh, frame, length, plateau, area)


def _frame(tibia: Bone, plate: int) -> tuple[Array, float]:
    """A plate's frame and its length, from where the fitted model has the two plates.

    Up is the normal of the plane through both, and outwards follows the line between their centres.
    """
    fitted = tibia.fit.mesh
    weights = {label: fitted.areas * tibia.cover_of(label) for label in (MTC, LTC)}
    centres = {label: np.average(fitted.vertices, 0, w) for label, w in weights.items()}
    up = np.linalg.eigh(np.cov(fitted.vertices.T, aweights=weights[MTC] + weights[LTC]))[1][:, 0]
    up *= np.sign(up @ tibia.fit.matrix[:3, 2])
    backwards = normalise(np.cross(up, centres[MTC] - centres[LTC]))
    outwards = np.cross(backwards, up) * (1 if plate == MTC else -1)
    depths = (fitted.vertices[tibia.cover_of(plate) > 0.5] - centres[plate]) @ backwards
    middle = centres[plate] + backwards * (depths.min() + depths.max()) / 2
    frame = np.eye(4)
    frame[:3] = np.column_stack([outwards, backwards, up, middle])
    return frame, float(np.ptp(depths))


def _margin(mesh: Mesh, points: Array, shares: Array, level: float, rows: Array) -> Array:
    """The outer contour at one level, or NaN where the mesh ends before the plateau does."""
    contour = _outermost(_contour(mesh, points, shares, level), rows)
    goes_on = _outermost(points[shares > level], rows) > contour + 3 * STEP
    return np.where(goes_on, np.nan, contour)


def _contour(mesh: Mesh, points: Array, shares: Array, level: float) -> Array:
    """Where the mesh's edges cross a level of `shares`, among its vertices' `points` `(n, 3)`."""
    first, second = mesh.edges[:, np.not_equal(*(shares > level)[mesh.edges])]
    along = (level - shares[first]) / (shares[second] - shares[first])
    return points[first] + along[:, None] * (points[second] - points[first])


def _outermost(points: Array, rows: Array) -> Array:
    """How far out points `(n, 3)` reach in each row, or NaN. They lie about two steps apart."""
    in_row = np.abs(points[:, 1] - rows[:, None]) < 1.5 * STEP
    return np.fmax.reduce(np.where(in_row, points[:, 0], np.nan), axis=1, initial=np.nan)
