"""`kneecart edges`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.filters.edges import EdgeSettings
from kneecart.io.images import check_output, write_volume
from kneecart.io.segmentations import write_segments

SEGMENT = {"ID": "edges", "Name": "edges", "LabelValue": "1", "Color": "1 0.85 0.1"}


@click.command("edges", epilog=common.settings_help({"Settings": EdgeSettings}))
@common.detector_options
@click.option(
    "-o", "--output", required=True, type=common.FILE, help="A label map, 1 at the edges."
)
@click.option("--response", type=common.FILE, help="Also write the Laplacian of Gaussian.")
def command(scan: Path, output: Path, response: Path | None, **options: Any) -> None:
    """Find Marr-Hildreth edges in SCAN, which may be any scalar volume."""
    inputs = [path for path in (scan, options["mask"]) if path]
    check_output(output, *inputs)
    if response:
        check_output(response, output, *inputs)
    with common.progress_bar() as progress:
        found = kneecart.edges(scan, progress=progress, **options)
        write_segments(found.mask, output, [SEGMENT])
        if response:
            write_volume(found.response, response)
    click.echo(f"Found {found.count:,} edge voxels. Wrote {click.format_filename(output)}")
