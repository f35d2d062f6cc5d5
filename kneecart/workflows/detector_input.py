"""Read what `edges` and `corners` work on."""

from pathlib import Path
from typing import TypeAlias

import SimpleITK as sitk

from kneecart.image.volume import Array, Volume
from kneecart.io.markups import read_roi
from kneecart.io.scan import Scan
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.io.stored_labels import read_segment

MaskSource: TypeAlias = Volume | sitk.Image | Path | str
RoiSource = Array | Path | str


def read_detector_input(
    scan: ScanSource,
    segment: str | int | None,
    mask: MaskSource | None,
    roi: RoiSource | None,
    series: str | None,
) -> tuple[Volume, Volume | None, Array | None]:
    """The volume to filter, its mask, and the ROI's 4 x 4 transform. See `kneecart.edges`."""
    box = read_roi(Path(roi)) if isinstance(roi, (str, Path)) else roi
    if mask is not None:
        return read_scan(scan, series).volume, read_segment(mask, segment), box
    if segment is None:
        return read_scan(scan, series).volume, None, box
    return read_segment(scan.volume if isinstance(scan, Scan) else scan, segment), None, box
