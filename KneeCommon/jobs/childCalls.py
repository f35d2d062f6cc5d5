"""Functions that exist only to be called in a child process, which cannot import Slicer."""

from pathlib import Path

from kneecart.image.volume import Volume
from kneecart.io.scan import Scan
from kneecart.io.scan_files import read_scan
from kneecart.progress import Progress, silent
from kneecart.workflows.batch.entries import Entry
from kneecart.workflows.review.checkout import Checkout, check_out
from kneecart.workflows.run.map_files import saved_maps


def fetchCase(
    folder: Path, entry: Entry, copy: Path, reader: str | None, progress: Progress = silent
) -> tuple[Scan | None, dict[str, Volume], Checkout]:
    """Read a case's scan and maps, and only then check its segmentation out to `copy`."""
    progress(0, f"Reading {entry.name}")
    scan = read_scan(entry.scan, entry.series) if entry.scan else None
    maps = {name: read_scan(file).volume for name, file in saved_maps(entry.folder).items()}
    return scan, maps, check_out(folder, entry.name, copy, reader=reader)
