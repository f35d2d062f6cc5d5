"""What a study holds: the scans in a folder tree, or the rows of a CSV list."""

import hashlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.dicom_frames import Frame, read_frames
from kneecart.io.images import ending_of, stem_of
from kneecart.io.pairing import EXTRA_OUTPUT
from kneecart.io.tables import read_csv
from kneecart.workflows.batch.records import MARKER

HEADINGS = {
    "scan": "scan", "image": "scan", "path": "scan", "file": "scan", "labels": "labels",
    "segmentation": "labels", "subject": "subject", "visit": "visit", "side": "side",
    "series": "series",
}  # fmt: skip
SIDES = {"": "", "l": "left", "left": "left", "r": "right", "right": "right"}
TRIED_FILES = 12  # of a folder, before it counts as holding no DICOM images


@dataclass(frozen=True)
class Case:
    """One scan or label map of a study. Every field is text, and empty if it is not given."""

    name: str
    scan: str = ""
    labels: str = ""
    subject: str = ""
    visit: str = ""
    side: str = ""
    series: str = ""

    @property
    def title(self) -> str:
        """Its report's title. That leaves out the folders above it, as reports get passed on."""
        return f"{self.subject} {self.visit}".strip() or stem_of(Path(self.name))

    @property
    def folder(self) -> str:
        """Its folder's name, which any file system takes and no other case has."""
        plain = unicodedata.normalize("NFKD", stem_of(Path(self.name))).encode("ascii", "ignore")
        digest = hashlib.sha256(self.name.encode(errors="surrogateescape")).hexdigest()
        return f"{re.sub('[^A-Za-z0-9]+', '_', plain.decode()).strip('_')[:40]}_{digest[:10]}"


def list_cases(source: Path, *, label_maps: bool) -> list[Case]:
    """List the scans in a folder tree, or the rows of a CSV file.

    With `label_maps`, the files are label maps, which are only to be measured.
    """
    if not source.exists():
        raise KneeCartError(f"{source} does not exist.")
    source = source.resolve()
    if source.is_dir():
        found = list(_inputs_under(source, label_maps))
        cases = [
            Case(path.relative_to(source).as_posix().removeprefix(".") or source.name, str(path))
            for path in found
        ]
    else:
        cases = _read_list(source)
    if not cases:
        raise KneeCartError(f"{source} holds no {'label map' if label_maps else 'scan'}.")
    return [replace(c, scan="", labels=c.scan) if label_maps and not c.labels else c for c in cases]


def _inputs_under(folder: Path, label_maps: bool) -> Iterator[Path]:
    """The image files and DICOM folders in a tree, but for hidden ones and a batch's outputs."""
    seen: set[Path] = set()
    unreadable: list[OSError] = []
    for parent, names, files in os.walk(folder, onerror=unreadable.append, followlinks=True):
        here = Path(parent)
        if here.resolve() in seen or MARKER in files:
            names.clear()
            continue
        seen.add(here.resolve())
        names[:] = sorted(name for name in names if name[0] != "." and name != "lost+found")
        paths = [here / name for name in sorted(files) if name[0] != "."]
        for path in paths:
            wanted = label_maps or ending_of(path) != ".seg.nrrd"
            if ending_of(path) and wanted and not EXTRA_OUTPUT.search(stem_of(path)):
                yield path
        if label_maps:
            continue
        later = _later_echoes([here / name for name in names])
        if 0 < len(later) == len(names) - 1:
            names.clear()
            yield here
        elif _holds_dicom(here):
            yield here
        names[:] = [name for name in names if here / name not in later]
    yield from (Path(error.filename) for error in unreadable)  # the table will name them


def _first_frame(folder: Path) -> Frame | None:
    files = sorted(path for path in folder.iterdir() if path.is_file() and not ending_of(path))
    for file in files[:: len(files) // TRIED_FILES + 1]:
        if frames := read_frames([file]):
            return frames[0]
    return None


def _holds_dicom(folder: Path) -> bool:
    try:
        return _first_frame(folder) is not None
    except (KneeCartError, OSError):
        return True  # a damaged file, which the table will name


def _later_echoes(folders: list[Path]) -> list[Path]:
    """Where an acquisition's echoes have a folder each, all but the first."""
    acquisitions = defaultdict(list)
    for folder in folders:
        with suppress(KneeCartError, OSError):
            if frame := _first_frame(folder):
                acquisition = frame.reference, frame.description, frame.orientation
                acquisitions[acquisition].append((frame.echo, folder))
    return [
        folder
        for echoes in acquisitions.values()
        if len(dict(echoes)) == len(echoes)
        for _, folder in sorted(echoes)[1:]
    ]


def _read_list(file: Path) -> list[Case]:
    cases: dict[str, Case] = {}
    for line, row in read_csv(file, HEADINGS, ("scan", "labels")):
        where = f"Line {line} of {file}"
        given = {key: row.get(key, "").replace("\\", "/") for key in ("scan", "labels")}
        if not any(given.values()):
            raise KneeCartError(f"{where} names no scan and no labels.")
        side = SIDES.get(row.get("side", "").lower())
        if side is None:
            raise KneeCartError(
                f"{where} has the side '{row['side']}'. Write left, right, or nothing."
            )
        name = (given["labels"] or given["scan"]) + (
            f" ({row['series']})" if row.get("series") else ""
        )
        if name in cases:
            raise KneeCartError(f"{where} lists {name} a second time.")
        paths = {key: str(file.parent / text) for key, text in given.items() if text}
        cases[name] = Case(name, **row | paths | {"side": side})
    return list(cases.values())
