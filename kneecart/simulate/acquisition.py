"""What the scanner adds to a painted knee."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from kneecart.filters.separable import smooth
from kneecart.image.resample import along_axis, box_weights, linear_weights
from kneecart.image.volume import Array
from kneecart.simulate.canvas import Canvas

STEEPEST_COIL = 4.0  # the gain's ratio over 100 mm


def acquire(canvas: Canvas, voxel: ArrayLike, noise: float, motion: float = 0.0) -> Array:
    """The canvas as a scan with this voxel size sees it, interpolated back onto the canvas.

    Adds blur or ringing, coil gain, ghosts, Rician noise of the given SD, and gamma. `motion` is
    the SD in mm of the knee's position from one line of k-space to the next.
    """
    spacing = canvas.grid.spacing
    image = _point_spread(canvas) * _coil_gain(canvas)
    if canvas.chance(0.15):
        shift = canvas.rng.integers(4, 30)
        image += canvas.between(0.02, 0.08) * np.roll(image, shift, canvas.rng.integers(3))
    if motion:
        image = _shaken(canvas, image, motion)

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
    image = _with_noise(canvas, image, noise) ** canvas.between(0.85, 1.15)
    for axis, matrix in returns.items():
        image = along_axis(matrix, image, axis)
    return image


def _point_spread(canvas: Canvas) -> Array:
    """Blurred, as by a long echo train, or with the overshoot of a sharply cut k-space."""
    spacing, sigma = canvas.grid.spacing, np.full(3, canvas.between(0.05, 0.35))
    if canvas.oddities and canvas.chance(0.33):
        sigma += canvas.rng.uniform(0, 0.45, 3)
    image = smooth(canvas.image, sigma, spacing, 3)
    if canvas.chance(0.35):
        image += canvas.between(0.2, 1) * (image - smooth(image, 0.6, spacing, 3))
    return image


def _coil_gain(canvas: Canvas) -> Array:
    gain = canvas.between(0.03, 0.25) * canvas.noise(canvas.between(45, 100))
    if canvas.oddities and canvas.chance(0.3):  # a surface coil
        direction = canvas.rng.standard_normal(3)
        slope = direction / np.linalg.norm(direction) * canvas.between(0, np.log(STEEPEST_COIL))
        along = np.tensordot(slope.astype(np.float32) / 100, canvas.guide, 1)
        gain += canvas.lift(along - along.mean())
    return np.exp(gain)


def _shaken(canvas: Canvas, image: Array, motion: float) -> Array:
    """A shift of the knee turns the phase of the k-space line that is acquired meanwhile."""
    axis = int(canvas.rng.integers(2))
    count = image.shape[axis]
    shifts = canvas.rng.normal(0, motion / canvas.grid.spacing[axis], count)
    shifts = np.repeat(shifts, canvas.rng.choice([1, 1, 2, 4, 8]))[:count]  # slower movements
    phases = np.exp(-2j * np.pi * fft.fftfreq(count) * (shifts - shifts.mean()))
    lines = fft.fft(np.moveaxis(image, axis, -1)) * phases.astype(np.complex64)
    return np.moveaxis(np.abs(fft.ifft(lines)), -1, axis)


def _with_noise(canvas: Canvas, image: Array, noise: float) -> Array:
    """The magnitude. Zero-filling makes neighbours' noise alike; many coils lift its floor."""
    parts = list(canvas.rng.standard_normal((2, *image.shape), np.float32))
    if canvas.chance(0.5):
        sigma = canvas.rng.uniform(0.2, 0.65, 3)
        parts = [smooth(part, sigma, np.ones(3), 3) for part in parts]
        noise /= float(parts[0][::2, ::2].std())
    floor = noise * canvas.between(0, 2.5) if canvas.chance(0.3) else 0.0
    return np.sqrt((image + noise * parts[0]) ** 2 + (noise * parts[1]) ** 2 + floor**2)
