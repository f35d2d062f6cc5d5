"""The level of a scan's signal, whatever the scanner's units."""

import numpy as np

from kneecart.image.volume import Array, Volume


def typical_signal(image: Array) -> float:
    """The level of muscle and cartilage, whatever the share of air and padding."""
    values = np.minimum(image, np.percentile(image, 99.5))
    for _ in range(2):
        bright = values[values >= values.mean() * 0.75]
        values = values[values >= bright.mean() * 0.15]
    return max(float(bright.mean()), float(np.finfo(np.float32).tiny))


def signal_level(image: Volume) -> np.float32:
    """The `typical_signal` of a whole scan."""
    return np.float32(typical_signal(image.downsample(1.4).array))
