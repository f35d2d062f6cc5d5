"""Give menisci to a knee whose label map has none."""

from collections.abc import Sequence

import numpy as np

from kneecart.anatomy.fields import FIELD_SPACING, UNITS_PER_MM, Anatomy, Field
from kneecart.anatomy.mean_knee import fit_bone_pose
from kneecart.filters.separable import smooth
from kneecart.image.resample import values_at
from kneecart.image.volume import Array, Grid, Volume
from kneecart.labels.structures import FEMUR, TIBIA
from kneecart.simulate.canvas import Canvas

LARGEST_LIFT = 3.0  # mm


def transplant_menisci(donors: Sequence[Anatomy], knee: Anatomy) -> tuple[Field, ...]:
    """Each donor's menisci, fitted into this knee.

    They are carried over with the tibia, and then stretched upward or downward, so that a point
    keeps its relative height in the gap between the femoral and the tibial cartilage.
    """
    transplanted = []
    for donor in donors:
        to_donor = fit_bone_pose(knee.surface_of(TIBIA), TIBIA, donor).matrix
        menisci = donor.menisci[0].stored
        grid = Grid.covering(menisci.grid.moved(np.linalg.inv(to_donor)).corners, FIELD_SPACING)
        in_donor = grid.moved(to_donor)
        height, gap = _height_and_gap(knee, grid)
        donor_height, donor_gap = _height_and_gap(donor, in_donor)
        lift = np.clip(height / gap * donor_gap - donor_height, -LARGEST_LIFT, LARGEST_LIFT)
        points = in_donor.points(np.indices(grid.shape).reshape(3, -1).T)
        points[:, 2] += smooth(lift, 1.5, grid.spacing).ravel()
        distance = values_at(menisci, points).reshape(grid.shape) / UNITS_PER_MM
        transplanted.append(Field.of(Volume(distance, grid.affine)))
    return tuple(transplanted)


def _height_and_gap(knee: Anatomy, grid: Grid) -> tuple[Array, Array]:
    """The distance to the covered tibia, and that plus the distance to the covered femur, in mm."""
    to_tibia, to_femur = (knee.shapes[bone].covered.on(grid) for bone in (TIBIA, FEMUR))
    return to_tibia, np.maximum(to_tibia + to_femur, 2.0)


def invent_menisci(canvas: Canvas, gap: Array, size: float) -> Array:
    """Signed distance to wedges that fill the widening `gap` between femur and tibia.

    They are rings about the middle of each plateau, open towards the notch. `size` is the knee's.
    """
    x, y, _ = canvas.guide / size
    ring = np.hypot((np.abs(x) - canvas.between(15, 18)) * 0.9, y - canvas.between(0, 4))
    off_centre = np.maximum(canvas.between(9, 12) - ring, canvas.between(7, 10) - np.abs(x))
    wedge = np.maximum(gap - canvas.between(6, 7.5), canvas.between(0.3, 1) - gap)
    return np.maximum(wedge, canvas.lift(off_centre))
