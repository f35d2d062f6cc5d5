"""Recognise a DESS, and gather what its formula needs from the header and the settings."""

import re
from collections.abc import Sequence

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.timed_image import Acquisition
from kneecart.labels.findings import Finding, FindingKind
from kneecart.relaxometry.dess import Dess
from kneecart.relaxometry.settings import RelaxSettings
from kneecart.relaxometry.times import times_of

NAMED_DESS = re.compile(r"(?i)dess|mensa|de3d")
LONGEST_DESS_TR = 60.0  # ms
SHORTEST_SPOILER = 20.0  # µs; a smaller number is in ms


def is_dess(stated: Sequence[Acquisition], settings: RelaxSettings) -> bool:
    """Whether the images are a DESS's: by the settings, by their name, or by their timing.

    No other sequence has an echo time that is longer than its repetition time.
    """
    if settings.sequence != "auto":
        return settings.sequence == "dess"
    given = settings.spoiler_area, settings.spoiler_time, settings.repetition_time
    if NAMED_DESS.search(stated[0].description):
        return True
    if (repetition := stated[0].repetition_time) is None:
        return len(stated) == 2 and any(value is not None for value in given)
    last = max(acquisition.echo_time or 0 for acquisition in stated)
    return len(stated) == 2 and repetition < min(last, LONGEST_DESS_TR)


def check_is_no_dess(times: Array) -> None:
    """Refuse two rising times, of a sequence that no header states, that a DESS might have."""
    if len(times) == 2 and 0 < 3 * times[0] < times[1] and times.mean() < LONGEST_DESS_TR / 2:
        raise KneeCartError(
            f"Echoes at {times[0]:g} and {times[1]:g} ms may be those of a DESS, whose T2 has a "
            "formula of its own. Set sequence=dess with its flip_angle, or sequence=decay."
        )


def dess_of(
    stated: Sequence[Acquisition], given: Sequence[float] | None, settings: RelaxSettings
) -> tuple[Dess, Array, list[Finding]]:
    """The sequence behind two echoes, their times, and what had to be assumed.

    The settings outrank the header.
    Some scanners state the first echo's time for both, and others `2 TR - TE` for the second.
    """
    first = stated[0]
    repetition = settings.repetition_time or first.repetition_time
    if given is None and repetition and first.echo_time and first.echo_time == stated[1].echo_time:
        given = first.echo_time, 2 * repetition - first.echo_time
    times = times_of(stated, given)
    repetition, echo = repetition or float(times.mean()), float(times.min())
    if not 0 < echo < repetition < LONGEST_DESS_TR:
        raise KneeCartError(
            f"An echo time of {echo:g} ms and a repetition time of {repetition:g} ms are not those "
            "of a DESS. Check their unit, or set repetition_time."
        )
    if not (flip_angle := settings.flip_angle or first.flip_angle):
        raise KneeCartError("The DESS's flip angle is missing. Set flip_angle, in degrees.")
    area = first.spoiler_area if settings.spoiler_area is None else settings.spoiler_area
    duration = first.spoiler_time if settings.spoiler_time is None else settings.spoiler_time
    if duration and not SHORTEST_SPOILER <= duration < 1000 * repetition:
        raise KneeCartError(
            f"A spoiler of {duration:g} is in the wrong unit. Set spoiler_time in microseconds."
        )
    findings = []
    if area is None:
        message = (
            "Neither GE's tags nor the settings give the DESS's spoiler, so it was assumed to be "
            "too weak to matter (an area of 0). One of 3000 G/cm x us would make T2 1 to 2 % "
            "longer. Set spoiler_area and spoiler_time."
        )
        findings.append(Finding(FindingKind.SPOILER_ASSUMED, message))
    elif area and duration is None:
        message = "The spoiler's duration is not given, and was assumed to be 0. Set spoiler_time."
        findings.append(Finding(FindingKind.SPOILER_ASSUMED, message))
    return Dess(repetition, echo, flip_angle, area or 0.0, duration or 0.0), times, findings
