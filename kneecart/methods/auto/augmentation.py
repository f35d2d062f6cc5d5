"""Cut defects into a lab's training scans, and fill them with that scan's fluid.

Ten knees hold few defects. Tuned on them as they are, a model learns to paint over every one.
"""

import numpy as np
from scipy import special

from kneecart.filters.separable import smooth
from kneecart.image.volume import Array, Volume, bounding_box, mask_of
from kneecart.labels.structures import PLATES
from kneecart.simulate.canvas import Canvas

BRIGHT = 1.3  # of the cartilage's signal; with nothing as bright beside it, fluid is dark
DARK = (0.25, 0.55)
WIDE = 7.0  # mm over which the coil's gain is even


def fluid_signal(image: Volume, labels: Volume) -> float:
    """That of the brightest tissue beside the cartilage, over the cartilage's."""
    box = bounding_box(mask_of(labels.array, *PLATES), 3 / labels.grid.spacing)
    signal, nearby = image.crop(box), labels.array[box]
    cartilage, spacing = mask_of(nearby, *PLATES).astype(np.float32), image.grid.spacing
    beside = (nearby == 0) & (smooth(cartilage, 1.0, spacing) > 0.1)
    relative = smooth(signal.array, 0.4, spacing) / _mean(signal, cartilage, WIDE)
    return min(float(np.percentile(relative[beside], 99)), 2.5) if beside.any() else 1.0


def cut_defects(
    signal: Volume, cartilage: Array, fluid: float, lost: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The signal with about the share `lost` of the cartilage gone, and each voxel's share kept."""
    canvas = Canvas(signal.grid, rng)
    level = special.ndtri(1 - lost) - canvas.noise(canvas.between(7, 20))
    kept = np.clip(0.5 + level * canvas.between(5, 20), 0, 1, dtype=np.float32)
    bright = max(fluid * canvas.between(0.8, 1.05), BRIGHT)
    filling = _mean(signal, cartilage, WIDE) * canvas.texture(0.07)
    filling *= bright if fluid > BRIGHT else canvas.between(*DARK)
    # Only the local mean is replaced: the scan's own noise must not give the defects away.
    change = (filling - _mean(signal, cartilage, 0.5)) * cartilage * (1 - kept)
    return np.maximum(signal.array + smooth(change, 0.25, signal.grid.spacing), 0), kept


def _mean(signal: Volume, weights: Array, sigma: float) -> Array:
    total, weight = (
        smooth(values, sigma, signal.grid.spacing, 2.5)
        for values in (signal.array * weights, weights)
    )
    return (total + 1e-6) / (weight + 1e-6)
