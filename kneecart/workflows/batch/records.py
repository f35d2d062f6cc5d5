"""What a batch folder remembers, so that a run can go on where another stopped."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from kneecart.errors import KneeCartError, OutputKeptError
from kneecart.image.volume import Volume
from kneecart.io.images import detached_data, stem_of
from kneecart.io.json_files import read_json, read_json_or_refuse, write_json
from kneecart.io.pairing import EXTRA_OUTPUT

MARKER, RECORD, SEGMENTATION = "batch.json", "record.json", "segmentation.seg.nrrd"
REVIEWED = "reviewed.seg.nrrd"
"""A review of labels that the list gave, which are never written to themselves."""
FORMAT, FORMAT_VERSION = "kneecart-batch", 1
STUDY_FILES = ("study.csv", "change.csv", "index.html")
Record = dict[str, Any]


def is_batch_folder(folder: Path) -> bool:
    """Whether a batch wrote this folder. Another program's `batch.json` does not make it one."""
    marker = read_json(folder / MARKER)
    return marker.get("format") == FORMAT or (not marker and any(folder.glob(f"cases/*/{RECORD}")))


def refuse_newer_format(folder: Path) -> None:
    """A later release may keep files or columns that this one would misread, or write over."""
    version = read_json(folder / MARKER).get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise KneeCartError(f"A newer KneeCartilage wrote {folder}. Update to go on with it.")


def claim_folder(folder: Path, *, overwrite: bool = False) -> None:
    """Mark a folder as a batch's, unless the batch would write over someone else's files in it."""
    if is_batch_folder(folder):
        if not isinstance(read_json(folder / MARKER).get("format_version"), int):
            raise KneeCartError(
                f"{folder / MARKER} is missing or damaged. Copy that of another batch in its place."
            )
        refuse_newer_format(folder)
        return
    names = (MARKER, *STUDY_FILES, "cases", "changes")
    taken = [name for name in names if (folder / name).exists()]
    if taken and not overwrite:
        raise OutputKeptError(f"{folder} is no batch's folder, but holds {taken[0]}.")
    write_json(folder / MARKER, {"format": FORMAT, "format_version": FORMAT_VERSION})


def read_record(folder: Path) -> Record:
    """A case's record, which is empty before its first run.

    Only the record tells a run's segmentation from a correction, and of which scan either is. So
    one that is damaged, or lost while the segmentation remains, is refused.
    """
    path, has_segmentation = folder / RECORD, (folder / SEGMENTATION).exists()
    advice = (
        f"Without it, {SEGMENTATION} may be of any scan, and corrected or not. Restore the record, "
        "or delete both to have the scan segmented anew. To keep a correction, first move it "
        "elsewhere and list it in a column 'labels'."
        if has_segmentation
        else "Delete it, and run the batch again."
    )
    try:
        record = read_json_or_refuse(path)
    except KneeCartError as error:
        raise KneeCartError(f"{error} {advice}") from error
    if record is None and not has_segmentation:
        return {}
    if record is None or not _is_whole(record) or (has_segmentation and not record.get("written")):
        raise KneeCartError(f"{path} is {'missing' if record is None else 'damaged'}. {advice}")
    return record


def _is_whole(record: Record) -> bool:
    try:
        return all(len(entry) == 2 for entry in record.get("digests", {}).values()) and all(
            [type(part) for part in run["recipe"]["scan"]] == [str, str]
            and run["summary"]["side"] in ("left", "right")
            and all({"code", "message"} <= set(finding) for finding in run["summary"]["findings"])
            for run in record.get("written", {}).values()
        )
    except (AttributeError, KeyError, TypeError):
        return False


def last_run(record: Record) -> Record | None:
    """The run whose segmentation last reached the case's folder: a correction's source."""
    runs = list(record.get("written", {}).values())
    return next(
        (run for run in reversed(runs) if not run.get("pending")), runs[0] if runs else None
    )


def holds_correction(folder: Path) -> bool:
    """Whether a case's folder holds a segmentation that no run is known to have written."""
    try:
        return file_digest(folder / SEGMENTATION) not in read_record(folder)["written"]
    except OSError:
        return False
    except KneeCartError:
        return True


def unused_corrections(cases: Path, listed: Collection[str]) -> list[str]:
    """A note for each correction that no row will show. `listed` names the cases' folders."""
    notes = []
    for folder in sorted(cases.glob("*")):
        if folder.name not in listed and holds_correction(folder):
            notes.append(
                f"cases/{folder.name}/{SEGMENTATION} seems corrected, but is of none of these "
                "scans. It is kept, and not measured."
            )
        notes += [
            f"Passed over cases/{folder.name}/{file.name}: a correction is measured only under the "
            f"name {SEGMENTATION}."
            for file in sorted(folder.glob("[!.]*.seg.nrrd"))
            if file.name != SEGMENTATION
            and not (file.name == REVIEWED and folder.name in listed)
            and not EXTRA_OUTPUT.search(stem_of(file))
        ]
    return notes


def adopt_renamed_cases(cases: Path, scans: Mapping[str, tuple[Path, str]]) -> None:
    """Rename the folders of earlier cases whose scans now go by other names.

    Scans are recognised by their contents, so a correction is not lost when a list names its scan
    otherwise. `scans` gives each case's scan and series, by the name of its folder in `cases`.
    """
    unused = defaultdict(list)
    others = sorted(folder for folder in cases.glob("*") if folder.name not in scans)
    for folder in sorted(others, key=holds_correction, reverse=True):  # corrections go first
        with suppress(KneeCartError):  # `unused_corrections` names it
            if run := last_run(read_record(folder)):
                digest, series = run["recipe"]["scan"]
                unused[digest].append((folder, series))
    for name, (scan, series) in scans.items():
        if unused and scan.name and not (cases / name).exists():
            with suppress(KneeCartError):
                found = unused[digest_of(scan, {})]
                if match := next(
                    (run for run in found if run[1] in ("", series) or not series), None
                ):
                    found.remove(match)
                    match[0].rename(cases / name)


def digest_of(path: Path, known: Record) -> str:
    """A SHA-256 digest of a file's contents, or of a folder's files whatever their names.

    `known` caches it by the files' sizes and times, so that resuming does not read every scan.
    """
    try:
        if path.is_dir():
            next(path.iterdir(), None)  # `rglob` is silent about a folder that it may not read
        files = (
            sorted(f for f in path.rglob("*") if f.is_file() and f.name[0] != ".")
            if path.is_dir()
            else [path, *detached_data(path)]
        )
        signature = json_digest(
            [(str(f), f.stat().st_size, f.stat().st_mtime_ns, f.stat().st_ctime_ns) for f in files]
        )
        if known.get(str(path), [None])[0] != signature:
            known[str(path)] = [signature, json_digest(sorted(map(file_digest, files)))]
    except FileNotFoundError as error:
        raise KneeCartError(f"{error.filename} does not exist.") from error
    except OSError as error:
        raise KneeCartError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return known[str(path)][1]


def voxel_digest(volume: Volume) -> str:
    """A digest of a scan's values and grid, which outlasts a change to its files' other tags."""
    digest = hashlib.sha256()
    for plane in volume.array:  # to need no copy of the whole
        digest.update(np.ascontiguousarray(plane, np.float32).data)
    grid = [volume.array.shape, (volume.affine.round(3) + 0.0).tolist()]
    return json_digest([digest.hexdigest(), grid])


def file_digest(path: Path) -> str:
    """The SHA-256 digest of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_digest(value: Any) -> str:
    """The same for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
