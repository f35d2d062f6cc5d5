"""A scan with what its file says about it."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kneecart.image.orientation import Side
from kneecart.image.volume import Volume
from kneecart.labels.findings import Finding


@dataclass(frozen=True)
class Scan:
    """An image as it was stored."""

    volume: Volume
    header_side: Side | None = None
    findings: tuple[Finding, ...] = ()
    sources: tuple[Path, ...] = ()
    """The DICOM files that its slices came from, in their order."""


def fingerprint(scan: Volume) -> int:
    """Tells one scan, in one place, from others."""
    values = np.nan_to_num(scan.array[::3, ::3, ::3].astype(np.float32))
    return zlib.crc32(values.tobytes(), zlib.crc32((np.round(scan.affine, 2) + 0.0).tobytes()))


def side_in_header(laterality: str | None, description: str) -> Side | None:
    """The side from a laterality attribute, or else from a name such as SAG_3D_DESS_RIGHT."""
    words = set(re.findall("[A-Z]+", description.upper()))
    if laterality not in ("L", "R"):
        laterality = "".join(word[0] for word in words & {"LEFT", "RIGHT"})
    return "left" if laterality == "L" else "right" if laterality == "R" else None
