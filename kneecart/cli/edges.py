"""`kneecart edges`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.filters.edges import EdgeSettings


@click.command("edges", epilog=common.settings_help({"Settings": EdgeSettings}))
@common.detector_options
@click.option(
    "-o", "--output", required=True, type=common.FILE, help="A label map, 1 at the edges."
)
@click.option("--response", type=common.FILE, help="Also write the Laplacian of Gaussian.")
@common.overwrite_option
def command(scan: Path, output: Path, **options: Any) -> None:
    """Find Marr-Hildreth edges in SCAN, which may be any scalar volume."""
    with common.progress_bar() as progress:
        edges = kneecart.edges(scan, output, progress=progress, **options)
    click.echo(f"Found {edges.count:,} edge voxels. Wrote {click.format_filename(output)}")
