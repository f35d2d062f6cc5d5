"""Carry values from one grid to another.

Where two grids are parallel, resampling is one small matrix an axis, applied to every line of
voxels. `linear_weights` and `box_weights` build such matrices, and `along_axis` applies them.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from kneecart.image.volume import Array, Grid, Volume, contiguous

BLOCK_ROWS = 32


def sample(image: sitk.Image, grid: Grid, *, nearest: bool = False, extend: bool = False) -> Array:
    """Interpolate an image at a grid's voxel centres, and return an array of the grid's shape.

    Linear interpolation gives float32; `nearest` keeps the type, as labels need. Outside the image
    the result is 0, or with `extend` the value at the nearest edge.
    """
    resampled = sitk.Resample(
        image,
        grid.shape[::-1],
        sitk.Transform(),
        sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
        grid.affine[:3, 3].tolist(),
        grid.spacing[::-1].tolist(),
        grid.axes.ravel().tolist(),
        0.0,
        image.GetPixelID() if nearest else sitk.sitkFloat32,
        extend,
    )
    return sitk.GetArrayFromImage(resampled)


def resample(volume: Volume, grid: Grid, *, nearest: bool = False, extend: bool = False) -> Volume:
    """Resample a volume onto another grid; the options are those of `sample`."""
    array = _same_voxels(volume, grid) if nearest and not extend else None
    if array is None:
        array = sample(volume.to_sitk(), grid, nearest=nearest, extend=extend)
    return Volume(array, grid.affine)


def _same_voxels(volume: Volume, grid: Grid) -> Array | None:
    """Copy the voxels if the grid is the volume's own in another crop or axis order, or `None`."""
    exact = np.linalg.solve(volume.affine, grid.affine)[2::-1, [2, 1, 0, 3]]
    whole = exact.round().astype(int)
    steps, drift = whole[:, :3], np.abs(exact - whole) @ [*grid.shape, 1]
    if volume.array.ndim > 3 or drift.max() > 0.1 or (steps @ steps.T != np.eye(3)).any():
        return None
    order = np.abs(steps).argmax(0)  # for each axis of the grid, the volume's that runs along it
    source, forwards = volume.array.transpose(order), steps.sum(0) > 0
    starts = np.where(forwards, whole[order, 3], np.array(source.shape) - 1 - whole[order, 3])
    source = np.flip(source, tuple(np.flatnonzero(~forwards).tolist()))
    low, high = np.clip([-starts, source.shape - starts], 0, grid.shape)
    result = np.zeros(grid.shape, np.uint8 if source.dtype == bool else source.dtype)
    shared = source[tuple(map(slice, low + starts, high + starts))]
    result[tuple(map(slice, low, high))] = contiguous(shared)
    return result


def interpolate(volume: Volume, grid: Grid) -> Array:
    """Resample linearly, as `resample` does, but several times faster between parallel grids.

    Returns a float32 array of the grid's shape. The values must be finite: in a matrix product, one
    NaN would spread along its line.
    """
    steps = np.linalg.solve(volume.affine, grid.affine)[2::-1, [2, 1, 0, 3]]
    if np.abs(steps[:, :3][~np.eye(3, dtype=bool)]).max() > 1e-7:
        return resample(volume, grid).array
    array = volume.array
    for axis in np.argsort(np.divide(grid.shape, array.shape)):  # shrink first, grow last
        count = array.shape[axis]
        positions = steps[axis, 3] + steps[axis, axis] * np.arange(grid.shape[axis])
        inside = (positions >= -0.5) & (positions < count - 0.5)
        array = along_axis(linear_weights(count, positions) * inside[:, None], array, int(axis))
    return array


def block_average(volume: Volume, spacing: float) -> Volume:
    """Average blocks of voxels to about `spacing` mm, so that coarse resampling does not alias.

    Axes that are already as coarse stay as they are. Blocks are centred on the array, so mirroring
    the input mirrors the output exactly. The result is float32.
    """
    array, affine = volume.array, volume.affine.copy()
    for axis, step in enumerate(volume.grid.spacing):
        count = array.shape[axis]
        blocks = max(round(count * step / spacing), 1)
        if blocks < count:
            width = count / blocks
            array = along_axis(box_weights(count, np.arange(blocks) * width, width), array, axis)
            affine[:3, 3] += affine[:3, 2 - axis] * (width - 1) / 2
            affine[:3, 2 - axis] *= width
    return Volume(array.astype(np.float32, copy=False), affine)


def box_weights(count: int, starts: Array, width: float) -> Array:
    """Build the matrix `(len(starts), count)` that averages a line of voxels over intervals.

    Voxel `n` spans `[n, n + 1]`, and each interval `[start, start + width]`.
    """
    cells = np.arange(count)
    starts = starts[:, None]
    overlap = np.clip(np.minimum(starts + width, cells + 1) - np.maximum(starts, cells), 0, None)
    return (overlap / overlap.sum(1, keepdims=True)).astype(np.float32)


def linear_weights(count: int, positions: Array) -> Array:
    """Build the matrix `(len(positions), count)` that interpolates a line at fractional indices.

    Positions beyond the line take the value at its end.
    """
    offsets = np.clip(positions, 0, count - 1)[:, None] - np.arange(count)
    return np.maximum(1 - np.abs(offsets), 0).astype(np.float32)


class BandedMatrix:
    """A float32 matrix whose non-zero elements lie near its diagonal.

    It is multiplied in blocks of rows, each with only the columns that it uses. That skips most of
    the zeros and still leaves the work to BLAS.
    """

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    def blocks(self, height: int) -> Iterator[tuple[slice, slice, Array]]:
        """Yield the rows, the used columns and the values of each block of `height` rows."""
        for start in range(0, len(self.matrix), height):
            rows = slice(start, start + height)
            used = np.flatnonzero(self.matrix[rows].any(0))
            columns = slice(used[0], used[-1] + 1) if used.size else slice(1)
            yield rows, columns, self.matrix[rows, columns]

    @cached_property
    def _blocks(self) -> list[tuple[slice, slice, Array]]:
        narrow = self.matrix.shape[1] <= 3 * BLOCK_ROWS
        return list(self.blocks(len(self.matrix) if narrow else BLOCK_ROWS))

    def apply(self, array: Array, axis: int, out: Array) -> Array:
        """Multiply every line along one axis, into `out`. Both are 3-D, contiguous and float32."""
        for rows, columns, block in self._blocks:
            if axis == 0:
                lines = array.reshape(len(array), -1)
                np.matmul(block, lines[columns], out=out.reshape(len(out), -1)[rows])
            elif axis == 1:
                np.matmul(block, array[:, columns], out=out[:, rows])
            else:
                lines = array.reshape(-1, array.shape[2])
                np.matmul(lines[:, columns], block.T, out=out.reshape(len(lines), -1)[:, rows])
        return out


def along_axis(matrix: Array, array: Array, axis: int) -> Array:
    """Multiply every line along one axis of a 3-D array by a banded float32 matrix `(m, n)`.

    That axis has `n` voxels before and `m` after. The result is float32.
    """
    shape = [len(matrix) if a == axis else n for a, n in enumerate(array.shape)]
    array = np.ascontiguousarray(array, np.float32)
    return BandedMatrix(matrix).apply(array, axis, np.empty(shape, np.float32))


def values_at(volume: Volume, points: Array) -> Array:
    """Interpolate linearly at points `(n, 3)` in mm. Points outside take the edge's value."""
    indices = volume.grid.indices(points).T
    return ndimage.map_coordinates(volume.array, indices, np.float32, order=1, mode="nearest")
