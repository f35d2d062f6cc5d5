"""The Laplacian of Gaussian (Öztürk 2016, section 5.1.1). Arrays are 3-D and `sigma` is in mm."""

from collections.abc import Sequence

import numpy as np

from kneecart.filters.separable import (
    EVERYWHERE,
    correlate_along,
    gaussian_kernel,
    second_derivative_kernel,
)
from kneecart.filters.tiles import slices_of
from kneecart.image.volume import Array, Box

Kernels = dict[int, tuple[Array, Array]]
"""By array axis, a 1-D Gaussian and its second derivative."""


def laplacian_kernels(
    sigma: float, spacing: Array, axes: Sequence[int] = (0, 1, 2), *, radius: float = 4.0,
    per_voxel: bool = False,
) -> Kernels:  # fmt: skip
    """Build the 1-D kernels of the LoG along `axes`, cut off at `radius` sigmas.

    `spacing` is the voxel size in mm. Derivatives are per mm2, or with `per_voxel` per voxel
    squared as in the thesis.
    """
    return {
        axis: (
            gaussian_kernel(max(sigma / spacing[axis], 0.25), radius),
            second_derivative_kernel(sigma / spacing[axis], radius)
            / (1 if per_voxel else spacing[axis] ** 2),
        )
        for axis in axes
    }


def halo_of(kernels: Kernels) -> Array:
    """How many voxels `(3,)` the LoG reaches along each array axis."""
    return np.array([len(kernels[axis][0]) // 2 if axis in kernels else 0 for axis in range(3)])


def separable_laplacian(array: Array, kernels: Kernels, box: Box = EVERYWHERE) -> Array:
    """Filter with the LoG by 1-D kernels (equation 5.10), in float32; the part within `box`.

    The LoG is a sum of one term an axis: the second derivative along it, smoothed along the others.
    The three terms share their smoothing, so they take seven passes in place of nine.
    """
    array = array[slices_of(box, list(kernels))]
    (first, (gaussian, second)), *others = kernels.items()
    laplacian = correlate_along(array, second, first, box)
    smoothed, pending = array, (gaussian, first)
    for axis, (gaussian, second) in others:
        smoothed = correlate_along(smoothed, *pending, box)
        laplacian = correlate_along(laplacian, gaussian, axis, box)
        laplacian += correlate_along(smoothed, second, axis, box)
        pending = gaussian, axis
    return laplacian


def full_kernel(kernels: Kernels) -> Array:
    """Build the LoG as one 3-D kernel (equation 5.2): a Gaussian times a sum of three parabolas."""
    gaussians = np.ix_(*(gaussian for gaussian, _ in kernels.values()))
    parabolas = np.ix_(*(second / gaussian for gaussian, second in kernels.values()))
    return gaussians[0] * gaussians[1] * gaussians[2] * (parabolas[0] + parabolas[1] + parabolas[2])


def full_laplacian(array: Array, kernels: Kernels, box: Box = EVERYWHERE) -> Array:
    """Filter with the `full_kernel` through the FFT. It equals `separable_laplacian`, slower."""
    from scipy.signal import fftconvolve  # noqa: PLC0415 - slow to import, and rarely used

    padded = np.pad(array.astype(np.float64), [(n, n) for n in halo_of(kernels)], "edge")
    return fftconvolve(padded, full_kernel(kernels), "valid")[box].astype(np.float32)
