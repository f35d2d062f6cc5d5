"""A scan with what its file says about it."""

import re
from dataclasses import dataclass

from kneecart.structures import Side
from kneecart.volume import Volume


@dataclass(frozen=True)
class Finding:
    """Something that the user should know about a result. `code` is for programs."""

    code: str
    message: str


@dataclass(frozen=True)
class Scan:
    """An image as it was stored."""

    volume: Volume
    header_side: Side | None = None
    findings: tuple[Finding, ...] = ()


def side_in_header(laterality: str | None, description: str) -> Side | None:
    """The side from a laterality attribute, or else from a name such as SAG_3D_DESS_RIGHT."""
    words = set(re.findall("[A-Z]+", description.upper()))
    if laterality not in ("L", "R"):
        laterality = "".join(word[0] for word in words & {"LEFT", "RIGHT"})
    return "left" if laterality == "L" else "right" if laterality == "R" else None
