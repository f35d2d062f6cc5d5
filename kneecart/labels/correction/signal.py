"""The scan around a point, and what cartilage looks like in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.image.resample import values_at
from kneecart.image.volume import Array, Volume
from kneecart.labels.correction.points import CARTILAGE

SAMPLES = 4000
LEAST_SPREAD = 0.08  # of the cartilage's signal


@dataclass(frozen=True)
class Signal:
    """A crop of the scan, with the typical signal of the cartilage that is labelled in it."""

    image: Volume
    level: float
    spread: float
    """A robust SD. It is infinite if no cartilage is labelled, and then everything is like it."""

    @classmethod
    def under(cls, labels: Volume, scan: Volume, plates: Sequence[int] = CARTILAGE) -> "Signal":
        """Read the part of a scan, on any grid, that a crop of the labels covers.

        The typical signal is that of the `plates`.
        """
        crop = scan.crop(scan.grid.box_around(labels.grid.corners))
        image = crop.with_array(np.nan_to_num(crop.array.astype(np.float32), posinf=0, neginf=0))
        points = labels.points_of(*plates)
        if not len(points):
            return cls(image, 0, np.inf)
        values = values_at(image, points[:: len(points) // SAMPLES + 1])
        level = float(np.median(values))
        spread = 1.48 * float(np.median(np.abs(values - level)))
        return cls(image, level, max(spread, LEAST_SPREAD * abs(level), 1e-30))

    def unlike_cartilage(self, values: Array) -> float:
        """The share, from 0 to 1, of some of the scan's values that is not like it."""
        return float(np.clip(np.abs(values - self.level) / self.spread - 1, 0, 1).mean())
