"""Print the scores of `evaluate` and `crossval`."""

from collections.abc import Sequence

import click

from kneecart.io.tables import Cell
from kneecart.morphometry.agreement import ERROR_MEASURES, MAIN_MEASURES


def print_scores(rows: Sequence[Sequence[Cell]]) -> None:
    """Print an evaluation's rows as two tables, since one would be too wide."""
    first = ["Case", "Structure", *(measure.title for measure in MAIN_MEASURES), "Volume r"]
    _print_table([first, *(row[: len(first)] for row in rows)])
    click.echo()
    second = [*first[:2], *(measure.title for measure in ERROR_MEASURES)]
    _print_table([second, *([*row[:2], *row[len(first) :]] for row in rows)])


def _print_table(rows: Sequence[Sequence[Cell]]) -> None:
    lines = [["-" if c is None else click.format_filename(str(c)) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True)))
