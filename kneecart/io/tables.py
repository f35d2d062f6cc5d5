"""CSV files as spreadsheets save them, and safe to open in one."""

import csv
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.io.atomic import atomic_write

Cell = str | float | None
TITLE_LINES = 20
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def round_cell(value: float | None, decimals: int) -> float | None:
    """Round a value for a table. An empty cell stays empty, and -0.0 becomes 0.0."""
    return None if value is None else round(value, decimals) + 0.0


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Write a table in UTF-8, with `None` as an empty cell.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    with (
        atomic_write(path) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([_escape_formula(cell) for cell in row] for row in rows)


def _escape_formula(cell: Cell) -> Cell:
    return (
        f"'{cell}"
        if isinstance(cell, str)
        and (cell[:1] in FORMULA_STARTS or cell.lstrip()[:1] in FORMULA_STARTS)
        else cell
    )


def read_csv(
    path: Path, headings: Mapping[str, str], one_of: Collection[str]
) -> list[tuple[int, dict[str, str]]]:
    """Each row's line and cells, by the names that `headings` give its columns.

    The header is the first line with a column for `one_of` those names. Lines before it, empty
    rows and other columns are passed over. Commas, semicolons or tabs may part the cells.
    """
    try:
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
        for start, delimiter in product(range(min(len(lines), TITLE_LINES)), ",;\t"):
            reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
            names = [headings.get(cell.strip().lower()) for cell in next(reader)]
            if set(names) & set(one_of):
                return _rows(reader, names, start, path)
    except (UnicodeDecodeError, csv.Error) as error:
        raise KneeCartError(f"{path} is no CSV file in UTF-8. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise KneeCartError(f"Cannot read {path}: {error.strerror}.") from error
    raise KneeCartError(f"{path} has no header with a column named {' or '.join(one_of)}.")


def _rows(
    reader: Any, names: list[str | None], start: int, path: Path
) -> list[tuple[int, dict[str, str]]]:
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise KneeCartError(f"{path} has two columns for the {twice.pop()}. Remove or rename one.")
    rows = []
    for cells in ([cell.strip() for cell in row] for row in reader):
        line = start + reader.line_num
        if any(cells[len(names) :]):
            raise KneeCartError(f"Line {line} of {path} has more cells than the header.")
        if any(cells):
            rows.append((line, {n: cell for n, cell in zip(names, cells, strict=False) if n}))
    return rows
