"""What the scanner adds to a painted knee."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from kneecart.resample import along_axis, box_weights, linear_weights
from kneecart.simulate.canvas import Canvas
from kneecart.volume import Array


def acquire(canvas: Canvas, voxel: ArrayLike, noise: float) -> Array:
    """The canvas as a scan with this voxel size sees it, interpolated back onto the canvas.

    Adds blur or ringing, coil bias, ghosts, Rician noise of the given SD, and gamma.
    """
    spacing = canvas.grid.spacing
    image = ndimage.gaussian_filter(canvas.image, canvas.between(0.05, 0.4) / spacing)
    if canvas.chance(0.3):
        sharpened = image - ndimage.gaussian_filter(image, 0.6 / spacing)
        image += canvas.between(0.2, 1) * sharpened
    image *= np.exp(canvas.between(0.03, 0.25) * canvas.noise(canvas.between(45, 100)))
    if canvas.chance(0.15):
        shift = canvas.rng.integers(4, 30)
        image += canvas.between(0.02, 0.08) * np.roll(image, shift, canvas.rng.integers(3))

    returns = {}
    for axis, width in enumerate(np.asarray(voxel) / spacing):
        if width > 1.05:
            count = image.shape[axis]
            starts = np.arange(-canvas.between(0, 0.95) * width, count - 0.01, width)
            excited = width * canvas.between(0.8, 1.15)  # slices have gaps, or soft profiles
            first = np.clip(starts + (width - excited) / 2, 0.01 - excited, count - 0.01)
            image = along_axis(box_weights(count, first, excited), image, axis)
            centres = (np.arange(count) + 0.5 - starts[0]) / width - 0.5
            returns[axis] = linear_weights(len(starts), centres)
    real, imaginary = noise * canvas.rng.standard_normal((2, *image.shape), np.float32)
    image = np.sqrt((image + real) ** 2 + imaginary**2) ** canvas.between(0.85, 1.15)
    for axis, matrix in returns.items():
        image = along_axis(matrix, image, axis)
    return image
