"""The files that `segment` writes, so that it can refuse them before it does any work."""

import glob
from pathlib import Path
from typing import Any

from kneecart.errors import UsageError
from kneecart.io.images import WRITE_ENDINGS, check_format_holds, check_output, ending_of, stem_of
from kneecart.io.scan import Scan
from kneecart.io.segmentations import doubt_file

DICOM_ENDING = ".dcm"
EXTRA_NAMES = {
    "probabilities": "probability_{key}{image_ending}",
    "before_alignment": "before_alignment{ending}",
    "lost_tissue": "lost_tissue{ending}",
    "surfaces": "surface_{key}.vtp",
    "keep_graph": "graph.kcmodel",
}
"""What follows the labels' name in each extra's file, by the setting that asks for it."""


def label_files(path: Path) -> list[Path]:
    """The labels' file, and that of their doubts if the format has no room for them."""
    check_output(path, endings=(*WRITE_ENDINGS, DICOM_ENDING))
    return [path] if path.name.endswith((".seg.nrrd", DICOM_ENDING)) else [path, doubt_file(path)]


def extra_file(labels: Path, setting: str, key: str = "") -> Path:
    """Where one of the extras goes, such as `knee_probability_FC.nrrd` beside `knee.seg.nrrd`."""
    labels = labels.with_suffix(".nrrd") if labels.suffix == DICOM_ENDING else labels
    ending = ending_of(labels)
    name = EXTRA_NAMES[setting].format(
        key=key, ending=ending, image_ending=ending.removeprefix(".seg")
    )
    return labels.with_name(f"{stem_of(labels)}_{name}")


def extra_files_at_stake(labels: Path, settings: dict[str, Any]) -> list[Path]:
    """The existing files that the extras which `settings` ask for may replace."""
    literal = Path(glob.escape(str(labels)))
    patterns = (extra_file(literal, name, "*") for name in EXTRA_NAMES if settings.get(name))
    return [Path(file) for pattern in patterns for file in glob.glob(str(pattern))]  # noqa: PTH207


def check_output_suits_scan(output: Path, scan: Scan) -> None:
    """The format must hold the scan's grid, and a DICOM SEG needs a DICOM scan."""
    check_format_holds(scan.volume.grid, output)
    if output.suffix == DICOM_ENDING and not scan.sources:
        raise UsageError("A DICOM SEG refers to DICOM images, and the scan is none.")
