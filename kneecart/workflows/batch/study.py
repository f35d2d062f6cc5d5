"""A batch's cases and options, kept in its folder so that a review can go on without its list."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.io.json_files import read_json, read_json_or_refuse, write_json
from kneecart.io.tables import read_csv, unescape_formula
from kneecart.workflows.batch.cases import Case, ListedMap
from kneecart.workflows.batch.records import RECORD, Record, claim_folder, is_batch_folder, last_run
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.run.options import Options

LISTING = "worklist.json"


@dataclass(frozen=True)
class Study:
    """What a batch was asked to do, and why some of it failed."""

    folder: Path
    cases: list[Case]
    options: Options
    notes: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """The cause, by case or by pair of visits."""

    @property
    def tasks(self) -> list[CaseTask]:
        """One for each case."""
        return [CaseTask(c, self.folder / "cases" / c.folder, self.options) for c in self.cases]

    def save(self) -> None:
        """Write it into its folder."""
        write_json(self.folder / LISTING, asdict(self) | {"folder": str(self.folder)})

    @classmethod
    def read(cls, folder: Path | str) -> "Study":
        """Read a batch's folder, also one that was moved together with its scans."""
        folder = Path(folder).resolve()
        if not is_batch_folder(folder):
            raise KneeCartError(f"{folder} is no folder that a batch wrote.")
        claim_folder(folder)  # refuses that of a newer version
        stored = read_json_or_refuse(folder / LISTING)
        try:
            return _from_listing(folder, stored) if stored else _from_tables(folder)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise KneeCartError(
                f"The list of cases in {folder} is damaged. Run the batch again."
            ) from error


def _from_listing(folder: Path, stored: Mapping[str, Any]) -> Study:
    cases = [
        _relocated(_case_from_json(case), stored["folder"], folder) for case in stored["cases"]
    ]
    return Study(folder, cases, Options(**stored["options"]), stored["notes"], stored["failures"])


def _case_from_json(stored: dict[str, Any]) -> Case:
    maps = tuple(ListedMap(**(m | {"paths": tuple(m["paths"])})) for m in stored["maps"])
    return replace(Case(**stored), maps=maps, extras=tuple(map(tuple, stored["extras"])))


def _relocated(case: Case, then: str, now: Path) -> Case:
    """Files that are no longer where they were are sought at the same place beside the folder."""

    def find(path: str) -> str:
        if not path or os.path.exists(path):  # noqa: PTH110 - never raises
            return path
        # Windows' paths understand both separators, so a folder may come from either system.
        parts, old = PureWindowsPath(path).parts, PureWindowsPath(then).parts
        shared = len(list(takewhile(bool, map(str.__eq__, parts, old))))
        beside = os.path.normpath(now.joinpath(*[".."] * (len(old) - shared), *parts[shared:]))
        return beside if os.path.exists(beside) else path  # noqa: PTH110

    maps = tuple(replace(listed, paths=tuple(map(find, listed.paths))) for listed in case.maps)
    scan, labels, echo = map(find, (case.scan, case.labels, case.second_echo))
    return replace(case, scan=scan, labels=labels, second_echo=echo, maps=maps)


def _from_tables(folder: Path) -> Study:
    """Release 0.1.0 kept no listing. Its tables name the cases, and their records the files."""
    rows, pairs = _rows(folder / "study.csv"), _rows(folder / "change.csv")
    if not rows:
        raise KneeCartError(f"{folder} has no study.csv yet. Run the batch to its end.")
    later = {Path(pair["folder"]).name: number for number, pair in enumerate(pairs, 1)}
    cases, options = [], None
    failures = {row["case"]: row["cause"] for row in rows if row["status"] == "failed"}
    for row in rows:
        case = _case_of(row, record := read_json(folder / row["folder"] / RECORD), folder)
        cases.append(replace(case, order=str(later.get(case.folder, 0)) if case.visit else ""))
        if "measured" in record:
            options = _options_of(record, options)
    if options is None:
        raise KneeCartError(f"No scan in {folder} was measured. Run the batch again.")
    for pair in (pair for pair in pairs if pair["status"] == "failed"):
        followup = next(case for case in cases if case.folder == Path(pair["folder"]).name)
        for case in cases:
            if (case.subject, case.visit) == (pair["subject"], pair["baseline"]):
                failures[f"{case.name} with {followup.name}"] = pair["cause"]
    return Study(folder, cases, options, failures=failures)


def _rows(path: Path) -> list[dict[str, str]]:
    table = read_csv(path, lambda cells: cells.count("folder")) if path.exists() else None
    if table is None:
        return []
    rows = (map(unescape_formula, cells) for _, cells in table.rows)
    return [dict(zip(table.header, row, strict=True)) for row in rows]


def _case_of(row: Mapping[str, str], record: Record, folder: Path) -> Case:
    measured = record.get("measured", {})
    paths = {digest: path for path, (_, digest) in record.get("digests", {}).items()}
    scan, series = measured.get("scan") or ("", "")
    labels = paths.get(measured.get("labels"), "")
    place = PureWindowsPath(labels).parents
    own = len(place) > 2 and place[0].name == Path(row["folder"]).name
    case = Case(
        row["case"], paths.get(scan, ""), "" if own else labels, row["subject"], row["visit"],
        measured.get("side", row["side"]), series,
    )  # fmt: skip
    if case.folder != Path(row["folder"]).name:
        raise ValueError(row["case"])
    return _relocated(case, str(place[2]) if own else str(folder), folder)


def _options_of(record: Record, earlier: Options | None) -> Options:
    """A case with labels of its own tells the scheme, and one without tells the method."""
    measured = record["measured"]
    options = earlier or Options(
        "auto", None, "", {}, measured["measuring"], None, measured["meshes"], measured["dicom_seg"]
    )
    # A correction is never segmented again, so its recipe may be an older one than the batch's.
    if (run := last_run(record)) and not (record.get("corrected") and options.model_digest):
        recipe = {name: run["recipe"][name] for name in ("method", "model_digest", "segmenting")}
        options = replace(options, **recipe)
    return replace(options, scheme=measured["scheme"] or options.scheme)
