"""The images of all echo or spin-lock times in DICOM folders.

Scanners store the times as the echoes of one series, or as a series for each.
"""

import math
import re
import struct
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.dicom import files_under, stack_frames
from kneecart.io.dicom_choice import (
    choose_acquisition,
    choose_kind,
    list_acquisitions,
    named_acquisitions,
    split_echoes,
    volume_acquisitions,
)
from kneecart.io.dicom_files import read_dataset
from kneecart.io.dicom_frames import Frame, group_by, read_frames
from kneecart.io.dicom_gaps import check_copy_is_whole
from kneecart.io.images import check_voxel_count
from kneecart.io.timed_image import Acquisition, TimedImage
from kneecart.labels.findings import Finding, FindingKind

GE_SPOILER_AREA, GE_SPOILER_TIME = 0x001910B6, 0x001910B7
PHILIPS_SCALE_SLOPE = 0x2005100E
ENHANCED_SEQUENCES = {"SPIN": "SE", "GRADIENT": "GR"}


def read_dicom_times(
    paths: Sequence[Path], series: str | None
) -> tuple[list[TimedImage], list[Finding]] | None:
    """Read an image for each time, or give `None` if the paths hold no DICOM image.

    The images are in the order of the paths, then of the series' numbers, then of the echoes.
    `series` names one series as for `read_dicom`, or several with commas between them.
    """
    files = [files_under(path) for path in paths]
    frames = [read_frames(own, magnitude_only=False) for own in files]
    if not any(frames):
        return None
    stacks, findings = [], []
    for path, own_files, own in zip(paths, files, frames, strict=True):
        if not own:
            raise KneeCartError(f"{path} holds no DICOM image.")
        chosen, of_choice = _choose_series(own, series, path)
        findings += of_choice
        for acquisition in chosen:
            check_copy_is_whole(acquisition, set(own_files) - {frame.file for frame in own})
            magnitudes, of_kind = choose_kind(acquisition)
            findings += of_kind
            stacks += [(echo, len(acquisition), path) for echo in split_echoes(magnitudes)]
    _check_belong_together([echo for echo, _, _ in stacks], paths[0])
    scans = [stack_frames(*stack) for stack in stacks]
    findings += [finding for scan in scans for finding in scan.findings]
    headers = [_read_header(echo[0].file) for echo, _, _ in stacks]
    _undo_philips_scaling([scan.volume.array for scan in scans], headers)
    return [
        TimedImage(scan.volume, _acquisition_of(echo[0], header))
        for scan, (echo, _, _), header in zip(scans, stacks, headers, strict=True)
    ], list(dict.fromkeys(findings))


def _choose_series(
    frames: list[Frame], series: str | None, path: Path
) -> tuple[list[list[Frame]], list[Finding]]:
    """The only series with several echoes, or else several series that differ only in a time."""
    volumes = volume_acquisitions(frames, path)
    candidates = volumes
    if series is not None:
        series = str(series)  # a script may give a number
        names = [series] if named_acquisitions(volumes, series) else series.split(",")
        matches = [named_acquisitions(volumes, name.strip()) for name in names]
        if not all(matches):
            choose_acquisition(frames, names[matches.index([])], path)  # lists those there are
        candidates = [acquisition for match in matches for acquisition in match]
    several = [a for a in candidates if len(split_echoes(choose_kind(a)[0])) > 1]
    chosen = several or candidates
    if len(several) > 1 or len({_protocol_of(acquisition[0]) for acquisition in chosen}) > 1:
        raise KneeCartError(
            f"{path} holds several series. Give the folders of those to fit, or as `series` their "
            f"numbers with commas between them:{list_acquisitions(volumes)}"
        )
    if series is None or len(matches) == 1:
        chosen.sort(key=_series_order)
    if not (others := len(frames) - sum(map(len, chosen))):
        return chosen, []
    numbers = ", ".join(a[0].series_number or "without a number" for a in chosen)
    message = f"Used series {numbers}, and passed over {others} of the {len(frames)} images."
    return chosen, [Finding(FindingKind.IMAGE_CHOSEN, message)]


def _protocol_of(frame: Frame) -> tuple[object, ...]:
    """What the series of one measurement share, if only the time differs between them."""
    return frame.visit, frame.sequence, frame.shape, tuple(np.round(frame.spacing, 2))


def _series_order(acquisition: list[Frame]) -> tuple[int, list[int]]:
    first = acquisition[0]
    number = int(first.series_number) if first.series_number.isdecimal() else 0
    return number, [int(digits) for digits in re.findall(r"\d+", str(first.file.parent))]


def _check_belong_together(stacks: list[list[Frame]], path: Path) -> None:
    check_voxel_count(sum(len(stack) * math.prod(stack[0].shape) for stack in stacks), path)
    if len({stack[0].visit for stack in stacks}) > 1:
        raise KneeCartError("The series are of different patients or days, by their headers.")
    if len({stack[0].sequence for stack in stacks}) > 1:
        raise KneeCartError(
            "The series differ in repetition time or flip angle, so their signals do not lie on "
            "one decay."
        )
    for echoes in group_by(stacks, lambda stack: stack[0].series):
        if len(counts := sorted({len(stack) for stack in echoes})) > 1:
            raise KneeCartError(
                f"A slice is missing in {path}: one time has {counts[0]} slices and another "
                f"{counts[-1]}."
            )


def _read_header(file: Path) -> pydicom.Dataset:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about values that we do not use
        return read_dataset(file)


def _undo_philips_scaling(arrays: list[Array], headers: list[pydicom.Dataset]) -> None:
    """Philips scales each series for display. Bring all to the first one's scale, in place."""
    slopes = [
        (_number(header, PHILIPS_SCALE_SLOPE) or 0) * (_number(header, "RescaleSlope") or 1)
        for header in headers
    ]
    if all(slopes) and "PHILIPS" in str(headers[0].get("Manufacturer", "")).upper():
        for array, slope in zip(arrays, slopes, strict=True):
            array[:] *= slopes[0] / slope


def _acquisition_of(frame: Frame, header: pydicom.Dataset) -> Acquisition:
    # A frame's echo time is rounded, and 0 if it is missing. An enhanced file has only those.
    enhanced = "PerFrameFunctionalGroupsSequence" in header
    codes = set(re.findall("[A-Z]{2}", str(header.get("ScanningSequence") or "")))
    codes |= {ENHANCED_SEQUENCES.get(str(header.get("EchoPulseSequence")), "")} - {""}
    names = (header.get(key) for key in ("ProtocolName", "SequenceName", "PulseSequenceName"))
    is_ge = str(header.get("Manufacturer") or "GE").upper().startswith("GE")
    return Acquisition(
        frame.echo[0] if enhanced else _number(header, "EchoTime"),
        frame.sequence[0] or None,
        frame.sequence[1] or None,
        " ".join(str(name) for name in (frame.description, *names) if name),
        frozenset(codes),
        (is_ge and _number(header, GE_SPOILER_AREA)) or None,
        (is_ge and _number(header, GE_SPOILER_TIME)) or None,
        frame.series or frame.series_number,
        frame.echo[1],
    )


def _number(header: pydicom.Dataset, tag: int | str) -> float | None:
    """A tag's number. A private one is bare bytes if the file does not state its type."""
    try:
        value = header[tag].value
        if isinstance(value, bytes) and tag == PHILIPS_SCALE_SLOPE:
            (value,) = struct.unpack("<f", value)
        number = float(value.strip(b"\0 ") if isinstance(value, bytes) else value)
    except (KeyError, TypeError, ValueError, struct.error):
        return None
    return number if math.isfinite(number) else None
