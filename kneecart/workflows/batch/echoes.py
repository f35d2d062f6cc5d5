"""Tell the echoes of one scan from two scans, where each echo has a folder or a file of its own.

Two scans are two knees unless their headers show that they are one. A tag that is missing shows
nothing.
"""

import re
from contextlib import suppress
from functools import cache
from itertools import combinations
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.dicom_choice import are_echoes, may_be_echoes
from kneecart.io.dicom_frames import Frame, read_frames
from kneecart.io.images import ending_of, sidecar_of, stem_of
from kneecart.io.json_files import read_json

# dcm2niix appends _e2 for the second echo, and _ph, _real or _imaginary for what is no magnitude.
CONVERTED = re.compile(
    r"(?P<scan>.*?)(?:_e(?P<echo>\d+))?(?P<part>_ph|_real|_imaginary)?", re.DOTALL
)
SERIES_TAGS = ("SeriesNumber", "SeriesDescription", "SeriesInstanceUID", "PatientID")


def holds_dicom(folder: Path) -> bool:
    """Whether a folder itself holds DICOM images, or a damaged file that its row will name."""
    try:
        return _first_frame(folder) is not None
    except (KneeCartError, OSError):
        return True


def later_echo_folders(folders: list[Path]) -> dict[Path, Path]:
    """The folders that hold only a later echo of another one, each with the first echo's folder.

    Nobody has given these folders as one scan, so they must also have a UID in common.
    """
    acquisitions: dict[tuple[str, str], list[tuple[Frame, Path]]] = {}
    for folder in folders:
        with suppress(KneeCartError, OSError):
            if (frame := _first_frame(folder)) and (frame.reference or frame.series):
                key = frame.reference or frame.series, frame.description
                acquisitions.setdefault(key, []).append((frame, folder))
    # One slice rules out nearly every pair, so that few folders have to be read in full.
    frames_in = cache(lambda folder: read_frames(_files_in(folder)))
    later: dict[Path, Path] = {}
    for group in acquisitions.values():
        group.sort(key=lambda entry: entry[0].echo)
        for (a, first), (b, second) in combinations(group, 2):
            if first not in later and second not in later:
                with suppress(KneeCartError, OSError):
                    if may_be_echoes(a, b) and _are_one_scan(frames_in(first), frames_in(second)):
                        later[second] = first
        frames_in.cache_clear()
    return later


def later_echo_files(images: list[Path]) -> dict[Path, Path]:
    """The converted files that their JSON sidecars show to be a later echo or a phase image.

    Each comes with the file of its first echo's magnitude.
    """
    firsts: dict[str, Path] = {}
    later = {}
    for image in sorted(images, key=lambda image: _converted_name(image)[1:]):
        scan, is_part, echo = _converted_name(image)
        first = firsts.setdefault(scan, image)
        if (is_part, echo) == _converted_name(first)[1:]:
            continue
        a, b = read_json(sidecar_of(first)), read_json(sidecar_of(image))
        same_series = a.get("SeriesNumber") is not None and all(
            a.get(key) == b.get(key) for key in SERIES_TAGS
        )
        differs = any(a.get(k) and b.get(k) and a[k] != b[k] for k in ("EchoTime", "EchoNumber"))
        if same_series and (is_part or differs):
            later[image] = first
    return later


def with_second_echo(scan: Path) -> list[Path]:
    """A scan, and the converted file beside it that the sidecars show to be its second echo."""
    if ending_of(scan):
        second = scan.with_name(f"{_converted_name(scan)[0]}_e2{ending_of(scan)}")
        if second.is_file() and second in later_echo_files([scan, second]):
            return [scan, second]
    return [scan]


def is_named_as_later_echo(image: Path) -> bool:
    """Whether a file's name marks it as a later echo or a phase, and the first lies beside it."""
    scan, is_part, echo = _converted_name(image)
    firsts = (image.with_name(f"{scan}{mark}{ending_of(image)}") for mark in ("_e1", ""))
    return (is_part or echo > 1) and any(first.exists() for first in firsts)


def _converted_name(image: Path) -> tuple[str, bool, int]:
    """The scan's name, whether the file is another part than the magnitude, and its echo."""
    match = CONVERTED.fullmatch(stem_of(image))
    if match is None:
        return stem_of(image), False, 1
    return match["scan"], bool(match["part"]), int(match["echo"] or 1)


def _files_in(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir())
    return [
        path for path in paths if path.name[0] != "." and path.is_file() and not ending_of(path)
    ]


def _first_frame(folder: Path) -> Frame | None:
    return next((frame for file in _files_in(folder) for frame in read_frames([file])), None)


def _are_one_scan(first: list[Frame], second: list[Frame]) -> bool:
    """Whether each folder holds one echo of one series, and `read_scan` would join the two."""
    counts = (len({(frame.series, frame.echo) for frame in stack}) for stack in (first, second))
    return all(count == 1 for count in counts) and are_echoes(first, second)
