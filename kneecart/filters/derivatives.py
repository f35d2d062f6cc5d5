"""Derivatives of a smoothed volume by repeated Prewitt filters (Öztürk 2016, section 4.1.2)."""

import numpy as np

from kneecart.filters.separable import CENTRAL_DIFFERENCE, correlate, gaussian_kernel
from kneecart.image.volume import Array

MEAN_OF_THREE = np.full(3, 1 / 3)


def prewitt_derivative(array: Array, spacing: Array, sigma: float, axes: tuple[int, ...]) -> Array:
    """Smooth a 3-D array by `sigma` mm, then differentiate once along each of `axes`.

    `axes=(0, 0)` gives the second derivative along the first array axis, and `()` only smooths.
    `spacing` is the voxel size in mm, and derivatives are per mm. A Prewitt filter is a central
    difference along its axis and a mean of three along the others, so the whole chain is one
    separable filter.
    """
    kernels = []
    for axis, step in enumerate(spacing):
        kernel = gaussian_kernel(sigma / step)
        for along in axes:
            kernel = np.convolve(
                kernel, CENTRAL_DIFFERENCE / step if along == axis else MEAN_OF_THREE
            )
        kernels.append(kernel)
    return correlate(array, kernels)
