"""`kneecart corners`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.filters.corners import CornerSettings


@click.command("corners", epilog=common.settings_help({"Settings": CornerSettings}))
@common.detector_options
@click.option(
    "-o",
    "--output",
    required=True,
    type=common.FILE,
    help="A Slicer point list (.mrk.json) or a table (.csv).",
)
@common.overwrite_option
def command(scan: Path, output: Path, **options: Any) -> None:
    """Find Harris corners or LoG interest points in SCAN, which may be any scalar volume."""
    with common.progress_bar() as progress:
        corners = kneecart.corners(scan, output, progress=progress, **options)
    click.echo(f"{corners.describe()} Wrote {click.format_filename(output)}")
