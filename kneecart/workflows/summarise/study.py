"""A batch's scans and changes, each with its person, its group and its visit."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.workflows.batch.records import refuse_newer_format
from kneecart.workflows.result_files import CHANGE_FILES, MEASUREMENT_FILES, ResultFiles
from kneecart.workflows.summarise.grouping import Knee, choose_groups, knee_of, order_groups
from kneecart.workflows.summarise.study_table import StudyTable
from kneecart.workflows.summarise.visit_names import (
    MOST_VISITS,
    name_changes,
    number_visits,
    order_visit_names,
    unify_spellings,
)

SCAN_COLUMNS = ("case", "subject", "visit", "side", "status", "folder")
CHANGE_COLUMNS = ("subject", "side", "baseline", "followup", "status", "folder")


@dataclass(frozen=True)
class Rows:
    """The rows of one table. Each array has an entry for each row."""

    table: StudyTable
    files: ResultFiles
    folders: list[Path]
    knees: list[Knee]
    people: Array
    """A number that the rows of one person share."""
    groups: Array
    visits: Array

    @property
    def of_change(self) -> bool:
        """Whether the values are changes, and not those of single scans."""
        return self.files == CHANGE_FILES

    def where(self, visit: str, *groups: str) -> Array:
        """The numbers of the rows of a visit, in these groups or else in all."""
        return np.flatnonzero(
            (self.visits == visit) & (np.isin(self.groups, groups) | (not groups))
        )


@dataclass(frozen=True)
class Study:
    """What `summarise` reads from a batch's tables."""

    folder: Path
    scans: Rows
    changes: Rows | None
    groups: list[str]
    """Those that are compared, the reference first. Rows without a group are in none of them."""
    visits: list[str]
    """The visits of `scans` and of `changes`, in the order of time as far as that is known."""

    @property
    def tables(self) -> list[Rows]:
        """The scans, and the changes if there are any."""
        return [self.scans, self.changes] if self.changes else [self.scans]

    def visits_of(self, rows: Rows, most: int | None = None) -> list[str]:
        """A table's visits in their order, or only the `most` that have the most rows."""
        kept = dict(Counter(rows.visits).most_common(most))
        return [visit for visit in self.visits if visit in kept]

    @classmethod
    def read(
        cls, folder: Path, *, group: str | None, scan_list: Path | None, reference: str,
        numbered_visits: bool, notes: list[str],
    ) -> "Study":  # fmt: skip
        """Read the tables of a batch of any release. `notes` gains what the reader should know."""
        scans, changes = _read_tables(folder)
        pairs = changes.text if changes else []
        _match_subjects(scans.text, pairs)
        if numbered_visits:
            number_visits(scans.text, pairs)
        else:
            unify_spellings(scans.text, pairs, notes)
        groups = choose_groups(scans.text, group, scan_list, notes)
        at_visit = {(knee_of(r), r["visit"]): g for r, g in zip(scans.text, groups, strict=True)}
        people: dict[str, int] = defaultdict(lambda: len(people))

        def rows(table: StudyTable, files: ResultFiles, within: str, *by_row: list[str]) -> Rows:
            names = (PurePosixPath(row["folder"]).name for row in table.text)
            knees = [knee_of(row) for row in table.text]
            return Rows(
                table, files, [folder / within / name for name in names], knees,
                np.array([people[knee[0]] for knee in knees]),
                *(np.array(column, object) for column in by_row),
            )  # fmt: skip

        visits = [row["visit"] for row in scans.text]
        study = cls(
            folder, rows(scans, MEASUREMENT_FILES, "cases", groups, visits), None,
            order_groups(groups, reference), [],
        )  # fmt: skip
        if changes:
            first = [at_visit.get((knee_of(row), row["baseline"]), "") for row in pairs]
            if orphans := sum((knee_of(row), row["baseline"]) not in at_visit for row in pairs):
                notes.append(
                    f"Changes whose first visit is not in study.csv: {orphans}. Only the tables "
                    "have them, with an empty group."
                )
            later = name_changes(pairs, notes)
            study = replace(study, changes=rows(changes, CHANGE_FILES, "changes", first, later))
            visits = [*(row["baseline"] for row in pairs), *visits, *later]
        _check_visits(study.scans, notes)
        return replace(study, visits=order_visit_names(list(dict.fromkeys(visits))))


def _read_tables(folder: Path) -> tuple[StudyTable, StudyTable | None]:
    if not folder.is_dir():
        problem = "is a file. Give the batch's folder" if folder.exists() else "does not exist"
        raise KneeCartError(f"{folder} {problem}.")
    if not (folder / "study.csv").exists():
        raise KneeCartError(f"{folder} holds no study.csv. Give the output of a finished batch.")
    refuse_newer_format(folder)
    scans = StudyTable.read(folder / "study.csv", SCAN_COLUMNS)
    if all(row["status"] == "failed" for row in scans.text):
        raise KneeCartError(f"No scan in {folder / 'study.csv'} was measured.")
    path = folder / "change.csv"
    changes = StudyTable.read(path, CHANGE_COLUMNS) if path.exists() else None
    return scans, changes if changes and changes.text else None


def _match_subjects(scans: list[dict[str, str]], changes: list[dict[str, str]]) -> None:
    """Give each change its later scan's subject: a spreadsheet may have turned 007 into 7."""
    subjects = {PurePosixPath(row["folder"]).name: row["subject"] for row in scans}
    for row in changes:
        row["subject"] = subjects.get(PurePosixPath(row["folder"]).name) or row["subject"]


def _check_visits(scans: Rows, notes: list[str]) -> None:
    counts = Counter(scans.visits)
    advice = "If they are dates, the setting numbered_visits=true pools each knee's nth visit."
    if len(counts) > MOST_VISITS:
        raise KneeCartError(
            f"The study has {len(counts)} visits, and {MOST_VISITS} is the most. {advice}"
        )
    if len(counts) > max(Counter(scans.knees).values()) and 2 * len(counts) > len(scans.visits):
        notes.append(f"Most visits have only one knee. {advice}")
    if repeats := len(scans.knees) - len(set(zip(scans.knees, scans.visits, strict=True))):
        notes.append(f"Scans that repeat a knee's visit: {repeats}. Each of them counts in n.")
    unnamed = sum(not row["subject"] for row in scans.table.text)
    if unnamed and len(scans.knees) > 1:
        notes.append(
            f"Scans with no subject: {unnamed}. Each counts as a person of its own. If anyone has "
            "two scans or both knees, run the batch on a list with the column 'subject'."
        )
