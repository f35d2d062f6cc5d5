"""`kneecart evaluate`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.morphometry.agreement import MEASURES


@click.command("evaluate")
@click.argument("result", type=common.PATH)
@click.argument("reference", type=common.PATH)
@common.scheme_option
@click.option("--result-scheme", help="The result's numbering, if another tool made it.")
@click.option(
    "-o",
    "--output",
    type=common.FILE,
    help="Write the table as CSV, and its plot beside it as PNG.",
)
@click.option("--plot", type=common.FILE, help="Write the plot here, as PNG, PDF or SVG.")
@common.overwrite_option
def command(result: Path, reference: Path, **options: Any) -> None:
    """Score RESULT against REFERENCE: two label maps, or two folders paired by name."""
    with common.progress_bar() as progress:
        evaluation = kneecart.evaluate(result, reference, progress=progress, **options)
    lines = [["Case", "Structure", *(measure.title for measure in MEASURES), "Volume r"]]
    lines += [
        ["-" if cell is None else click.format_filename(str(cell)) for cell in row]
        for row in evaluation.rows()
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True)))
