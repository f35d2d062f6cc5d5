"""Scans as dcm2niix converts them: a file for each echo, with its DICOM tags in a JSON sidecar."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from kneecart.errors import KneeCartError
from kneecart.io.images import ending_of, stem_of
from kneecart.io.json_files import read_json
from kneecart.io.timed_image import Acquisition

# dcm2niix appends _e2 for the second echo, and _ph, _real or _imaginary for what is no magnitude.
CONVERTED = re.compile(
    r"(?P<scan>.*?)(?:_e(?P<echo>\d+))?(?P<part>_ph|_real|_imaginary)?", re.DOTALL
)
SERIES_TAGS = ("SeriesNumber", "SeriesDescription", "SeriesInstanceUID", "PatientID")


class _Name(NamedTuple):
    """What a file's name says. In this order, a scan's first magnitude image sorts first."""

    scan: str
    is_part: bool
    """Whether it is another part than the magnitude."""
    echo: int

    @classmethod
    def of(cls, image: Path) -> "_Name":
        match = CONVERTED.fullmatch(stem_of(image))
        if match is None:
            return cls(stem_of(image), False, 1)
        return cls(match["scan"], bool(match["part"]), int(match["echo"] or 1))


def sidecar_of(image: Path) -> Path:
    """The JSON file in which converters keep an image's DICOM tags."""
    return image.with_name(f"{stem_of(image)}.json")


def read_sidecar(image: Path) -> Acquisition:
    """What a converter's JSON file says of an image. BIDS has its times in seconds."""
    tags = read_json(sidecar_of(image))

    def number(key: str, factor: float = 1) -> float | None:
        value: Any = tags.get(key)
        return round(value * factor, 6) if isinstance(value, (int, float)) else None

    names = (tags.get(key) for key in ("SeriesDescription", "ProtocolName", "SequenceName"))
    return Acquisition(
        number("EchoTime", 1000),
        number("RepetitionTime", 1000) or None,
        number("FlipAngle") or None,
        " ".join(str(name) for name in names if name),
        frozenset(re.findall("[A-Z]{2}", str(tags.get("ScanningSequence", "")))),
        series=str(tags.get("SeriesNumber", "")),
        echo_number=int(number("EchoNumber") or 0),
    )


def echo_files_in(folder: Path) -> list[Path]:
    """A folder's magnitude images, if their sidecars show them to be the echoes of one series."""
    files = [
        file
        for file in sorted(folder.iterdir() if folder.is_dir() else ())
        if ending_of(file) and sidecar_of(file).exists() and not _Name.of(file).is_part
    ]
    stated = {file: read_sidecar(file) for file in files}
    files = [file for file in files if stated[file].echo_time is not None]
    if len({stated[file].series for file in files}) != 1:
        raise KneeCartError(
            f"{folder} holds no DICOM image, and not just one converted series with its JSON "
            "files. Give the image files themselves, with `times`."
        )
    return sorted(files, key=lambda file: (stated[file].echo_number, stated[file].echo_time))


def later_echo_files(images: list[Path]) -> dict[Path, Path]:
    """The converted files that their JSON sidecars show to be a later echo or a phase image.

    Each comes with the file of its first echo's magnitude.
    """
    firsts: dict[str, Path] = {}
    later = {}
    for image in sorted(images, key=_Name.of):
        name = _Name.of(image)
        first = firsts.setdefault(name.scan, image)
        if name == _Name.of(first):
            continue
        a, b = read_json(sidecar_of(first)), read_json(sidecar_of(image))
        same_series = a.get("SeriesNumber") is not None and all(
            a.get(key) == b.get(key) for key in SERIES_TAGS
        )
        differs = any(a.get(k) and b.get(k) and a[k] != b[k] for k in ("EchoTime", "EchoNumber"))
        if same_series and (name.is_part or differs):
            later[image] = first
    return later


def with_second_echo(scan: Path) -> list[Path]:
    """A scan, and the converted file beside it that the sidecars show to be its second echo."""
    if ending_of(scan):
        second = scan.with_name(f"{_Name.of(scan).scan}_e2{ending_of(scan)}")
        if second.is_file() and second in later_echo_files([scan, second]):
            return [scan, second]
    return [scan]


def is_named_as_later_echo(image: Path) -> bool:
    """Whether a file's name marks it as a later echo or a phase, and the first lies beside it."""
    scan, is_part, echo = _Name.of(image)
    firsts = (image.with_name(f"{scan}{mark}{ending_of(image)}") for mark in ("_e1", ""))
    return (is_part or echo > 1) and any(first.exists() for first in firsts)
