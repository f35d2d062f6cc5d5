"""`kneecart evaluate`."""

from pathlib import Path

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
    type=common.file_ending(".csv"),
    help="Write the table as CSV, and its plot beside it as PNG.",
)
@click.option(
    "--plot", type=common.file_ending(".png", ".pdf", ".svg"), help="Write the plot here."
)
def command(
    result: Path, reference: Path, output: Path | None, plot: Path | None, **schemes: str | None
) -> None:
    """Score RESULT against REFERENCE: two label maps, or two folders paired by name."""
    with common.progress_bar() as progress:
        evaluation = kneecart.evaluate(result, reference, progress=progress, **schemes)
    titles = ["Case", "Structure", *(measure.title for measure in MEASURES), "Volume r"]
    cells = [
        titles,
        *(
            ["-" if cell is None else click.format_filename(str(cell)) for cell in row]
            for row in evaluation.rows()
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))
    if output:
        evaluation.save(output)
    if plot := plot or (output and output.with_suffix(".png")):
        from kneecart.workflows.evaluate.plot import write_plot  # noqa: PLC0415 - matplotlib is slow to import

        write_plot(evaluation, plot)
