"""Read a batch's `study.csv` or `change.csv`, also after a spreadsheet has saved it again."""

import re
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.tables import NOT_AVAILABLE, read_csv, unescape_formula
from kneecart.labels.findings import FindingKind
from kneecart.labels.structures import FC, LTC, MTC, PLATES, STRUCTURES
from kneecart.morphometry.measures import ALL_MEASURES, MENISCUS_REGIONS, REGIONS
from kneecart.morphometry.regions import PLATE_REGION
from kneecart.morphometry.scores import JOINT
from kneecart.morphometry.statuses import PLATES_UNDER
from kneecart.morphometry.withholding import OF_COVERAGE
from kneecart.workflows.batch.list_columns import FIRST_NUMBER

THICKNESS = "ThCtAB"
VALUE_HEADING = re.compile(
    rf"({'|'.join([*REGIONS, *MENISCUS_REGIONS, JOINT])})_(.+)_([^_]*)(?<!_status)"
)
"""A region, a measure and a unit. Any other column is text, even if a user's holds numbers."""
STATUSES = ("ok", "corrected", "failed")
GROUPED_DIGITS = re.compile(r"-?\d+([.,'\u2019\s]\d{3})+([.,]\d+)?")  # such as 12,345.6 or 12 345,6
ONE_MARK = "Save its numbers with one decimal mark, and with nothing between the thousands."
PLATES_IN = {**PLATES_UNDER, JOINT: (FC, MTC, LTC)}


class Column(NamedTuple):
    """What a column of values holds. Its heading is `region_measure_unit`."""

    region: str
    measure: str
    unit: str


class Gap(IntEnum):
    """Why a value is left out. `MISSING` is any other cause, such as a failed or cut-off scan."""

    NONE = 0
    WITHHELD = 1
    REJECTED = 2
    MISSING = 3


@dataclass(frozen=True)
class StudyTable:
    """A table's rows: their text, and their `values` and `gaps` as arrays `(rows, columns)`."""

    text: list[dict[str, str]]
    columns: list[Column]
    values: Array
    gaps: Array

    @classmethod
    def read(cls, path: Path, required: tuple[str, ...]) -> "StudyTable":
        """Read a table that has the `required` columns. A value that is left out becomes NaN."""
        table = read_csv(path, lambda cells: FIRST_NUMBER in cells)
        header = [unescape_formula(heading) for heading in table.header] if table else []
        if lacking := [name for name in (FIRST_NUMBER, *required) if name not in header]:
            raise KneeCartError(f"{path} has no column '{lacking[0]}'. Run the batch again.")
        rows, numbers = table.rows if table else [], {}
        _check_statuses(rows, header.index("status"), path)
        for n, meaning in measure_columns(header).items():
            cells = [(line, cells[n]) for line, cells in rows]
            if (column := _numbers(cells, header[n], path)) is not None:
                numbers[n] = meaning, column
        if not numbers:
            raise KneeCartError(f"{path} has no column of measures. Run the batch again.")
        _check_decimal_marks(rows, list(numbers), path)
        others = [n for n in range(len(header)) if n not in numbers]
        text = [{header[n]: unescape_formula(cells[n]) for n in others} for _, cells in rows]
        columns = [column for column, _ in numbers.values()]
        values = np.column_stack([column for _, column in numbers.values()])
        gaps = _gaps(text, columns, values)
        return cls(text, columns, np.where(gaps == Gap.NONE, values, np.nan), gaps)

    def index(self, region: str, measure: str = THICKNESS) -> int | None:
        """The number of the column with a region's measure, if there is one."""
        return next((n for n, c in enumerate(self.columns) if c[:2] == (region, measure)), None)


def measure_columns(header: list[str]) -> dict[int, Column]:
    """The columns that are headed as measures, by their numbers.

    Those of the user's list stand before `FIRST_NUMBER`, so there only a measure of ours counts,
    which a user has moved.
    """
    columns, first = {}, header.index(FIRST_NUMBER)
    for n, heading in enumerate(header):
        if match := VALUE_HEADING.fullmatch(heading):
            column = Column(match[1], match[2], match[3].replace("percent", "%"))
            known = ALL_MEASURES.get(column.measure)
            if n > first or (known and known.unit == column.unit):
                columns[n] = column
    return columns


