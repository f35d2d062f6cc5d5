"""The echo or spin-lock time of each image in a series."""

import re
from collections.abc import Sequence

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.timed_image import Acquisition

SPIN_LOCK_IN_NAME = re.compile(r"(?i)(?<![a-z])t?sl[ _=]*(\d+(?:\.\d+)?)")
LAST_TIME = 2.0, 1000.0  # ms; outside these, a series' last time is in another unit


def split_times(text: str) -> list[str]:
    """Times as typed, between commas, spaces or semicolons. With semicolons, `6,3` is 6.3."""
    return re.findall(r"[^,;\s]+", text.replace(",", ".") if ";" in text else text)


def times_of(stated: Sequence[Acquisition], given: Sequence[float] | None) -> Array:
    """Each image's time in ms: as the user gave it, or as the headers or the series' names do."""
    if given is not None:
        if len(given) != len(stated):
            raise KneeCartError(
                f"`times` has {len(given)} times, but the scan has {len(stated)} images."
            )
        return _checked(np.array(given, float), "The times")
    times = [acquisition.echo_time for acquisition in stated]
    in_names = [SPIN_LOCK_IN_NAME.search(acquisition.description) for acquisition in stated]
    spin_locks = [float(match[1]) for match in in_names if match]
    if len(set(times)) == 1 and len(set(spin_locks)) == len(stated):
        return _checked(np.array(spin_locks), "The spin-lock times in the series' names")
    if None in times or not any(times):
        raise KneeCartError(
            f"The echo or spin-lock times of the scan's {len(stated)} images are missing: its "
            "header does not state them all. Give them in ms as `times`."
        )
    return _checked(np.array(times), "The header's echo times")


def _checked(times: Array, whose: str) -> Array:
    listed = f"{whose} ({', '.join(f'{time:g}' for time in times)})"
    if not np.isfinite(times).all() or times.min() < 0:
        raise KneeCartError(f"{listed} must be numbers, and not negative.")
    if np.diff(np.sort(times)).min() <= 1e-4 * times.max():
        raise KneeCartError(
            f"{listed} are not all different: equal times show no decay. Give each image's own "
            "echo or spin-lock time as `times`."
        )
    if not LAST_TIME[0] <= times.max() < LAST_TIME[1]:
        unit = "seconds" if times.max() < LAST_TIME[0] else "microseconds"
        raise KneeCartError(
            f"{listed} are in the wrong unit: they seem to be {unit}. Give `times` in ms."
        )
    return times
