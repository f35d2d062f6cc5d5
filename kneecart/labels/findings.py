"""Findings: what a user should know about a scan or a result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from kneecart.labels.structures import LABEL_OF, STRUCTURES


class Severity(StrEnum):
    """How much a finding matters."""

    NOTE = "note"
    """It casts no doubt on the values."""
    WARNING = "warning"
    """The values are given, and should be checked."""
    WITHHELD = "withheld"
    """It is the reason why some values are left empty."""


class FindingKind(StrEnum):
    """Everything that can be found. The value begins the finding's code."""

    # Of the scan
    FIRST_ECHO = "first-echo"
    IMAGE_CHOSEN = "image-chosen"
    SPACING_CHOSEN = "spacing-chosen"
    SLICES_MISSING = "slices-missing"
    TRANSFORMS_DISAGREE = "transforms-disagree"
    NO_ORIENTATION = "no-orientation"
    NOT_NUMBERS = "not-numbers"
    NOT_FAT_SUPPRESSED = "not-fat-suppressed"
    THICK_SLICES = "thick-slices"
    SIDE_ANATOMY_DISAGREES = "side-anatomy-disagrees"
    SIDE_HEADER_DISAGREES = "side-header-disagrees"
    # Of a segmentation
    MISSING = "missing"
    SMALL = "small"
    LARGE = "large"
    CUT_OFF = "cut-off"
    CONTACT = "contact"
    NARROW = "narrow"
    SIGNAL = "signal"
    SHAPE = "shape"
    SUSPECTED_HOLE = "suspected-hole"
    DIVERGED = "diverged"
    POINTS_MISSED = "points-missed"
    IMPLAUSIBLE = "implausible"
    # Of a measurement
    WITHHELD = "withheld"
    REJECTED = "rejected"
    NO_BONE = "no"
    NO_CARTILAGE = "no-cartilage"
    NO_BODY = "no-body"
    NO_FIT = "no-fit"
    UNNAMED = "unnamed"
    OFF_BONE = "off-bone"
    GAP = "gap"
    BONES_FROM_AUTO = "bones-from-auto"
    NO_BONES_FOUND = "no-bones-found"
    # Of a map, such as one of T2
    SEQUENCE_DOUBTFUL = "sequence-doubtful"
    SPOILER_ASSUMED = "spoiler-assumed"
    FIRST_ECHO_DROPPED = "first-echo-dropped"
    TIMES_ALIGNED = "times-aligned"
    MAP_MOVED = "map-moved"
    MAP_UNMATCHED = "map-unmatched"
    MAP_PARTIAL = "map-partial"
    MAP_MIXED = "map-mixed"
    MAP_INVALID = "map-invalid"
    NO_MAP = "no-map"
    # Of a label map
    PASSED_OVER = "passed-over"
    DOUBT_LOST = "doubt-lost"
    PLACED = "placed"
    # Of two visits, and of a batch's case
    UNLIKE = "unlike"
    SCANS_UNLIKE = "scans-unlike"
    PROTOCOLS_DIFFER = "protocols-differ"
    UNVERIFIED = "unverified"
    CORRECTED = "corrected"
    SCAN_CHANGED = "scan-changed"


OUTLAST_A_CORRECTION = frozenset({
    FindingKind.FIRST_ECHO, FindingKind.NOT_NUMBERS, FindingKind.NOT_FAT_SUPPRESSED,
    FindingKind.SIDE_ANATOMY_DISAGREES, FindingKind.SIDE_HEADER_DISAGREES,
    FindingKind.IMAGE_CHOSEN, FindingKind.SPACING_CHOSEN, FindingKind.SLICES_MISSING,
    FindingKind.TRANSFORMS_DISAGREE, FindingKind.NO_ORIENTATION,
})  # fmt: skip
"""They are about the scan, so editing its segmentation does not settle them."""
NOTES = frozenset({
    FindingKind.FIRST_ECHO, FindingKind.BONES_FROM_AUTO, FindingKind.PLACED, FindingKind.CORRECTED,
    FindingKind.IMAGE_CHOSEN, FindingKind.SPACING_CHOSEN, FindingKind.SPOILER_ASSUMED,
    FindingKind.FIRST_ECHO_DROPPED, FindingKind.TIMES_ALIGNED, FindingKind.MAP_MOVED,
})  # fmt: skip


@dataclass(frozen=True)
class Finding:
    """Something that the user should know. The message is for people, and the rest for programs."""

    kind: FindingKind
    message: str
    structure: int | None = None
    """The label of the structure that it is about, if it is about one."""
    regions: tuple[str, ...] = ()
    withholds: bool = False
    """Whether values are left empty because of it."""

    @property
    def code(self) -> str:
        """The kind and the structure in one word, such as `cut-off-MTC`."""
        return (
            f"{self.kind}-{STRUCTURES[self.structure].key}" if self.structure else self.kind.value
        )

    @property
    def severity(self) -> Severity:
        """How much it matters."""
        if self.withholds:
            return Severity.WITHHELD
        return Severity.NOTE if self.kind in NOTES else Severity.WARNING

    def to_json(self) -> dict[str, Any]:
        """As it stands in the JSON files."""
        return {
            "code": self.code,
            "message": self.message,
            "kind": self.kind.value,
            "severity": self.severity.value,
            "structure": STRUCTURES[self.structure].key if self.structure else None,
            "regions": list(self.regions),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Finding":
        """The inverse of `to_json`. Release 0.1.0 stored only the code and the message."""
        kind, _, key = stored["code"].rpartition("-")
        if key not in LABEL_OF:
            kind = stored["code"]
        partial = kind == "partial"  # 0.1.0's code for a cut-off plate that is not measured
        return cls(
            FindingKind.CUT_OFF if partial else FindingKind(kind),
            stored["message"],
            LABEL_OF.get(key),
            tuple(stored.get("regions", ())),
            partial or stored.get("severity") == Severity.WITHHELD,
        )


def merge_findings(*groups: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings of one knee from several steps, in their order, with each fault told once.

    `segment` warns of a cut-off plate or a suspected hole, and `measure` then withholds values for
    the same fault. Of such a pair only the second is kept, which also says what became of it.
    """
    findings = dict.fromkeys(finding for group in groups for finding in group)
    withholding = {finding.code for finding in findings if finding.withholds}
    return tuple(f for f in findings if f.withholds or f.code not in withholding)


def describe_findings(findings: Iterable[Finding]) -> str:
    """Their codes in one line, for a result's short form."""
    return f"Findings: {', '.join(dict.fromkeys(f.code for f in findings)) or 'none'}"


def by_visit(baseline: Iterable[Finding], followup: Iterable[Finding]) -> list[Finding]:
    """Two visits' findings, each saying whose it is."""
    return [
        replace(finding, message=f"{visit}: {finding.message}")
        for visit, findings in (("Baseline", baseline), ("Follow-up", followup))
        for finding in findings
    ]
