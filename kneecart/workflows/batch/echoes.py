"""Tell the echoes of one scan from two scans, where each echo has a DICOM folder of its own.

Two scans are two knees unless their headers show that they are one. A tag that is missing shows
nothing. The rule itself is that of `read_scan`, in `io/dicom_choice.py`.
"""

from contextlib import suppress
from functools import cache
from itertools import combinations
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.dicom_choice import are_echoes, may_be_echoes
from kneecart.io.dicom_frames import Frame, read_frames
from kneecart.io.images import ending_of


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
