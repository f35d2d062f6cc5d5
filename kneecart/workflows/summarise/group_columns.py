"""Which columns a study can be grouped by, for a panel to offer."""

from pathlib import Path

from kneecart.io.tables import NOT_AVAILABLE, read_csv, unescape_formula
from kneecart.workflows.batch.entries import REVIEW_COLUMNS
from kneecart.workflows.batch.list_columns import FIRST_NUMBER
from kneecart.workflows.batch.scan_list import read_list
from kneecart.workflows.summarise.grouping import MOST_GROUPS
from kneecart.workflows.summarise.study_table import measure_columns

BOOKKEEPING = ("case", "subject", "visit", "status", "cause", "findings", "folder", *REVIEW_COLUMNS)


def group_columns(batch: Path, scan_list: Path | None) -> list[str]:
    """The columns of `study.csv`, or of `scan_list`, that part the scans into a few groups."""
    if scan_list:
        rows = [dict(case.extras) for case in read_list(scan_list, [])]
    else:
        rows = _text_cells(batch / "study.csv")
    names = dict.fromkeys(name for row in rows for name in row)
    groups = {
        name: {row.get(name, "").casefold() for row in rows} - NOT_AVAILABLE for name in names
    }
    return [name for name in names if 1 < len(groups[name]) <= MOST_GROUPS]


def _text_cells(path: Path) -> list[dict[str, str]]:
    """Each row's cells by heading, without the measures and the `BOOKKEEPING`."""
    if (table := read_csv(path, lambda cells: FIRST_NUMBER in cells)) is None:
        return []
    measures = measure_columns(table.header)
    kept = {
        n: unescape_formula(heading)
        for n, heading in enumerate(table.header)
        if heading not in BOOKKEEPING and n not in measures
    }
    return [{heading: cells[n] for n, heading in kept.items()} for _, cells in table.rows]
