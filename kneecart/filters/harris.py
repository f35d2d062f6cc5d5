"""Harris cornerness (Öztürk 2016, section 5.2.2), in three dimensions or within slices.

The matrix `M` averages the gradient's outer product around a voxel. It has one large eigenvalue on
a surface, two on a ridge and three at a corner, so only a corner has a large determinant.

Arrays are 3-D and `spacing` is the voxel size in mm. `axes` names the array axes to work along: all
three, or the two of a slice.
"""

from collections.abc import Sequence

import numpy as np

from kneecart.filters.peaks import neighbour_values
from kneecart.filters.separable import CENTRAL_DIFFERENCE, IDENTITY, correlate, gaussian_kernel
from kneecart.filters.tensors import ELEMENTS, determinant
from kneecart.image.volume import Array, Box

WINDOW_RADIUS = 3  # sigmas
THESIS_GAIN = 10  # its derivative filter is [5, 0, -5] on cubic voxels; its margin assumes that
CHUNK = 2**16  # voxels; the many temporaries then stay in the processor's cache
DERIVATIVE_BLUR = 3**-0.5  # of the longest voxel side: the blur of a central difference along it
MOST_ELONGATED = 5  # a voxel side counts as at most this many times the shortest

Tensor = dict[tuple[int, int], Array]
"""A symmetric matrix at every voxel: one volume for each distinct `(row, column)`."""


def gaussian_window(sigma: float, spacing: Array, axes: Sequence[int]) -> list[Array]:
    """Build one 1-D kernel for each array axis: a Gaussian of `sigma` mm along `axes`."""
    return [
        gaussian_kernel(sigma / spacing[a], WINDOW_RADIUS) if a in axes else IDENTITY
        for a in range(3)
    ]


def derivative_blur(spacing: Array) -> float:
    """The standard deviation in mm by which `gradient` blurs."""
    return DERIVATIVE_BLUR * float(min(spacing.max(), MOST_ELONGATED * spacing.min()))


def gradient_kernels(spacing: Array, axes: Sequence[int]) -> dict[int, list[Array]]:
    """Build the filters that differentiate along each of `axes`, and blur alike in all directions.

    On unequal voxels, bare central differences would see each step of a slanted surface as a
    corner. They have the gain of the thesis's filter, so that the thesis's thresholds apply.
    """
    blur = derivative_blur(spacing[list(axes)])
    filters = {axis: gaussian_window(blur, spacing, axes) for axis in axes}
    for axis, kernels in filters.items():
        # The difference itself blurs, with a variance of 1/3 of a voxel squared.
        rest = np.sqrt(max((blur / spacing[axis]) ** 2 - 1 / 3, 0.01))
        difference = CENTRAL_DIFFERENCE * THESIS_GAIN * blur / DERIVATIVE_BLUR / spacing[axis]
        kernels[axis] = np.convolve(gaussian_kernel(rest, WINDOW_RADIUS), difference)
    return filters


def gradient(array: Array, spacing: Array, axes: Sequence[int]) -> dict[int, Array]:
    """Differentiate along each of `axes`, by the `gradient_kernels`."""
    return {axis: correlate(array, k) for axis, k in gradient_kernels(spacing, axes).items()}


def halo_of(sigma: float, spacing: Array, axes: Sequence[int], *, smoothed_first: bool) -> Array:
    """How many voxels `(3,)` the gradient and the window reach together, along each array axis."""
    filters = [gaussian_window(sigma, spacing, axes), *gradient_kernels(spacing, axes).values()]
    window, *slopes = np.array([[len(kernel) // 2 for kernel in kernels] for kernels in filters])
    return (1 + smoothed_first) * window + np.max(slopes, 0)


def derivative_products(slopes: dict[int, Array]) -> Tensor:
    """Multiply a `gradient`'s components in pairs: the distinct elements of its outer product."""
    return {(a, b): slopes[a] * slopes[b] for a, b in ELEMENTS if {a, b} <= slopes.keys()}


def autocorrelation(products: Tensor, kernels: Sequence[Array], box: Box) -> Tensor:
    """Smooth the products into the matrix `M` of equation 5.3, within a box."""
    return {pair: correlate(product, kernels, box) for pair, product in products.items()}


def cornerness(tensor: Tensor, k: float) -> Array:
    """Compute `det M - k (tr M)^d` at each voxel, in `d` = 2 or 3 dimensions (equation 5.5)."""
    result = np.empty_like(next(iter(tensor.values())))
    flat = [element.reshape(-1) for element in (*tensor.values(), result)]
    for start in range(0, result.size, CHUNK):
        *m, out = (element[start : start + CHUNK] for element in flat)
        if len(m) == len(ELEMENTS):
            trace = m[0] + m[1] + m[2]
            out[:] = determinant(m) - k * trace * trace * trace
        else:
            out[:] = m[0] * m[1] - m[2] * m[2] - k * (m[0] + m[1]) ** 2
    return result


def apex_offsets(tensor: Tensor, voxels: Array, sigma: float, spacing: Array) -> Array:
    """Estimate the steps `(n, 3)`, in voxels, from peaks at `voxels` to their corners' tips.

    A Harris peak lies inside its corner. The tip is where the tangent planes around it meet, which
    is `sigma^2 M^-1 div M` away (Förstner's estimate under a Gaussian window). No step is longer
    than twice the window's standard deviation.
    """
    matrices, divergence = np.zeros((len(voxels), 3, 3)), np.zeros((len(voxels), 3))
    for (a, b), element in tensor.items():
        matrices[:, a, b] = matrices[:, b, a] = element[tuple(voxels.T)]
        for row, along in {(a, b), (b, a)}:
            change = neighbour_values(element, voxels, along, 1) - neighbour_values(
                element, voxels, along, -1
            )
            divergence[:, row] += change / (2 * spacing[along])
    matrices += 1e-6 * np.trace(matrices, axis1=1, axis2=2)[:, None, None] * np.eye(3)
    # The gradient's own blur rounds the corner as if the window were that much wider.
    variance = sigma**2 + derivative_blur(spacing) ** 2 / 2
    shift = variance * np.linalg.solve(matrices, divergence[..., None])[..., 0]
    length = np.linalg.norm(shift, axis=1, keepdims=True)
    return shift * np.minimum(1, 2 * np.sqrt(variance) / np.maximum(length, 1e-12)) / spacing
