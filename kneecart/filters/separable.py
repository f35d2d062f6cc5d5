"""Separable filters as matrix products, which BLAS does several times faster than a convolution."""

from collections.abc import Sequence

import numpy as np

from kneecart.image.resample import BandedMatrix, along_axis
from kneecart.image.volume import Array, Box

SLAB_VOXELS = 600_000
IDENTITY = np.ones(1)
CENTRAL_DIFFERENCE = np.array([-0.5, 0, 0.5])
EVERYWHERE = (slice(None),) * 3


def gaussian_kernel(sigma: float, radius: float = 4.0) -> Array:
    """A Gaussian of sum 1, with `sigma` in voxels and `2 ceil(radius sigma) + 1` elements."""
    reach = int(np.ceil(radius * sigma - 1e-6))
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return weights / weights.sum()


def second_derivative_kernel(sigma: float, radius: float = 4.0) -> Array:
    """The Gaussian's second derivative, `(v^2 - sigma^2) G / sigma^4`, in voxels.

    It uses the sampled Gaussian's own moments, so it gives exactly 0 on a constant and 2 on
    `v^2`, and becomes the second difference where voxels are larger than `sigma`.
    """
    gaussian = gaussian_kernel(max(sigma, 0.25), radius)
    squares = (np.arange(len(gaussian)) - len(gaussian) // 2) ** 2
    kernel = (squares - gaussian @ squares) * gaussian
    return 2 * kernel / (kernel @ squares)


def _correlation_matrix(kernel: Array, count: int, part: slice) -> Array:
    """The rows that filter a `part` of a line. Weights beyond the line fall on its end voxels."""
    centres = np.arange(count)[part, None]
    columns = np.clip(centres + np.arange(len(kernel)) - len(kernel) // 2, 0, count - 1)
    cells = columns + count * np.arange(len(centres))[:, None]
    matrix = np.bincount(cells.ravel(), np.tile(kernel, len(centres)), len(centres) * count)
    return matrix.astype(np.float32).reshape(-1, count)


def correlate_along(array: Array, kernel: Array, axis: int, box: Box = EVERYWHERE) -> Array:
    """Correlate a 3-D array with a 1-D kernel, in float32, repeating its faces outwards.

    Along that axis, only the part within `box` is computed and returned.
    """
    return along_axis(_correlation_matrix(kernel, array.shape[axis], box[axis]), array, axis)


def correlate(array: Array, kernels: Sequence[Array], box: Box = EVERYWHERE) -> Array:
    """Filter a 3-D array with one 1-D kernel along each axis, repeating its faces outwards.

    The result is float32, and only its part within `box` is computed and returned. A few slices at
    a time take all three passes, so that they stay in the processor's cache.
    """
    array = np.ascontiguousarray(array, np.float32)
    out = np.empty(array[box].shape, np.float32)
    first, second, third = (
        BandedMatrix(_correlation_matrix(*line))
        for line in zip(kernels, array.shape, box, strict=True)
    )
    height = max(SLAB_VOXELS // array[0].size, 2)
    buffers = [np.empty((height, a.shape[1], array.shape[2]), np.float32) for a in (array, out)]
    for rows, columns, block in first.blocks(height):
        across, down = (buffer[: len(block)] for buffer in buffers)
        np.matmul(
            block, array[columns].reshape(block.shape[1], -1), out=across.reshape(len(block), -1)
        )
        third.apply(second.apply(across, 1, down), 2, out[rows])
    return out


def smooth(array: Array, sigma: float | Array, spacing: Array, radius: float = 4.0) -> Array:
    """Smooth a 3-D array with a Gaussian that is cut off at `radius` sigmas, in float32.

    `sigma` is in mm, one number or one for each array axis. `spacing` is the voxel size in mm.
    """
    return correlate(array, [gaussian_kernel(voxels, radius) for voxels in sigma / spacing])
