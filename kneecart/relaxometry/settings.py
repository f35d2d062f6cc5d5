"""Settings of `relax`."""

from dataclasses import dataclass
from typing import Literal

from kneecart.settings import setting

Kind = Literal["t2", "t1rho"]
MAP_NAMES = {"t2": "T2", "t1rho": "T1rho"}


@dataclass(frozen=True)
class RelaxSettings:
    """How a map of T2 or T1rho is made. A number that is `None` comes from the scan."""

    sequence: Literal["auto", "decay", "dess"] = setting(
        "auto", "Whether the images are points of one decay, or the two echoes of a DESS."
    )
    first_echo: Literal["auto", "keep", "drop"] = setting(
        "auto", "Whether the first time is fitted. auto drops that of a multi-echo spin echo."
    )
    align: bool = setting(True, "Align the times to each other before the fit.")
    noise: float | None = setting(
        None, "The noise's SD, in the scan's units. With 0, a plain exponential is fitted.", 0
    )
    lowest_r2: float = setting(0.7, "A fit with a lower R2 is poor.", 0, 1)
    longest_time: float = setting(150.0, "A longer time in ms is no cartilage's.", 10, 5000)
    spoiler_area: float | None = setting(
        None, "DESS: the spoiler gradient's area in G/cm x us.", 0, 50_000
    )
    spoiler_time: float | None = setting(None, "DESS: the spoiler's duration in us.", 0, 20_000)
    repetition_time: float | None = setting(None, "DESS: TR in ms.", 5, 100)
    flip_angle: float | None = setting(None, "DESS: the flip angle in degrees.", 1, 90)
