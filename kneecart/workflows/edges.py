"""`kneecart.edges`: the edges in any volume, as a label map."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kneecart.filters.edges import Edges, EdgeSettings, find_edges
from kneecart.io.images import check_output, write_volume
from kneecart.io.scan_files import ScanSource
from kneecart.io.segmentations import write_segments
from kneecart.progress import Progress, silent
from kneecart.settings import build_settings
from kneecart.workflows.detector_input import MaskSource, RoiSource, read_detector_input

SEGMENT = {"ID": "edges", "Name": "edges", "LabelValue": "1", "Color": "1 0.85 0.1"}


class DetectedEdges(Edges):
    """The result of `edges`: the edge voxels as `mask`, and the filtered volume as `response`."""

    def __repr__(self) -> str:
        return f"DetectedEdges: {self.count:,} voxels at threshold {self.settings.threshold:g}"

    def save(self, path: Path | str) -> None:
        """Write `mask` as a label map. A `.seg.nrrd` gets one segment, named `edges`."""
        write_segments(self.mask, Path(path), [SEGMENT])


def edges(
    scan: ScanSource,
    output: Path | str | None = None,
    *,
    response: Path | str | None = None,
    segment: str | int | None = None,
    mask: MaskSource | None = None,
    roi: RoiSource | None = None,
    series: str | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> DetectedEdges:
    """Find Marr-Hildreth edges: the places where the Laplacian of Gaussian changes its sign.

    Args:
        scan: Any scalar volume, as a path, a `SimpleITK.Image` or a `Volume`.
        output: Where to write the edges, as a label map.
        response: Where to write the Laplacian of Gaussian.
        segment: A segment's name or a label value in `mask`. Without a mask it is one in `scan`,
            and the binary shape of that segment is filtered.
        mask: A label map, outside which the scan counts as 0.
        roi: The box to look in: a Slicer ROI file, or the 4 x 4 transform from the cube of side 1
            about the origin to the box, in LPS mm.
        series: Which series to read, where a DICOM folder holds several.
        settings: Values for the fields of `EdgeSettings`.
        progress: Called with the share done and what is being done.

    """
    edge_settings = build_settings(EdgeSettings, settings)
    if output:
        check_output(Path(output), scan, mask)
    if response:
        check_output(Path(response), output, scan, mask)
    volume, inside, box = read_detector_input(scan, segment, mask, roi, series)
    result = DetectedEdges(**vars(find_edges(volume, edge_settings, inside, box, progress)))
    if output:
        result.save(output)
    if response:
        write_volume(result.response, Path(response))
    return result
