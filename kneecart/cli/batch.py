"""`kneecart batch`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common, segmenting_options

PRINTED_NOTES = 20  # the gallery has them all


@click.command(
    "batch", epilog="--set takes the settings of `kneecart segment` and `kneecart measure`."
)
@click.argument("source", type=common.PATH)
@click.option("-o", "--output", required=True, type=common.FOLDER, help="The study's folder.")
@segmenting_options.method_option
@segmenting_options.model_option
@click.option("--label-maps", is_flag=True, help="The files are label maps: only measure them.")
@common.scheme_option
@click.option(
    "--side", type=click.Choice(["left", "right"]), help="Of all knees that have none listed."
)
@common.series_option
@common.settings_option
@segmenting_options.meshes_option
@segmenting_options.dicom_seg_option
@click.option(
    "--jobs", type=click.IntRange(1), help="Scans at a time. Default: as cores and memory allow."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@common.overwrite_option
def command(source: Path, output: Path, **options: Any) -> None:
    """Segment and measure the scans in SOURCE, a folder tree or a CSV list.

    Run it again to resume, or to measure segmentations that you have corrected. The exit status is
    1 if any scan failed; the others are done all the same.
    """
    with common.progress_bar(log=True) as progress:
        study = kneecart.batch(source, output, progress=progress, **options)
    for note in study.notes[:PRINTED_NOTES]:
        common.echo_message(note, err=True)
    for name, cause in study.failures.items():
        common.echo_message(f"{name}: {cause}", err=True)
    click.echo(
        f"{study.describe()} Wrote {click.format_filename(output / 'index.html')} and study.csv."
    )
    if study.failures:
        raise click.exceptions.Exit(1)
