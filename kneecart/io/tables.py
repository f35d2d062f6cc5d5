"""CSV files as spreadsheets save them, and safe to open in one."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.io.atomic import atomic_write

Cell = str | float | None
TITLE_LINES = 20
DELIMITERS = ",;\t| "
INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202c"))  # from pasted text
NOT_AVAILABLE = {"", "na", "n/a", "#n/a", "nan"}  # as R, spreadsheets and pandas write a gap
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NEGATIVE = re.compile(r"-[0-9]*[.,]?[0-9]+")  # a number in a user's column must stay one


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
        writer.writerow(map(_escape_formula, header))
        writer.writerows([_escape_formula(cell) for cell in row] for row in rows)


def _escape_formula(cell: Cell) -> Cell:
    is_formula = isinstance(cell, str) and _starts_formula(cell) and not NEGATIVE.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _starts_formula(text: str) -> bool:
    return text[:1] in FORMULA_STARTS or text.lstrip()[:1] in FORMULA_STARTS


def unescape_formula(cell: str) -> str:
    """The text as it was before `write_csv` put an apostrophe in front, if it did."""
    return cell[1:] if cell[:1] == "'" and _starts_formula(cell[1:]) else cell


@dataclass(frozen=True)
class Table:
    """A CSV file's header, and each row's line number and cells, as many as the header has."""

    header: list[str]
    rows: list[tuple[int, list[str]]]


def read_csv(path: Path, header_score: Callable[[list[str]], int]) -> Table | None:
    """Read a table whose cells are parted by commas, semicolons, tabs, bars or spaces.

    The header and the delimiter are those that `header_score` rates highest among the first lines;
    if it rates all 0, there is no table. Lines above the header, repeats of it and empty rows are
    passed over.
    """
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = [line.translate(INVISIBLE) for line in file]
        best, start, delimiter = 0, 0, ""
        for line, mark in product(range(min(len(lines), TITLE_LINES)), DELIMITERS):
            cells = next(csv.reader(lines[line : line + TITLE_LINES], **_dialect(mark)))
            score = header_score(cells)
            # Spaces also part the words of a title or a heading, so they must explain most of it.
            by_spaces = 2 * score > len(cells) and not set(lines[line]) & set(DELIMITERS[:-1])
            if score > best and (mark != " " or by_spaces):
                best, start, delimiter = score, line, mark
        return _read_rows(lines, start, delimiter, path) if best else None
    except (UnicodeDecodeError, csv.Error) as error:
        raise KneeCartError(f"{path} is no CSV file in UTF-8. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise KneeCartError(f"Cannot read {path}: {error.strerror}.") from error


def _dialect(delimiter: str) -> dict[str, Any]:
    return {"delimiter": delimiter, "skipinitialspace": True}


def _read_rows(lines: list[str], start: int, delimiter: str, path: Path) -> Table:
    # The added empty line is a row of its own, unless an open quote has swallowed it.
    reader = csv.reader([*lines[start:], "\n"], **_dialect(delimiter))
    rows, line = [], start + 1
    for cells in reader:
        rows.append((line, [cell.strip() for cell in cells]))
        line = start + reader.line_num + 1
    if rows[-1][1]:
        raise KneeCartError(f"Line {rows[-1][0]} of {path} opens a quote that is never closed.")
    header, body = rows[0][1], []
    for line, cells in rows[1:]:
        if any(cells[len(header) :]):
            raise KneeCartError(f"Line {line} of {path} has more cells than the header.")
        if any(cells) and cells != header:
            body.append((line, (cells + [""] * len(header))[: len(header)]))
    return Table(header, body)
