"""`kneecart train`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.methods.table import METHODS
from kneecart.workflows.models import training_remarks


def training_options(command: Callable[..., None]) -> Callable[..., None]:
    """What to train, and on which data: the input of `train` and `crossval`."""
    folder = partial(click.option, required=True, type=common.PATH)
    for option in (
        common.settings_option,
        common.series_option,
        common.labels_side_option,
        click.option(
            "--preset", help="'thesis', or for bci 'paper', gives the published settings."
        ),
        common.scheme_option,
        folder("--labels", help="A folder of label maps with the same names."),
        folder("--images", help="A folder of scans: files or DICOM folders."),
        click.option("--method", required=True, type=click.Choice(list(METHODS))),
    ):
        command = option(command)
    return command


@click.command(
    "train",
    epilog=common.settings_help({f"Settings of {name}": m.training for name, m in METHODS.items()})
    + "\n\nThe settings of `kneecart segment` may be given too, and become the model's defaults.",
)
@training_options
@click.option(
    "-o", "--output", required=True, type=common.FILE, help="The model file, such as lab.kcmodel."
)
@common.overwrite_option
def command(output: Path, **options: Any) -> None:
    """Train a method on your own labelled scans."""
    with common.progress_bar() as progress:
        model = kneecart.train(output=output, progress=progress, **options)
    click.echo("\n".join([*training_remarks(model), f"Wrote {click.format_filename(output)}"]))
