"""A study's tables and gallery, from what each case left in its folder."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kneecart.io.json_files import read_json
from kneecart.io.overwriting import remove_outputs
from kneecart.io.tables import Cell
from kneecart.morphometry.map_measures import map_measures
from kneecart.morphometry.measures import (
    COMPARTMENTS,
    MEASURES,
    MENISCUS_MEASURES,
    MENISCUS_REGIONS,
    REGIONS,
    SUMMED,
)
from kneecart.morphometry.scores import JOINT, SCORES, measure_or_score
from kneecart.report.pages import write_page
from kneecart.workflows.batch.changes import Change
from kneecart.workflows.batch.entries import (
    CHANGE_STATUS_COLUMNS,
    REVIEW_COLUMNS,
    Entry,
    change_status_cells,
    count_states,
    plate_records,
    review_cells,
    worst_first,
)
from kneecart.workflows.batch.history import SCAN_CHANGED
from kneecart.workflows.batch.list_columns import FIRST_NUMBER, write_with_list_columns
from kneecart.workflows.batch.records import RECORD
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.result_files import CHANGE_FILES, MEASUREMENT_FILES
from kneecart.workflows.run.map_files import saved_maps

KEYS = [(r, m) for r in REGIONS for m in (SUMMED if r in COMPARTMENTS else MEASURES)]
KEYS += [(r, m) for r in MENISCUS_REGIONS for m in MENISCUS_MEASURES]
Key = tuple[str, str]
"""A region and a measure."""


def write_study(folder: Path, tasks: Sequence[CaseTask], failures: Mapping[str, str]) -> None:
    """Write `study.csv`, with a row for each case and a column for each region's measure.

    The cases are read one at a time, so a large study takes no more memory.
    """
    keys = _keys(tasks)

    def rows() -> Iterator[list[Cell]]:
        for task in tasks:
            case = task.case
            summary = _summary(task.folder / MEASUREMENT_FILES.summary, task.name, failures)
            status = "corrected" if read_json(task.folder / RECORD).get("corrected") else "ok"
            yield [
                case.name, case.subject, case.visit, summary.get("side", case.side),
                *_outcome(summary, failures.get(task.name), status), summary.get("method"),
                f"cases/{case.folder}", *review_cells(plate_records(task, summary)),
                *_values(summary, "value", keys),
            ]  # fmt: skip

    header = ["case", "subject", "visit", "side", "status", "cause", "findings", "method", "folder"]
    header += [*REVIEW_COLUMNS, FIRST_NUMBER, *map(_heading, keys)]
    write_with_list_columns(folder / "study.csv", header, rows(), [[task.case] for task in tasks])


def write_changes(folder: Path, tasks: Sequence[Change], failures: Mapping[str, str]) -> None:
    """Write `change.csv`, with a row of follow-up less baseline for each later visit.

    If any interval is known, every value has a second column with its change per year.
    """
    keys = [*_keys(task.baseline for task in tasks), *((JOINT, name) for name in SCORES)]
    annual = keys if any(task.years for task in tasks) else []

    def rows() -> Iterator[list[Cell]]:
        for task in tasks:
            first, later = task.baseline.case, task.followup.case
            summary = _summary(task.folder / CHANGE_FILES.summary, task.name, failures)
            yield [
                first.subject, summary.get("side", first.side), first.visit, later.visit,
                *_outcome(summary, failures.get(task.name), "ok"), f"changes/{task.folder.name}",
                *change_status_cells(summary), " ".join(summary.get("followed", ())),
                summary.get("interval_years"), *_values(summary, "change", keys),
                *_values(summary, "per_year", annual)[1:],
            ]  # fmt: skip

    header = ["subject", "side", "baseline", "followup", "status", "cause", "findings", "folder"]
    if tasks:
        header += [*CHANGE_STATUS_COLUMNS, "followed", "interval_years", FIRST_NUMBER]
        header += [*map(_heading, keys), *(_heading(key, "per_year") for key in annual)]
        cases = [[task.baseline.case, task.followup.case] for task in tasks]
        write_with_list_columns(folder / "change.csv", header, rows(), cases)
    else:
        remove_outputs(folder / "change.csv")


def write_gallery(
    folder: Path,
    tasks: Sequence[CaseTask],
    failures: Mapping[str, str],
    summary: str,
    notes: Sequence[str] = (),
    compared: Collection[str] = (),
) -> None:
    """Write `index.html`, with the cases in the order of the worklist.

    The cases that `compared` names get a link to their change.
    """
    entries = worst_first(Entry.of(task, failures.get(task.name)) for task in tasks)
    write_page(
        "gallery.html", folder / "index.html", name=folder.name, cases=entries, summary=summary,
        counts=count_states(entries), notes=notes, compared=compared,
    )  # fmt: skip


def _keys(tasks: Iterable[CaseTask]) -> list[Key]:
    """Those of every knee, and then those of each map that any case has."""
    names = sorted({name for task in tasks for name in saved_maps(task.folder)})
    regions = (*REGIONS, *MENISCUS_REGIONS)
    return [*KEYS, *((r, m.name) for name in names for r in regions for m in map_measures(name))]


def _heading(key: Key, *more: str) -> str:
    return "_".join([*key, *more, measure_or_score(key[1]).unit.replace("%", "percent")])


def _summary(path: Path, name: str, failures: Mapping[str, str]) -> dict[str, Any]:
    return {} if name in failures else read_json(path)


def _outcome(summary: Mapping[str, Any], cause: str | None, status: str) -> list[Cell]:
    codes = dict.fromkeys(finding["code"] for finding in summary.get("findings", []))
    if cause == SCAN_CHANGED.message:
        codes[SCAN_CHANGED.code] = None
    return ["failed" if cause else status, cause, " ".join(codes)]


def _values(summary: Mapping[str, Any], column: str, keys: Sequence[Key]) -> list[Cell]:
    values = {
        (row["region"], row["measure"]): row.get(column) for row in summary.get("measurements", [])
    }
    return [summary.get("settings", {}).get("femoral_cut"), *(values.get(key) for key in keys)]
