"""`kneecart review`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common


@click.command("review")
@click.argument("source", type=common.PATH)
@click.option(
    "--verdict",
    type=click.Choice(["accepted", "rejected", "withdrawn"]),
    help="Without one, nothing is changed.",
)
@click.option("--case", help="The knee in a batch's folder, as study.csv names it.")
@click.option(
    "--plate", "plates", multiple=True, help="FC, MTC, LTC or PC. Default: the whole knee."
)
@click.option("--note", default="", help="Why.")
@click.option("--reader", help="Who gives the verdict. Default: the user who is logged in.")
@click.option("--image", type=common.PATH, help="The scan, for labels without a position.")
@common.series_option
@common.scheme_option
@common.overwrite_option
def command(source: Path, **options: Any) -> None:
    """Accept or reject a knee or its plates, or list what is left to review.

    SOURCE is a label file, which stores the verdict, or a batch's folder, whose tables follow.
    """
    with common.progress_bar(log=True) as progress:
        result = kneecart.review(source, progress=progress, **options)
    click.echo(click.format_filename(repr(result)))
    if options["verdict"] and not source.is_dir():
        click.echo("Tables and reports show this verdict once you measure the file again.")
