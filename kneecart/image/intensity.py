"""The level of a scan's signal, whatever the scanner's units."""

import numpy as np

from kneecart.image.volume import Array, Volume


def typical_signal(image: Array) -> float:
    """Estimate the intensity of muscle and cartilage, in the units of an array of any shape.

    MR intensities have no fixed scale, so methods divide by this level. It is the mean of the
    brighter voxels, taken again without the darkest ones so that the amount of air and padding
    around the knee hardly matters. It is never 0.
    """
    values = np.minimum(image, np.percentile(image, 99.5))
    for _ in range(2):
        bright = values[values >= values.mean() * 0.75]
        values = values[values >= bright.mean() * 0.15]
    return max(float(bright.mean()), float(np.finfo(np.float32).tiny))


def signal_level(image: Volume) -> np.float32:
    """Estimate the `typical_signal` of a whole scan, from voxels about 1.4 mm apart."""
    return np.float32(typical_signal(image.downsample(1.4).array))
