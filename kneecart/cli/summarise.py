"""`kneecart summarise`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.statistics.settings import SummarySettings


@click.command("summarise", epilog=common.settings_help({"Settings": SummarySettings}))
@click.argument("batch", metavar="BATCH_FOLDER", type=common.PATH)
@click.option("-o", "--output", required=True, type=common.FOLDER, help="The folder to write into.")
@click.option("--group", metavar="COLUMN", help="The list's column that gives the groups.")
@click.option(
    "--list",
    "scan_list",
    type=common.FILE,
    help="The batch's list, if study.csv lacks that column.",
)
@common.settings_option
@common.overwrite_option
def command(batch: Path, output: Path, **options: Any) -> None:
    """Give the means, changes, maps and differences of the groups in a batch's folder."""
    with common.progress_bar() as progress:
        summary = kneecart.summarise(batch, output, progress=progress, **options)
    for note in summary.notes:
        common.echo_message(note, err=True)
    click.echo(f"{summary.describe()} Wrote {click.format_filename(output / 'summary.html')}.")
