"""The other columns of a user's list, such as arm, sex or grade, in the study's tables."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from kneecart.io.tables import Cell, write_csv
from kneecart.workflows.batch.cases import Case

FIRST_NUMBER = "femoral_cut_percent"
"""The list's columns stand before this one, and all measures behind it."""
CLASH_PREFIX = "list_"


def write_with_list_columns(
    path: Path,
    header: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    cases: Sequence[Sequence[Case]],
) -> None:
    """Write a table, with the `extras` of each row's cases put in.

    Where a row has several cases, the first that fills a cell gives it. A heading that the table
    has already gets `CLASH_PREFIX`.
    """
    names = list(dict.fromkeys(name for row in cases for case in row for name, _ in case.extras))
    headings: list[str] = []
    for name in names:
        heading = name
        while heading in header or heading in headings:
            heading = CLASH_PREFIX + heading
        headings.append(heading)
    at = header.index(FIRST_NUMBER)

    def widened(row: Sequence[Cell], its_cases: Sequence[Case]) -> list[Cell]:
        cells = {name: cell for case in its_cases[::-1] for name, cell in case.extras if cell}
        return [*row[:at], *map(cells.get, names), *row[at:]]

    write_csv(path, [*header[:at], *headings, *header[at:]], map(widened, rows, cases))
