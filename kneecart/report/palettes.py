"""The colours of maps, the same in reports and in Slicer."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array


@dataclass(frozen=True)
class Palette:
    """Colours at even steps from `low` to `high` mm."""

    name: str
    low: float
    high: float
    colours: tuple[tuple[int, int, int], ...]
    labels: int
    """How many round numbers its legend shows."""

    def __call__(self, values: Array) -> Array:
        """RGB from 0 to 255, in a new last axis."""
        stops = np.linspace(self.low, self.high, len(self.colours))
        return np.stack(
            [np.interp(values, stops, channel) for channel in np.transpose(self.colours)], -1
        )


DENUDED = (230, 30, 140)
THICKNESS = Palette(
    "thickness",
    0,
    5,
    ((45, 20, 90), (45, 105, 160), (35, 165, 140), (130, 205, 80), (245, 230, 50), (255, 255, 215)),
    6,
)
HEIGHT = Palette("height", 0, 10, THICKNESS.colours, 6)
CHANGE = Palette(
    "change",
    -1.5,
    1.5,
    ((150, 25, 20), (235, 140, 100), (240, 240, 240), (110, 165, 210), (25, 70, 140)),
    7,
)
ERROR = Palette("error", -0.5, 0.5, CHANGE.colours[::-1], 5)