def _check_statuses(rows: list[tuple[int, list[str]]], column: int, path: Path) -> None:
    """A row of sums or means under the table must not count as a knee."""
    for line, cells in rows:
        if cells[column] not in STATUSES:
            raise KneeCartError(
                f"Line {line} of {path} has the status '{cells[column]}', and a batch writes "
                f"{', '.join(STATUSES)}. If the row is your own, such as one of totals, remove it."
            )


def _numbers(cells: list[tuple[int, str]], heading: str, path: Path) -> Array | None:
    """A column's numbers, or `None` if it holds only words, as one that a user added may."""
    numbers, words = np.full(len(cells), np.nan), []
    for row, (line, cell) in enumerate(cells):
        try:
            numbers[row] = float(cell.replace(",", ".")) if cell else np.nan
        except ValueError:
            if cell.casefold() not in NOT_AVAILABLE:
                words.append((line, cell))
    for line, cell in words:
        if GROUPED_DIGITS.fullmatch(cell):
            raise KneeCartError(f"Line {line} of {path} has '{cell}' for {heading}. {ONE_MARK}")
    if words and np.isfinite(numbers).any():
        line, cell = words[0]
        raise KneeCartError(
            f"Line {line} of {path} has '{cell}' for {heading}, which is no number."
        )
    return None if words else numbers


def _check_decimal_marks(rows: list[tuple[int, list[str]]], columns: list[int], path: Path) -> None:
    """Beside numbers with the other mark, `12,345` or `12.345` may be twelve thousand."""
    marked = [
        next(((line, cells[n]) for line, cells in rows for n in columns if mark in cells[n]), None)
        for mark in ".,"
    ]
    if marked[0] and marked[1]:
        (line, point), (other_line, comma) = marked[0], marked[1]
        raise KneeCartError(
            f"{path} has '{point}' in line {line} and '{comma}' in line {other_line}. {ONE_MARK}"
        )


def _gaps(text: list[dict[str, str]], columns: list[Column], values: Array) -> Array:
    """Tell from each row's status and findings why its empty cells are empty."""
    codes = [set(row.get("findings", "").split()) for row in text]

    def by_plate(kind: str) -> dict[int, Array]:
        wanted = {plate: f"{kind}-{STRUCTURES[plate].key}" for plate in PLATES}
        return {p: np.array([code in row for row in codes], bool) for p, code in wanted.items()}

    withheld, holes = by_plate(FindingKind.WITHHELD), by_plate(FindingKind.SUSPECTED_HOLE)
    rejected = by_plate("rejected")
    for plate, name in PLATE_REGION.items():
        headings = f"{name}_status", f"{name}_baseline_status", f"{name}_followup_status"
        rejected[plate] |= np.array(["rejected" in map(row.get, headings) for row in text], bool)
    empty = ~np.isfinite(values)
    thickness = {c.region: empty[:, n] for n, c in enumerate(columns) if c.measure == THICKNESS}
    gaps = np.where(empty, Gap.MISSING, Gap.NONE).astype(np.uint8)
    for n, (region, measure, _) in enumerate(columns):
        plates = PLATES_IN.get(region, ())
        for plate in plates:
            # A finding names the plate. A region of it is meant only if its thickness is gone too.
            doubted = withheld[plate] & thickness.get(region, True)
            doubted |= holes[plate] & measure.startswith(OF_COVERAGE)
            gaps[doubted & empty[:, n], n] = Gap.WITHHELD
        # What lies on no plate, such as a meniscus, goes only with the whole knee.
        combine = np.any if plates else np.all
        gaps[combine([rejected[plate] for plate in plates or PLATES], 0), n] = Gap.REJECTED
    gaps[[row["status"] == "failed" for row in text]] = Gap.MISSING
    return gaps
