"""`kneecart correct`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common


def _points_option(name: str, meaning: str) -> Callable[..., Any]:
    return click.option(name, type=common.FILE, metavar="POINTS", help=meaning)


@click.command("correct")
@click.argument("labels", type=common.PATH)
@click.option("--image", required=True, type=common.PATH, help="The labels' scan.")
@click.option(
    "-o", "--output", required=True, type=common.FILE, help="A file of any format of `segment`."
)
@_points_option("--surface", "The cartilage's surface passes through these points.")
@_points_option("--bone", "The bone's surface passes through these points.")
@_points_option("--bare", "The bone has no cartilage at these points.")
@common.scheme_option
@common.series_option
@common.overwrite_option
def command(labels: Path, output: Path, **options: Any) -> None:
    """Correct LABELS by points. Only voxels within 12 mm of a point change.

    POINTS is a point list that Slicer saved as .mrk.json. The labels keep their numbering.
    """
    with common.progress_bar() as progress:
        result = kneecart.correct(labels, output, progress=progress, **options)
    click.echo(result.describe())
    for finding in result.findings:
        common.echo_message(finding.message)
    click.echo(f"Wrote {click.format_filename(output)}")
