"""Refuse the files that `segment` could not write, before it does any work."""

from collections.abc import Iterable
from pathlib import Path

from kneecart.errors import UsageError
from kneecart.io.atomic import check_not_an_input
from kneecart.io.images import WRITE_ENDINGS, check_format_holds, check_output
from kneecart.io.scan import Scan
from kneecart.io.scan_files import ScanSource

DICOM_ENDING = ".dcm"


def check_outputs(
    output: Path | str | None, picture: Path | str | None, inputs: Iterable[object]
) -> None:
    """Each must have a known ending, and the labels must not replace one of the `inputs`."""
    if output:
        check_output(Path(output), *inputs, endings=(*WRITE_ENDINGS, DICOM_ENDING))
    if picture:
        check_output(Path(picture), endings=(".png",))


def check_output_suits_scan(output: Path | str | None, given: ScanSource, scan: Scan) -> None:
    """The format must hold the scan's grid.

    A DICOM SEG needs a DICOM scan, and must not replace any file in that scan's folder.
    """
    if output:
        check_format_holds(scan.volume.grid, Path(output))
    if not output or Path(output).suffix != DICOM_ENDING:
        return
    files = Path(given).rglob("*") if isinstance(given, (str, Path)) else scan.sources
    check_not_an_input(Path(output), *files)
    if not scan.sources:
        raise UsageError("A DICOM SEG refers to DICOM images, and the scan is none.")
