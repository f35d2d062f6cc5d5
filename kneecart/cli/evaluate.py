"""`kneecart evaluate`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.cli.scores import print_scores


@click.command("evaluate")
@click.argument("result", type=common.PATH)
@click.argument("reference", type=common.PATH)
@common.scheme_option
@click.option("--result-scheme", help="The result's numbering, if another tool made it.")
@click.option(
    "-o",
    "--output",
    type=common.FILE,
    help="Write the table as CSV, and its plot and map beside it as PNG.",
)
@click.option(
    "--plot",
    type=common.FILE,
    help="Write the plot here, as PNG, PDF or SVG, and the map beside it.",
)
@common.overwrite_option
def command(result: Path, reference: Path, **options: Any) -> None:
    """Score RESULT against REFERENCE: two label maps, or two folders paired by name."""
    with common.progress_bar() as progress:
        evaluation = kneecart.evaluate(result, reference, progress=progress, **options)
    print_scores(evaluation.rows())
