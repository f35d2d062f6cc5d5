"""Turn the network's probabilities into labels on the scan's own grid."""

from collections.abc import Mapping

import numpy as np

from kneecart.image.resample import interpolate
from kneecart.image.threads import in_threads
from kneecart.image.volume import Array, Grid, Volume, bounding_box
from kneecart.labels.classes import CERTAIN
from kneecart.labels.structures import BONES

SLAB = 32  # slices, which are labelled within the processor's cache


def most_probable(maps: Mapping[int, Volume], grid: Grid) -> Array:
    """The label of each voxel of a grid, given each label's probability from 0 to `CERTAIN`.

    Interpolating probabilities, not labels, keeps edges finer than the network's grid. Cartilage
    and meniscus must have over half of a voxel: where several classes compete, the largest share
    alone would make them too thick.
    """
    labels = Volume(np.zeros(grid.shape, np.uint8), grid.affine)
    slabs = [(slice(z, z + SLAB), slice(None), slice(None)) for z in range(0, grid.shape[0], SLAB)]
    in_threads(lambda slab: _label_slab(maps, labels.crop(slab)), slabs)
    return labels.array


def _label_slab(maps: Mapping[int, Volume], slab: Volume) -> None:
    labels, grid, corners = slab.array, slab.grid, slab.grid.corners
    best, background = np.zeros_like(labels), np.full(grid.shape, CERTAIN, np.int16)
    for label, whole in maps.items():
        shares = whole.crop(whole.grid.box_around(corners))
        if not (likely := shares.array > CERTAIN // 10).any():
            continue
        shares = shares.crop(bounding_box(likely, 1))
        box = grid.box_around(shares.grid.corners)
        if not labels[box].size:
            continue
        values = (interpolate(shares, grid.crop(box)) + 0.5).astype(np.uint8)
        background[box] -= values
        if label not in BONES:
            values *= values > CERTAIN // 2
        labels[box][values > best[box]] = label
        np.maximum(best[box], values, out=best[box])
    labels *= best > background
