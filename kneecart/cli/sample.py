"""`kneecart sample`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.simulate.contrast import SEQUENCES


@click.command("sample")
@click.argument("folder", type=common.FOLDER)
@click.option("--count", type=click.IntRange(1, 1000), default=1, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, help="Another seed gives other knees.")
@click.option("--sequence", type=click.Choice(list(SEQUENCES)), default="dess", show_default=True)
@common.overwrite_option
def command(folder: Path, **options: Any) -> None:
    """Write simulated knee scans to FOLDER/images and their labels to FOLDER/labels."""
    with common.progress_bar() as progress:
        written = kneecart.sample(folder, progress=progress, **options)
    for path in written:
        click.echo(f"Wrote {click.format_filename(path)}")
