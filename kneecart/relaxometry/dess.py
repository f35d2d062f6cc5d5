"""T2 from the two echoes of a DESS, in closed form (Sveinsson et al. 2017).

The second echo is the first one's signal, `2 (TR - TE)` later. Their ratio is therefore the decay
over that time, a factor `k` for the flip angle, and a small loss to diffusion in the spoiler:

    dk = gamma A
    E  = exp(-TR / T1 - TR dk² D)
    k  = sin²(a / 2) (1 + E) / (1 - E cos a)
    T2 = -2 (TR - TE) / (ln(S2 / (k S1)) + (TR - Tg / 3) dk² D)
"""

import math
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array

GYROMAGNETIC_RATIO = 2 * math.pi * 4258  # rad/s/G
T1, DIFFUSIVITY = 1200.0, 1.25e-12  # ms and m²/ms, of cartilage at 3 T


@dataclass(frozen=True)
class Dess:
    """A DESS sequence."""

    repetition_time: float
    """TR in ms."""
    echo_time: float
    """TE of the first echo, in ms."""
    flip_angle: float
    """a, in degrees."""
    spoiler_area: float
    """A, in G/cm x µs."""
    spoiler_time: float
    """Tg, in µs."""

    @property
    def delay(self) -> float:
        """How much longer the second echo has decayed than the first, in ms."""
        return 2 * (self.repetition_time - self.echo_time)

    def t2(self, first: Array, second: Array) -> Array:
        """T2 in ms from both echoes' magnitudes, of any shape. It is NaN where there is none."""
        diffusion = (GYROMAGNETIC_RATIO * self.spoiler_area * 1e-4) ** 2 * DIFFUSIVITY  # 1/ms
        kept = math.exp(-self.repetition_time * (1 / T1 + diffusion))
        angle = math.radians(self.flip_angle)
        k = math.sin(angle / 2) ** 2 * (1 + kept) / (1 - kept * math.cos(angle))
        diffused = (self.repetition_time - self.spoiler_time / 3000) * diffusion
        with np.errstate(divide="ignore", invalid="ignore"):
            t2 = -self.delay / (np.log(second / (k * first)) + diffused)
        return np.where(np.isfinite(t2) & (t2 > 0), t2, np.nan)
