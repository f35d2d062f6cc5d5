"""`kneecart compare`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.cli.measure import echo_result
from kneecart.morphometry.settings import MeasureSettings


@click.command("compare", epilog=common.settings_help({"Settings": MeasureSettings}))
@click.argument("baseline", type=common.PATH)
@click.argument("followup", type=common.PATH)
@click.option("-o", "--output", required=True, type=common.FOLDER, help="The folder to write into.")
@common.scheme_option
@common.labels_side_option
@click.option("--baseline-image", type=common.PATH, help="The labels' scan; it sharpens a change.")
@click.option("--followup-image", type=common.PATH, help="Likewise.")
@click.option("--baseline-date", help="Such as 2021-01-15, for the change per year.")
@click.option("--followup-date", help="Likewise.")
@common.maps_option("--baseline-map", "Also compare this map, as in T2=t2.nrrd. May be repeated.")
@common.maps_option("--followup-map", "Likewise.")
@common.series_option
@common.settings_option
@common.overwrite_option
def command(baseline: Path, followup: Path, output: Path, **options: Any) -> None:
    """The change from BASELINE to FOLLOWUP, which are label maps or scans, region by region."""
    with common.progress_bar() as progress:
        result = kneecart.compare(baseline, followup, output, progress=progress, **options)
    click.echo(" ".join(result.describe_change()))
    cut = result.baseline.settings.femoral_cut
    click.echo(f"Side: {result.baseline.side}. Femoral cut: {cut:g} %. Follow-up less baseline:")
    echo_result(result, output)
