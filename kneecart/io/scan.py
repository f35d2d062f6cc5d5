"""A scan with what its file says about it."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kneecart.image.orientation import Side
from kneecart.image.volume import Grid, Volume
from kneecart.labels.findings import Finding


@dataclass(frozen=True)
class Scan:
    """A scan's voxels as they were stored, with the side that its header states, if any."""

    volume: Volume
    header_side: Side | None = None
    findings: tuple[Finding, ...] = ()
    sources: tuple[Path, ...] = ()
    """The DICOM files that its slices came from, in their order."""
    timing: tuple[float, float, float] = (0, 0, 0)
    """Echo time and repetition time in ms, and flip angle; 0 where no DICOM header states one."""

    def __repr__(self) -> str:
        side = f", a {self.header_side} knee by its header" if self.header_side else ""
        return f"Scan of {describe_grid(self.volume.grid)}{side}"


def describe_grid(grid: Grid) -> str:
    """Such as `384 x 384 x 160 voxels of 0.365 x 0.365 x 0.7 mm from (-70.0, 12.5, 60.0)`."""
    size = " x ".join(map(str, grid.shape[::-1]))
    spacing = " x ".join(f"{step:.3g}" for step in grid.spacing[::-1])
    origin = ", ".join(f"{coordinate:.1f}" for coordinate in grid.affine[:3, 3])
    return f"{size} voxels of {spacing} mm from ({origin})"


def fingerprint(scan: Volume) -> int:
    """A checksum of a scan's values and position, to tell whether a kept state is for this scan."""
    values = np.nan_to_num(scan.array[::3, ::3, ::3].astype(np.float32))
    return zlib.crc32(values.tobytes(), zlib.crc32((np.round(scan.affine, 2) + 0.0).tobytes()))


def side_in_header(laterality: str | None, description: str) -> Side | None:
    """The side from a laterality attribute, or else from a name such as SAG_3D_DESS_RIGHT."""
    words = set(re.findall("[A-Z]+", description.upper()))
    if laterality not in ("L", "R"):
        laterality = "".join(word[0] for word in words & {"LEFT", "RIGHT"})
    return "left" if laterality == "L" else "right" if laterality == "R" else None
