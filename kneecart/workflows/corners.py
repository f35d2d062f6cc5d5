"""`kneecart.corners`: the corners or blobs in any volume, as points."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kneecart.filters.corners import Corners, CornerSettings, find_corners
from kneecart.io.images import check_output
from kneecart.io.markups import write_points
from kneecart.io.overwriting import check_outputs, input_paths
from kneecart.io.scan_files import ScanSource
from kneecart.io.tables import write_csv
from kneecart.progress import Progress, silent
from kneecart.settings import build_settings
from kneecart.workflows.detector_input import MaskSource, RoiSource, read_detector_input

ENDINGS = (".mrk.json", ".csv")
COLUMNS = ("x_lps", "y_lps", "z_lps", "scale_mm", "strength")


@dataclass(frozen=True, repr=False)
class DetectedCorners(Corners):
    """The result of `corners`: `points` `(n, 3)` in LPS mm, with their `scales` and `strengths`."""

    inputs: tuple[Path, ...] = ()
    """The files that it was made from, which `save` never replaces."""

    def __repr__(self) -> str:
        return f"DetectedCorners: {self.describe()}"

    def save(self, path: Path | str, *, overwrite: bool = False) -> None:
        """Write the points as a Slicer point list (`.mrk.json`) or as a table (`.csv`)."""
        path = Path(path)
        check_output(path, endings=ENDINGS)
        check_outputs(path, inputs=self.inputs, overwrite=overwrite)
        if path.suffix == ".csv":
            rows = zip(*self.points.T.round(3), self.scales, self.strengths, strict=True)
            write_csv(path, COLUMNS, rows)
        else:
            write_points(self.points, {"scale": self.scales, "strength": self.strengths}, path)


def corners(
    scan: ScanSource,
    output: Path | str | None = None,
    *,
    segment: str | int | None = None,
    mask: MaskSource | None = None,
    roi: RoiSource | None = None,
    series: str | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> DetectedCorners:
    """Find Harris corners or Laplacian-of-Gaussian interest points, at several scales.

    `output` is a `.mrk.json` or `.csv` file to write them to, and `settings` are values for the
    fields of `CornerSettings`. The other arguments are those of `edges`.
    """
    corner_settings = build_settings(CornerSettings, settings)
    if output:
        check_output(Path(output), endings=ENDINGS)
    inputs = input_paths(scan, mask, roi)
    check_outputs(output, inputs=inputs, overwrite=overwrite)
    volume, inside, box = read_detector_input(scan, segment, mask, roi, series)
    found = find_corners(volume, corner_settings, inside, box, progress)
    result = DetectedCorners(**vars(found), inputs=inputs)
    if output:
        result.save(output, overwrite=overwrite)
    return result
