"""`kneecart run`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.cli.measure import echo_measurement
from kneecart.methods.table import METHODS


@click.command(
    "run", epilog="--set takes the settings of `kneecart segment`, `measure` and `relax`."
)
@click.argument("scan", type=common.PATH)
@click.option("-o", "--output", required=True, type=common.FOLDER, help="The folder to write into.")
@click.option("--method", type=click.Choice(list(METHODS)), help="Default: the model's, or auto.")
@click.option("--model", type=common.FILE, help="A model file. Default: the built-in one.")
@common.side_option
@common.series_option
@common.settings_option
@click.option("--meshes", is_flag=True, help="Also write the VTP and STL files.")
@click.option("--dicom-seg", is_flag=True, help="Also write a DICOM SEG, for a DICOM scan.")
@click.option("--json", "as_json", is_flag=True, help="Print the measures and findings as JSON.")
@common.overwrite_option
def command(scan: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Segment and measure the knee in SCAN, and write its report."""
    with common.progress_bar() as progress:
        result = kneecart.run(scan, output, progress=progress, **options)
    echo_measurement(result.measurement, output, as_json)
