"""`kneecart run`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common, segmenting_options
from kneecart.cli.measure import echo_measurement


@click.command(
    "run", epilog="--set takes the settings of `kneecart segment`, `measure` and `relax`."
)
@click.argument("scan", type=common.PATH)
@click.option("-o", "--output", required=True, type=common.FOLDER, help="The folder to write into.")
@segmenting_options.method_option
@segmenting_options.model_option
@common.side_option
@common.series_option
@common.settings_option
@segmenting_options.meshes_option
@segmenting_options.dicom_seg_option
@common.json_option
@common.overwrite_option
def command(scan: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Segment and measure the knee in SCAN, and write its report."""
    with common.progress_bar() as progress:
        result = kneecart.run(scan, output, progress=progress, **options)
    echo_measurement(result.measurement, output, as_json)
