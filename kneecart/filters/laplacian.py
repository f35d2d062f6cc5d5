"""The Laplacian of Gaussian (Öztürk 2016, section 5.1.1). Arrays are 3-D and `sigma` is in mm."""

from collections.abc import Sequence

import numpy as np

from kneecart.filters.separable import correlate_along, gaussian_kernel, second_derivative_kernel
from kneecart.image.volume import Array

Kernels = dict[int, tuple[Array, Array]]


def laplacian_kernels(
    sigma: float, spacing: Array, axes: Sequence[int] = (0, 1, 2), *, radius: float = 4.0,
    per_voxel: bool = False,
) -> Kernels:  # fmt: skip
    """The Gaussian and its second derivative along each axis, per mm2 or per voxel."""
    return {
        axis: (
            gaussian_kernel(max(sigma / spacing[axis], 0.25), radius),
            second_derivative_kernel(sigma / spacing[axis], radius)
            / (1 if per_voxel else spacing[axis] ** 2),
        )
        for axis in axes
    }


def separable_laplacian(array: Array, kernels: Kernels) -> Array:
    """Equation 5.10, in seven 1-D passes: its three terms share their smoothing."""
    (first, (gaussian, second)), *others = kernels.items()
    laplacian = correlate_along(array, second, first)
    smoothed, pending = array, (gaussian, first)
    for axis, (gaussian, second) in others:
        smoothed = correlate_along(smoothed, *pending)
        laplacian = correlate_along(laplacian, gaussian, axis)
        laplacian += correlate_along(smoothed, second, axis)
        pending = gaussian, axis
    return laplacian


def full_kernel(kernels: Kernels) -> Array:
    """Equation 5.2 as one 3-D kernel: the Gaussian times a sum of one parabola an axis."""
    gaussians = np.ix_(*(gaussian for gaussian, _ in kernels.values()))
    parabolas = np.ix_(*(second / gaussian for gaussian, second in kernels.values()))
    return gaussians[0] * gaussians[1] * gaussians[2] * (parabolas[0] + parabolas[1] + parabolas[2])


def full_laplacian(array: Array, kernels: Kernels) -> Array:
    """Convolve with the whole 3-D kernel, through the Fourier transform."""
    from scipy.signal import fftconvolve  # noqa: PLC0415 - slow to import, and rarely used

    kernel = full_kernel(kernels)
    padded = np.pad(array.astype(np.float64), [(size // 2,) * 2 for size in kernel.shape], "edge")
    return fftconvolve(padded, kernel, "valid").astype(np.float32)
