"""The verbs `edges` and `corners`, on files or volumes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kneecart.filters.corners import Corners, CornerSettings, find_corners
from kneecart.filters.edges import Edges, EdgeSettings, find_edges
from kneecart.image.volume import Array, Volume
from kneecart.io.label_files import read_segment
from kneecart.io.markups import read_roi
from kneecart.io.scan_files import ScanSource, read_scan
from kneecart.progress import Progress, silent
from kneecart.settings import build_settings


def edges(
    scan: ScanSource,
    *,
    settings: Mapping[str, Any] | None = None,
    progress: Progress = silent,
    **where: Any,
) -> Edges:
    """Find Marr-Hildreth edges in any volume. `where` is as for `inputs`."""
    chosen = build_settings(EdgeSettings, settings)
    volume, mask, roi = inputs(scan, **where)
    return find_edges(volume, chosen, mask, roi, progress)


def corners(
    scan: ScanSource,
    *,
    settings: Mapping[str, Any] | None = None,
    progress: Progress = silent,
    **where: Any,
) -> Corners:
    """Find Harris corners or LoG interest points in any volume. `where` is as for `inputs`."""
    chosen = build_settings(CornerSettings, settings)
    volume, mask, roi = inputs(scan, **where)
    return find_corners(volume, chosen, mask, roi, progress)


def inputs(
    scan: ScanSource,
    *,
    segment: str | int | None = None,
    mask: Volume | Path | str | None = None,
    roi: Array | Path | str | None = None,
    series: str | None = None,
) -> tuple[Volume, Volume | None, Array | None]:
    """Read what a detector works on.

    `segment` is a segment's name or a label value: of `mask`, outside which the scan counts as 0,
    or without a mask of `scan` itself, whose binary shape is then the input. `roi` is a Slicer ROI
    file, or the 4 x 4 transform from the cube of side 1 about the origin to the box.
    """
    box = read_roi(Path(roi)) if isinstance(roi, (str, Path)) else roi
    if mask is not None:
        return read_scan(scan, series).volume, read_segment(mask, segment), box
    if segment is None:
        return read_scan(scan, series).volume, None, box
    return (
        read_segment(scan if isinstance(scan, (str, Path)) else read_scan(scan).volume, segment),
        None,
        box,
    )
