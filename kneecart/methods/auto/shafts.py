"""Where the joint ends, and the shafts beyond it.

The fine network's time goes by the volume, and half of the bones' is in their shafts. No measure
needs those to a tenth of a mm, so they are taken from the coarse segmentation.
"""

import numpy as np

from kneecart.image.resample import interpolate
from kneecart.image.volume import Array, Grid, Volume
from kneecart.labels.classes import CERTAIN, ClassMaps
from kneecart.labels.structures import FC, FEMUR, MTC, PATELLA, PC, TIBIA
from kneecart.localise.coarse import CoarseSegmentation

# In mm. They are taken from the bones too, since the cartilage may be worn away.
ABOVE_CONDYLES, BELOW_EMINENCE, BEYOND_CARTILAGE = 50.0, 24.0, 8.0
SEAM = 4.0  # mm over which the fine outline gives way to the coarse one


def joint_heights(coarse: CoarseSegmentation) -> tuple[float, float]:
    """The heights in mm between which the cartilage, the menisci and the patella lie."""
    labels = coarse.labels
    femur, tibia, rest = (
        labels.points_of(*group)[:, 2] for group in ((FEMUR,), (TIBIA,), (FC, MTC, PC, PATELLA))
    )
    lowest, highest = np.percentile(tibia, 99.5), np.percentile(femur, 0.5)
    ends = [lowest - BELOW_EMINENCE, highest + ABOVE_CONDYLES]
    if len(rest):
        ends += [*np.percentile(rest, [0.1, 99.9]) + [-BEYOND_CARTILAGE, BEYOND_CARTILAGE]]
    return min(ends), max(ends)


def with_shafts(joint: ClassMaps, coarse: CoarseSegmentation) -> dict[int, Volume]:
    """Each label's fine map, with the tibia's and the femur's carried on by the coarse ones."""
    grid, seam = joint.grid, round(SEAM / joint.grid.spacing[0])
    maps = {label: Volume(joint[label], joint.affine) for label in joint.classes.labels if label}
    ends = grid.indices(coarse.maps.grid.corners)[:, 0]
    below, above = max(int(-ends.min()), 0), max(int(ends.max()) + 1 - grid.shape[0], 0)
    for bone, widths, outward in ((TIBIA, (below, 0), -1), (FEMUR, (0, above), 1)):
        affine, length = joint.affine.copy(), sum(widths) + seam
        affine[:3, 3] = grid.points(np.array([-widths[0], 0, 0]))
        maps[bone] = Volume(np.pad(joint[bone], [widths, (0, 0), (0, 0)]), affine)
        rows = slice(length) if outward < 0 else slice(-length, None)
        shaft = maps[bone].crop((rows, slice(None), slice(None)))
        weight = np.clip(np.arange(1, length + 1, dtype=np.float32) / seam, 0, 1)[::outward]
        _blend(shaft.array, Volume(coarse.bones[bone], coarse.maps.affine), shaft.grid, weight)
    return maps


def _blend(fine: Array, coarse: Volume, grid: Grid, weight: Array) -> None:
    """Mix coarse shares into fine ones in place, with one weight for each slice."""
    mixed = interpolate(coarse, grid)
    mixed *= CERTAIN
    mixed -= fine
    mixed *= weight[:, None, None]
    fine[:] = np.clip(mixed + fine + 0.5, 0, CERTAIN)
