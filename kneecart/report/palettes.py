"""The colours of maps, the same in reports and in Slicer."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array


@dataclass(frozen=True)
class Palette:
    """Colours at even steps from `low` to `high`."""

    name: str
    low: float
    high: float
    colours: tuple[tuple[int, int, int], ...]
    labels: int
    """How many round numbers its legend shows."""
    unit: str = "mm"

    def __call__(self, values: Array) -> Array:
        """RGB from 0 to 255, in a new last axis. NaN gets the grey of `NO_VALUE`."""
        stops = np.linspace(self.low, self.high, len(self.colours))
        colours = np.stack(
            [np.interp(values, stops, channel) for channel in np.transpose(self.colours)], -1
        )
        return np.where(np.isnan(colours), NO_VALUE, colours)


DENUDED, NO_VALUE = (230, 30, 140), (205, 205, 205)
THICKNESS = Palette(
    "thickness",
    0,
    5,
    ((45, 20, 90), (45, 105, 160), (35, 165, 140), (130, 205, 80), (245, 230, 50), (255, 255, 215)),
    6,
)
HEIGHT = Palette("height", 0, 10, THICKNESS.colours, 6)
RELAXATION = Palette(
    "relaxation time",
    0,
    80,
    ((20, 15, 70), (40, 80, 190), (30, 175, 200), (120, 210, 90), (250, 215, 50), (240, 110, 30),
     (160, 15, 25)),
    5,
    "ms",
)  # fmt: skip
CHANGE = Palette(
    "change",
    -1.5,
    1.5,
    ((150, 25, 20), (235, 140, 100), (240, 240, 240), (110, 165, 210), (25, 70, 140)),
    7,
)
ERROR = Palette("error", -0.5, 0.5, CHANGE.colours[::-1], 5)
FALSE_POSITIVE = Palette("false positives", 0, 1, ERROR.colours[2:], 6)
FALSE_NEGATIVE = Palette("false negatives", 0, 1, CHANGE.colours[2:], 6)
SIGNAL = Palette("signal", 0.2, 1.2, THICKNESS.colours, 6, "")
