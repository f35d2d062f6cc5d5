"""Decide which of the network's defects are holes.

Voxel by voxel, a bright patch of healthy cartilage can pass for fluid, and cutting it out would
invent bare bone. So the network marks the fluid over bare bone as a class of its own, and each
connected patch of that is judged as a whole, by the odds of fluid against cartilage in it.
"""

import numpy as np
from scipy import ndimage

from kneecart.filters.separable import smooth
from kneecart.image.masks import connected_components
from kneecart.image.volume import bounding_box
from kneecart.labels.classes import CERTAIN, DEFECT, ClassMaps
from kneecart.labels.doubt import SuspectedHole
from kneecart.labels.structures import BONES, PLATES_OF

FAINTEST = 0.15  # the probability of a defect from which a voxel belongs to a patch
SURE, SUSPECTED = 0.6, 0.35
"""The share of fluid in a patch, of fluid and cartilage, from which it is a hole or may be one."""
SMALLEST = 8.0  # mm3 of fluid, about a hole of 2.5 mm across


def settle_defects(maps: ClassMaps) -> list[SuspectedHole]:
    """Make each defect either background or cartilage, in place, and list the undecided ones."""
    channel = maps.classes.channel(DEFECT)
    if channel is None or not (marked := maps.values[channel] > 0.02 * CERTAIN).any():
        return []
    box = bounding_box(marked, 2)
    grid, background, defect = maps.grid.crop(box), maps.values[0][box], maps.values[channel][box]
    plates = [maps[PLATES_OF[bone][0]][box] for bone in BONES]
    cartilage = np.array(plates, np.float32).sum(0)
    # A defect belongs to the bone that it lies on.
    nearness = [smooth(maps[bone][box].astype(np.float32), 1.5, grid.spacing, 3) for bone in BONES]
    owners = np.argmax(nearness, 0)

    patches, sizes = connected_components(defect > FAINTEST * CERTAIN)
    inside = patches > 0
    fluid, tissue = (
        np.bincount(patches[inside], values[inside], len(sizes)) for values in (defect, cartilage)
    )
    shares = fluid / np.maximum(fluid + tissue, 1)
    shares[fluid / CERTAIN * grid.voxel_volume < SMALLEST] *= 0.5
    holes = ndimage.binary_dilation((shares >= SURE)[patches])
    for number, plate in enumerate(plates):
        plate += defect * (~holes & (owners == number))  # noqa: PLW2901
    background += defect * holes
    defect[:] = 0

    suspected = []
    for patch in np.flatnonzero((shares >= SUSPECTED) & (shares < SURE)):
        voxels = patches == patch
        bone = BONES[np.bincount(owners[voxels]).argmax()]
        volume = float(sizes[patch] * grid.voxel_volume)
        suspected.append(SuspectedHole(bone, grid.points(np.argwhere(voxels)), volume))
    return suspected
