"""`kneecart measure`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.morphometry.measures import REGIONS
from kneecart.morphometry.settings import MeasureSettings

MAIN_REGIONS = 11  # the plates, the femur's five parts and the two compartments


@click.command("measure", epilog=common.settings_help({"Settings": MeasureSettings}))
@click.argument("labels", type=common.FILE)
@click.option("-o", "--output", required=True, type=common.FOLDER, help="The folder to write into.")
@common.scheme_option
@common.labels_side_option
@click.option("--image", type=common.PATH, help="The scan: for the report, and for missing bones.")
@common.series_option
@common.settings_option
def command(labels: Path, output: Path, **options: Any) -> None:
    """Measure the cartilage in LABELS: tables, thickness maps and a report."""
    with common.progress_bar() as progress:
        result = kneecart.measure(labels, output, progress=progress, **options)
    click.echo(f"Side: {result.side}. Femoral cut: {result.settings.femoral_cut:g} %.")
    echo_result(result, output)


def echo_result(result: "kneecart.Measurement | kneecart.Comparison", folder: Path) -> None:
    """Print the main regions' main measures, the findings, and where the report is."""
    click.echo(result.format_table(REGIONS[:MAIN_REGIONS]))
    for finding in result.findings:
        click.echo(finding.message)
    report = click.format_filename(folder / result.files.report)
    click.echo(f"Wrote {report} and the files beside it.")
