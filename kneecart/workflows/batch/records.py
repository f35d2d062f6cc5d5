"""What a batch folder remembers, so that a run can go on where another stopped."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.io.images import detached_data
from kneecart.io.json_files import read_json, write_json

MARKER, RECORD, SEGMENTATION = "batch.json", "record.json", "segmentation.seg.nrrd"
FORMAT, FORMAT_VERSION = "kneecart-batch", 1
Record = dict[str, Any]


def claim_folder(folder: Path) -> None:
    """Mark a folder as a batch's, unless the batch would write over someone else's files in it."""
    marker = read_json(folder / MARKER)
    if marker.get("format") == FORMAT:
        if marker["format_version"] > FORMAT_VERSION:
            raise KneeCartError(f"A newer KneeCartilage wrote {folder}. Update to go on with it.")
        return
    names = (MARKER, "study.csv", "change.csv", "index.html", "cases", "changes")
    if taken := [name for name in names if (folder / name).exists()]:
        raise KneeCartError(f"{folder} is no batch's folder, but holds {taken[0]}. Choose another.")
    write_json(folder / MARKER, {"format": FORMAT, "format_version": FORMAT_VERSION})


def adopt_renamed_cases(cases: Path, scans: Mapping[str, tuple[Path, str]]) -> None:
    """Rename the folders of earlier cases whose scans now go by other names.

    Scans are recognised by their contents, so a correction is not lost when a list names its scan
    otherwise. `scans` gives each case's scan and series, by the name of its folder in `cases`.
    """
    unused = defaultdict(list)
    for folder in sorted(cases.glob("*")):
        if folder.name not in scans and (runs := read_json(folder / RECORD).get("written")):
            digest, series = list(runs.values())[-1]["recipe"]["scan"]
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
        signature = _hash_json(
            [(str(f), f.stat().st_size, f.stat().st_mtime_ns, f.stat().st_ctime_ns) for f in files]
        )
        if known.get(str(path), [None])[0] != signature:
            known[str(path)] = [signature, _hash_json(sorted(map(file_digest, files)))]
    except FileNotFoundError as error:
        raise KneeCartError(f"{error.filename} does not exist.") from error
    except OSError as error:
        raise KneeCartError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return known[str(path)][1]


def file_digest(path: Path) -> str:
    """The SHA-256 digest of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
