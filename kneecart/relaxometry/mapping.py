"""From a series' images to a map: the fit or the DESS's formula, and which voxels to trust."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.intensity import signal_level
from kneecart.image.volume import Array, Volume
from kneecart.relaxometry.decay import fit_decay
from kneecart.relaxometry.dess import Dess
from kneecart.relaxometry.settings import RelaxSettings

LEAST_SIGNAL = 4.0  # times the noise, at the first time; noise alone gets there once in 3,000
LEAST_DECAY = 0.98  # the most that the last image's tissue may keep of the first one's signal
MOST_RISE = 1.1, 1.3
"""From one time to the next; and from the first, which in a spin echo may be the darker."""
SKEW = 0.3
"""Noise scatters T further up than down: many voxels' median is right, but their mean is too long
by the square of the relative error. Taking off this share of that leaves both nearly right."""


@dataclass(frozen=True)
class TimeMap:
    """A relaxation time in ms, NaN where it is poor, and its quality from 0 to 1, in each voxel."""

    times: Array
    quality: Array


def check_decays(images: Sequence[Volume], times: Array) -> None:
    """Refuse images, at rising `times`, whose tissue does not get darker as it should."""
    levels = np.array([float(image.downsample(2).array.mean()) for image in images])
    if not (levels > 0).all():
        raise KneeCartError(f"The image at {times[np.argmin(levels > 0)]:g} ms holds no signal.")
    if all(image.grid.shape == images[0].grid.shape for image in images):
        tissue = images[0].downsample(2).array > signal_level(images[0]) / 4
        if tissue.any():
            levels = np.array([image.downsample(2).array[tissue].mean() for image in images])
    rises = levels[1:] / np.maximum(levels[:-1], 1e-30)
    too_steep = (rises[1:] > MOST_RISE[0]).any() or rises[0] > MOST_RISE[1]
    if too_steep or levels[-1] > LEAST_DECAY * levels[0]:
        raise KneeCartError(
            f"The signal does not fall with the time: at {', '.join(f'{t:g}' for t in times)} ms "
            f"it is {', '.join(f'{level:.3g}' for level in levels)}. Check that `times` are in "
            "the images' order, and that all images have one scale."
        )


def map_decay(
    times: Array, images: Sequence[Array], noise: float, settings: RelaxSettings
) -> TimeMap:
    """Fit images on one grid. The quality is R², or for two times as `_from_two_images` has it.

    Only voxels that stand out of the noise are fitted. NaN marks what an image does not reach.
    """
    used = images[0] > LEAST_SIGNAL * noise
    for image in images[1:]:
        used &= ~np.isnan(image)
    decay = fit_decay(times, np.array([image[used] for image in images]), noise)
    if len(images) == 2:
        return _from_two_images(decay.time, images, used, times[1] - times[0], noise, settings)
    values = _without_skew(decay.time, decay.relative_error)
    good = (decay.r2 >= settings.lowest_r2) & (values <= settings.longest_time)
    return _spread(np.where(good, values, np.nan), decay.r2, used)


def map_dess(dess: Dess, echoes: Sequence[Array], noise: float, settings: RelaxSettings) -> TimeMap:
    """Compute T2 from a DESS's two echoes on one grid."""
    used = (echoes[0] > LEAST_SIGNAL * noise) & (echoes[1] > noise)
    # A magnitude's median is about the root of the signal's square plus the noise's.
    t2 = dess.t2(*(np.sqrt(np.square(echo[used], dtype=float) - noise**2) for echo in echoes))
    return _from_two_images(t2, echoes, used, dess.delay, noise, settings)


def _from_two_images(
    values: Array, images: Sequence[Array], used: Array, delay: float, noise: float,
    settings: RelaxSettings,
) -> TimeMap:  # fmt: skip
    """Any curve passes through two points, so the quality is 1 less the time's relative error.

    That error follows from the noise: `T / delay * noise * sqrt(1 / S1² + 1 / S2²)`.
    """
    error = values / delay * np.hypot(noise / images[0][used], noise / images[1][used])
    good = values <= settings.longest_time
    return _spread(np.where(good, _without_skew(values, error), np.nan), 1 - error, used)


def _without_skew(times: Array, relative_errors: Array) -> Array:
    return times / (1 + SKEW * relative_errors**2)


def _spread(values: Array, quality: Array, used: Array) -> TimeMap:
    """Put the used voxels' results `(n,)` into their places. The others get NaN, of quality 0."""
    result = TimeMap(np.full(used.shape, np.nan, np.float32), np.zeros(used.shape, np.float32))
    # Rounded in binary, to 0.008 ms and 0.001, the files are half the size and quicker to write.
    result.times[used] = np.round(values * 128) / 128
    result.quality[used] = np.round(np.nan_to_num(quality).clip(0, 1) * 1024) / 1024
    return result
