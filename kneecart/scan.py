"""A scan with what its file says about it."""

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
