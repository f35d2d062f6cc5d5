"""The summary's tables: each group's values and changes, and the differences between groups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.io.tables import Cell
from kneecart.statistics.estimates import Estimates, difference, estimate
from kneecart.workflows.summarise.study import Rows, Study
from kneecart.workflows.summarise.study_table import Gap

Record = dict[str, Cell]
"""A row of one of the summary's tables, by its columns. `None` is an empty cell."""
DIGITS = 6  # significant ones
_KEY = ("group", "visit", "region", "measure")
_LEFT_OUT = {"withheld": Gap.WITHHELD, "rejected": Gap.REJECTED, "missing": Gap.MISSING}
_COUNTS = ("unit", "people", *_LEFT_OUT)
GROUP_COLUMNS = (*_KEY, "n", "mean", "sd", "mean_low", "mean_high", *_COUNTS)
CHANGE_COLUMNS = (
    *_KEY, "n", "mean", "sd", "srm", "mean_low", "mean_high", "srm_low", "srm_high", *_COUNTS,
)  # fmt: skip
DIFFERENCE_COLUMNS = (
    *_KEY, "of", "reference", "difference", "difference_low", "difference_high", "p", "unit",
)  # fmt: skip


@dataclass(frozen=True)
class GroupEstimates:
    """A table's `Estimates` for each group and visit that has rows."""

    rows: Rows
    cells: dict[tuple[str, str], Estimates]

    @classmethod
    def of(cls, study: Study, rows: Rows, seed: int) -> "GroupEstimates":
        """Describe every column of a table, group by group and visit by visit."""
        cells = {}
        for group in (*study.groups, ""):
            for visit in study.visits_of(rows):
                if len(chosen := rows.where(visit, group)):
                    values, people = rows.table.values[chosen], rows.people[chosen]
                    cells[group, visit] = estimate(values, people, seed)
        return cls(rows, cells)

    def records(self) -> list[Record]:
        """The rows of `groups.csv`, or of `group_change.csv`."""
        records: list[Record] = []
        wanted = CHANGE_COLUMNS if self.rows.of_change else GROUP_COLUMNS
        for (group, visit), found in self.cells.items():
            gaps = self.rows.table.gaps[self.rows.where(visit, group)]
            numbers = {
                "n": found.n, "people": found.people, "mean": found.mean, "sd": found.sd,
                "srm": found.srm, **_limits("mean", found.interval),
                **_limits("srm", found.srm_interval),
                **{name: (gaps == gap).sum(0) for name, gap in _LEFT_OUT.items()},
            }  # fmt: skip
            records += _records(self.rows, {"group": group, "visit": visit}, numbers, wanted)
        return records


def difference_records(study: Study, rows: Rows, seed: int) -> list[Record]:
    """The rows of `differences.csv`: each other group less the reference, where both have knees."""
    reference, *others = study.groups
    records: list[Record] = []
    for group in others:
        for visit in study.visits_of(rows):
            chosen = rows.where(visit, group, reference)
            first = rows.groups[chosen] == group
            if first.any() and not first.all():
                found = difference(rows.table.values[chosen], rows.people[chosen], first, seed)
                numbers = {"difference": found.value, "p": found.p}
                numbers |= _limits("difference", found.interval)
                of = "change" if rows.of_change else "value"
                key = {"group": group, "visit": visit, "of": of, "reference": reference}
                records += _records(rows, key, numbers, DIFFERENCE_COLUMNS)
    return records


def rounded(value: float) -> float | None:
    """A number for a table: a count as it is, NaN as an empty cell, and else `DIGITS` digits."""
    if isinstance(value, int):
        return value
    return float(f"{value:.{DIGITS}g}") + 0.0 if np.isfinite(value) else None


def _limits(name: str, interval: Array) -> dict[str, Array]:
    return {f"{name}_low": interval[0], f"{name}_high": interval[1]}


def _records(
    rows: Rows, key: dict[str, str], numbers: dict[str, Array], wanted: Sequence[str]
) -> Iterable[Record]:
    """One record for each column of a table, from arrays `(columns,)`."""
    for n, column in enumerate(rows.table.columns):
        cells = (
            key | column._asdict() | {name: rounded(numbers[name][n].item()) for name in numbers}
        )
        yield {name: cells[name] for name in wanted}
