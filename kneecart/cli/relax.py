"""`kneecart relax`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.relaxometry.settings import MAP_NAMES, RelaxSettings


@click.command("relax", epilog=common.settings_help({"Settings": RelaxSettings}))
@click.argument("scan", type=common.PATH, nargs=-1, required=True)
@click.option(
    "-o", "--output", required=True, type=common.FILE, help="A .nrrd, .nii.gz, .nii or .mha file."
)
@click.option(
    "--kind",
    type=click.Choice(list(MAP_NAMES), case_sensitive=False),
    help="Default: t1rho for a series that is named so, or else t2.",
)
@click.option("--times", metavar="MS,MS,...", help="Each image's time. Default: the header's.")
@common.series_option
@common.settings_option
@common.overwrite_option
def command(scan: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Map T2 or T1rho in ms from SCAN: several echo or spin-lock times, or a two-echo DESS.

    SCAN is a DICOM folder or a 4-D file, or several folders or files with one time each.
    """
    with common.progress_bar() as progress:
        result = kneecart.relax(scan, output, progress=progress, **options)
    click.echo(result.describe())
    for finding in result.findings:
        common.echo_message(finding.message)
    click.echo(f"Wrote {click.format_filename(output)}, and its quality beside it.")
