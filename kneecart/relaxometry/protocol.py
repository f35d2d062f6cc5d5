"""What a series of images is, and so how it is mapped: T2 or T1rho, a decay or a DESS."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.timed_image import Acquisition
from kneecart.labels.findings import Finding, FindingKind
from kneecart.relaxometry.dess import Dess
from kneecart.relaxometry.dess_protocol import check_is_no_dess, dess_of, is_dess
from kneecart.relaxometry.settings import Kind, RelaxSettings
from kneecart.relaxometry.times import times_of

NAMED_T1RHO = re.compile(r"(?i)t1[ _-]?(r(ho)?(?![a-z])|\u03c1)|spin[ _-]?lock|(?<![a-z])tsl")
TWO_TIMES = Finding(
    FindingKind.SEQUENCE_DOUBTFUL, "Two times cannot show whether the signal decays as it should."
)
GRADIENT_ECHO = Finding(
    FindingKind.SEQUENCE_DOUBTFUL,
    "The series is a gradient echo. Unless it is T2-prepared, the map is of T2*.",
)


@dataclass(frozen=True)
class Plan:
    """How a series is to be mapped."""

    kind: Kind
    order: Array
    """The indices of the images that are used, by rising time."""
    times: Array
    """Their times in ms."""
    dess: Dess | None
    findings: list[Finding]


def plan_mapping(
    stated: Sequence[Acquisition],
    kind: Kind | None,
    given: Sequence[float] | None,
    settings: RelaxSettings,
) -> Plan:
    """Decide from the headers and the user's `kind`, times and settings, or refuse the series."""
    kind, findings = _kind_of(stated, kind)
    dess = is_dess(stated, settings)
    if len(stated) == 1:
        raise KneeCartError(
            "This DESS has one image a slice: its echoes are combined, as in the OAI's scans, or "
            "only one was given. T2 needs both echoes, each as an image of its own."
            if dess
            else "The scan has only one image a slice, and a map needs several echo or spin-lock "
            "times. Give them all. A DESS whose echoes are combined gives no T2."
        )
    if dess and (kind != "t2" or len(stated) != 2):
        raise KneeCartError(
            f"A DESS gives T2, from two echoes; not {kind} from {len(stated)} images. If the "
            "series is no DESS, set sequence=decay."
        )
    if dess:
        sequence, times, assumed = dess_of(stated, given, settings)
        return Plan(kind, np.argsort(times), np.sort(times), sequence, findings + assumed)
    return _plan_decay(stated, kind, times_of(stated, given), settings, findings)


def _plan_decay(
    stated: Sequence[Acquisition], kind: Kind, times: Array, settings: RelaxSettings,
    findings: list[Finding],
) -> Plan:  # fmt: skip
    order, times = np.argsort(times), np.sort(times)
    if kind == "t2" and settings.sequence == "auto" and not stated[0].repetition_time:
        check_is_no_dess(times)
    in_train = kind == "t2" and _is_spin_echo_train(stated, times)
    if settings.first_echo == "drop" or (settings.first_echo == "auto" and in_train):
        if len(times) == 2:
            raise KneeCartError("Without its first echo the scan has only one. Keep that echo.")
        why = "as asked"
        if settings.first_echo == "auto":
            why = "since in a multi-echo spin echo it lacks the later ones' stimulated echoes"
        message = f"The first echo ({times[0]:g} ms) was left out, {why}."
        findings.append(Finding(FindingKind.FIRST_ECHO_DROPPED, message))
        order, times = order[1:], times[1:]
    if len(times) == 2:
        findings.append(TWO_TIMES)
    if kind == "t2" and "GR" in stated[0].scanning_sequence:
        findings.append(GRADIENT_ECHO)
    return Plan(kind, order, times, None, findings)


def _kind_of(stated: Sequence[Acquisition], kind: Kind | None) -> tuple[Kind, list[Finding]]:
    """The kind that the user gave, or else T1rho for a series that is named so, or else T2."""
    named = any(NAMED_T1RHO.search(acquisition.description) for acquisition in stated)
    if kind == "t2" and named:
        message = "The map is called T2, as asked, but the series' name speaks of T1rho."
        return kind, [Finding(FindingKind.SEQUENCE_DOUBTFUL, message)]
    return kind or ("t1rho" if named else "t2"), []


def _is_spin_echo_train(stated: Sequence[Acquisition], times: Array) -> bool:
    """Whether three or more images at rising `times` are the echoes of a multi-echo spin echo.

    A header says so. Where none names the sequence, such a train shows by its even steps.
    """
    codes = stated[0].scanning_sequence
    if len(times) < 3 or "GR" in codes or times[0] == 0:
        return False
    if "SE" in codes:  # unless each time was a scan of its own
        return len({a.series for a in stated}) == 1 or len({a.echo_number for a in stated}) > 1
    return len(times) > 3 and bool(np.allclose(np.diff(times), times[1] - times[0], rtol=0.05))
