"""`kneecart measure`."""

import json
from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.morphometry.measures import REGIONS
from kneecart.morphometry.settings import MeasureSettings

MAIN_REGIONS = 11  # the plates, the femur's five parts and the two compartments


@click.command("measure", epilog=common.settings_help({"Settings": MeasureSettings}))
@click.argument("labels", type=common.PATH)
@click.option(
    "-o", "--output", type=common.FOLDER, help="The folder to write into. Optional with --json."
)
@common.scheme_option
@common.labels_side_option
@click.option("--image", type=common.PATH, help="The scan: for the report, and for missing bones.")
@common.maps_option("--map", "Also measure this map, as in T2=t2.nrrd. May be repeated.")
@common.series_option
@common.settings_option
@common.json_option
@common.overwrite_option
def command(labels: Path, output: Path | None, as_json: bool, **options: Any) -> None:
    """Measure cartilage and menisci in LABELS: tables, thickness maps and a report."""
    if not (output or as_json):
        raise click.UsageError("Missing option '-o' / '--output', or '--json'.")
    with common.progress_bar() as progress:
        result = kneecart.measure(labels, output, progress=progress, **options)
    echo_measurement(result, output, as_json)


def echo_measurement(result: "kneecart.Measurement", folder: Path | None, as_json: bool) -> None:
    """Print a measurement for people, or for scripts as its JSON file has it."""
    if as_json or folder is None:
        click.echo(json.dumps(result.summary(), indent=2))
        return
    click.echo(f"Side: {result.side}. Femoral cut: {result.settings.femoral_cut:g} %.")
    echo_result(result, folder)


def echo_result(result: "kneecart.Measurement | kneecart.Comparison", folder: Path) -> None:
    """Print the main regions' main measures, the findings, and where the report is."""
    click.echo(result.format_table(REGIONS[:MAIN_REGIONS]))
    if menisci := result.format_menisci():
        click.echo(menisci)
    if maps := result.format_maps(REGIONS[:MAIN_REGIONS]):
        click.echo(maps)
    for finding in result.findings:
        common.echo_message(finding.message)
    report = click.format_filename(folder / result.files.report)
    click.echo(f"Wrote {report} and the files beside it.")
