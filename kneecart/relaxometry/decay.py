"""Fit `S = S0 exp(-t / T)` to magnitude images, in all voxels at once.

Noise never lets a magnitude image fall to zero: where the signal is gone, the mean is still 1.25
times the noise (Rice's distribution). A plain exponential takes that floor for a slow decay, and
reads too long. So the curve that is fitted here is the mean magnitude of an exponential in noise.

Every voxel has two unknowns, so a Gauss-Newton step is a 2 x 2 system with a closed solution, and
a few such steps on whole arrays replace an optimiser for each voxel.
"""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array

STEPS = 3  # from the logarithmic start, a fourth changes a good fit by under 0.1 %
VOXELS_AT_ONCE = 16_384  # so that a step's arrays stay in the processor's cache
FASTEST, SLOWEST = 30.0, -3.0
"""Bounds of the decay rate while it is sought, in units of one over the span of the times."""
TINY = np.float32(1e-12)


@dataclass(frozen=True)
class Decay:
    """The fit in each of `n` voxels."""

    time: Array
    """T in ms `(n,)`. It is NaN where the signal does not fall."""
    relative_error: Array
    """The standard error that the noise gives it, as a share of it, `(n,)`."""
    r2: Array
    """The share of the signal's variance over the times that the curve explains, `(n,)`."""
    squared_error: Array
    """The sum of the squared residuals, `(n,)`."""


def mean_magnitude(signal: Array, noise: float) -> Array:
    """The mean of Rice's distribution, for noise of this SD in the real and the imaginary part.

    The exact mean needs Bessel functions. This fourth root has the same floor, and the same excess
    `noise² / (2 signal)` far above it; in between it is at most 1.3 % too low.
    """
    power = signal * signal
    return np.sqrt(np.sqrt(power * (power + 2 * noise**2) + (np.pi / 2 * noise**2) ** 2))


def fit_decay(times: Array, signals: Array, noise: float = 0) -> Decay:
    """Fit magnitudes `(times, n)` at `times` in ms, which rise, by least squares.

    `noise` is in the signals' units. With 0, this is the plain exponential fit.
    """
    span = float(times[-1] - times[0])
    elapsed = ((times - times[0]) / span).astype(np.float32)
    scale = float(np.abs(signals[0]).max(initial=TINY))  # fourth powers must fit in float32
    rate, variance, r2, error = results = np.empty((4, signals.shape[1]), np.float32)
    for start in range(0, signals.shape[1], VOXELS_AT_ONCE):
        part = slice(start, start + VOXELS_AT_ONCE)
        scaled = np.multiply(signals[:, part], 1 / scale, dtype=np.float32, order="C")
        results[:, part] = _fit_scaled(elapsed, scaled, float(noise) / scale)
    rate = np.where(rate > 0, rate, np.nan)
    return Decay(span / rate, np.sqrt(variance) / rate, r2, error * scale**2)


def _fit_scaled(elapsed: Array, signals: Array, noise: float) -> tuple[Array, ...]:
    """The rate, its variance, R² and the squared error `(n,)` for times `elapsed` from 0 to 1."""
    moments = np.array([elapsed**0, elapsed, elapsed**2])
    # The start: a line through the logarithms, each weighted by its power above the floor.
    power = np.maximum(signals * signals - noise**2, np.float32(0.04 * noise**2) + TINY)
    level, rate = _solve(moments @ power, moments[:2] @ (power * np.log(power))) / 2
    for step in range(STEPS + 1):
        rate, level = np.clip(rate, SLOWEST, FASTEST), np.clip(level, -16, 3)
        curve = np.exp(level - elapsed[:, None] * rate)
        expected = mean_magnitude(curve, noise) + TINY
        residuals = signals - expected
        if step < STEPS:
            power = curve * curve
            slope = power * (power + noise**2) / (expected * expected * expected + TINY)
            sums = moments @ (slope * slope)
            change = _solve(sums, moments[:2] @ (slope * residuals))
            level += np.clip(change[0], -1, 1)
            rate += np.clip(change[1], -1 - np.abs(rate) / 2, 1 + np.abs(rate) / 2)
    error = (residuals * residuals).sum(0)
    variance = noise**2 / np.maximum(sums[2] - sums[1] ** 2 / (sums[0] + TINY), TINY)
    return rate, variance, 1 - error / (len(signals) * signals.var(0) + TINY), error


def _solve(sums: Array, targets: Array) -> Array:
    """Solve the normal equations of the lines `level - rate t`, and return both, `(2, n)`.

    `sums` `(3, n)` are those of the weights times 1, t and t², and `targets` `(2, n)` those of the
    weighted values times 1 and t.
    """
    total = sums[0] + TINY
    mean_time, mean_value = sums[1] / total, targets[0] / total
    spread = np.maximum(sums[2] / total - mean_time * mean_time, np.float32(1e-7))
    rate = (mean_time * mean_value - targets[1] / total) / spread
    return np.array([mean_value + rate * mean_time, rate])
