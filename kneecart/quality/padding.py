"""Cut a constant border off a scan, so that it has no part in any result."""

import numpy as np

from kneecart.image.volume import Array, Box, Grid, Volume


def unpadded_box(values: Array) -> Box:
    """The largest box of which no face is constant, or the whole array if there is none.

    A face that is constant stays so as the box shrinks. So the order of peeling does not matter,
    and a scan gives the same box of voxels with any border as without.
    """
    low, high = [0] * values.ndim, list(values.shape)
    peeled = True
    while peeled:
        peeled = False
        for axis in range(values.ndim):
            slices = np.moveaxis(values[tuple(map(slice, low, high))], axis, 0)
            before = _leading_constant(slices)
            if before == len(slices):
                return tuple(slice(0, count) for count in values.shape)
            after = _leading_constant(slices[::-1])
            low[axis] += before
            high[axis] -= after
            peeled |= before + after > 0
    return tuple(map(slice, low, high))


def pad_back(volume: Volume, box: Box, grid: Grid) -> Volume:
    """Put a volume that was cropped to `box` back on the whole grid, with zeros around it."""
    if volume.grid.shape == grid.shape:
        return Volume(volume.array, grid.affine)
    widths = [(cut.start, count - cut.stop) for cut, count in zip(box, grid.shape, strict=True)]
    return Volume(np.pad(volume.array, widths), grid.affine)


def _leading_constant(slices: Array) -> int:
    """How many slices in a row hold one value each, or only NaN."""
    for count, plane in enumerate(slices):
        if (plane != plane[0, 0]).any() and not np.isnan(plane).all():
            return count
    return len(slices)
