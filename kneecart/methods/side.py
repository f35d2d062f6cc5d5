"""Decide whether a knee is a left or a right one."""

from typing import Literal

from kneecart.errors import KneeCartError
from kneecart.scan import Finding
from kneecart.structures import Side

SideSource = Literal["given", "anatomy", "header"]
SURE = 1.0
"""The log-odds from which the anatomy decides."""


def decide_side(
    given: Side | None, leftness: float, header: Side | None
) -> tuple[Side, SideSource, list[Finding]]:
    """The given side, else the anatomy's where that is sure, else the header's."""
    anatomy: Side | None = "left" if leftness >= SURE else "right" if leftness <= -SURE else None
    votes: list[tuple[Side | None, SideSource]] = [(given, "given"), (anatomy, "anatomy"), (header, "header")]
    known = [(side, source) for side, source in votes if side]
    if not known:
        raise KneeCartError(
            "Neither the anatomy nor the header tells whether this is a left or a right knee. "
            "State the side (--side left or --side right)."
        )
    side, source = known[0]
    witnesses = {"anatomy": "The anatomy shows", "header": "The DICOM header says"}
    findings = [
        Finding(
            f"side-{witness}-disagrees",
            f"{witnesses[witness]} a {other} knee, but it was segmented as a {side} one. "
            "If that is wrong, the medial and lateral tibial cartilage are swapped.",
        )
        for other, witness in known[1:]
        if other != side
    ]
    return side, source, findings
