"""`kneecart.edges`: the edges in any volume, as a label map."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kneecart.filters.edges import Edges, EdgeSettings, EdgeVoxels, find_edges
from kneecart.image.volume import Volume
from kneecart.io.images import check_output, write_volume
from kneecart.io.overwriting import check_outputs, input_paths
from kneecart.io.scan_files import ScanSource
from kneecart.io.segmentations import write_segments
from kneecart.progress import Progress, silent
from kneecart.settings import build_settings
from kneecart.workflows.detector_input import MaskSource, RoiSource, read_detector_input

SEGMENT = {"ID": "edges", "Name": "edges", "LabelValue": "1", "Color": "1 0.85 0.1"}


@dataclass(frozen=True, repr=False)
class DetectedEdges(Edges):
    """The result of `edges`: the edge voxels as `mask`, and the filtered volume as `response`."""

    inputs: tuple[Path, ...] = ()
    """The files that it was made from, which `save` never replaces."""

    def __repr__(self) -> str:
        return f"DetectedEdges: {self.count:,} voxels at threshold {self.settings.threshold:g}"

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write `mask` as a label map. A `.seg.nrrd` gets one segment, named `edges`."""
        check_outputs(path, inputs=self.inputs, overwrite=overwrite)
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
    overwrite: bool = False,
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
        overwrite: Whether to replace outputs that were edited, or are not ours.
        progress: Called with the share done and what is being done.

    """
    edge_settings = build_settings(EdgeSettings, settings)
    for path in filter(None, (output, response)):
        check_output(Path(path))
    inputs = input_paths(scan, mask, roi)
    check_outputs(output, response, inputs=inputs, overwrite=overwrite)
    volume, inside, box = read_detector_input(scan, segment, mask, roi, series)
    found = find_edges(volume, edge_settings, inside, box, progress)
    result = DetectedEdges(**vars(found), inputs=inputs)
    if output:
        result.save(output, overwrite=overwrite)
    if response:
        check_outputs(response, overwrite=overwrite)
        write_volume(result.response, Path(response))
    return result


def edges_to_send(*, with_response: bool, **arguments: Any) -> tuple[EdgeVoxels, Volume | None]:
    """Call `edges` for another process, to which its whole result would take seconds to cross."""
    found = edges(**arguments)
    voxels = EdgeVoxels(found.grid, found.voxels, found.strengths, found.settings)
    return voxels, found.response if with_response else None
