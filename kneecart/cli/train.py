"""`kneecart train`."""

from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.methods.table import METHODS
from kneecart.workflows.models import training_remarks


@click.command(
    "train",
    epilog=common.settings_help({f"Settings of {name}": m.training for name, m in METHODS.items()})
    + "\n\nThe settings of `kneecart segment` may be given too, and become the model's defaults.",
)
@click.option("--method", required=True, type=click.Choice(list(METHODS)))
@click.option(
    "--images", required=True, type=common.PATH, help="A folder of scans: files or DICOM folders."
)
@click.option(
    "--labels", required=True, type=common.PATH, help="A folder of label maps with the same names."
)
@click.option(
    "-o", "--output", required=True, type=common.FILE, help="The model file, such as lab.kcmodel."
)
@common.scheme_option
@click.option("--preset", help="'thesis', or for bci 'paper', gives the published settings.")
@common.labels_side_option
@common.series_option
@common.settings_option
@common.overwrite_option
def command(output: Path, **options: Any) -> None:
    """Train a method on your own labelled scans."""
    with common.progress_bar() as progress:
        model = kneecart.train(output=output, progress=progress, **options)
    click.echo("\n".join([*training_remarks(model), f"Wrote {click.format_filename(output)}"]))
