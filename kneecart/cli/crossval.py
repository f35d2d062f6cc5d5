"""`kneecart crossval`."""

from typing import Any

import click

import kneecart
from kneecart.cli import common
from kneecart.cli.scores import print_scores
from kneecart.cli.train import training_options
from kneecart.workflows.crossval.folds import DEFAULT_FOLDS, LEAVE_ONE_OUT


@click.command("crossval", epilog="--set takes the settings of `kneecart train --help`.")
@training_options
@click.option("-o", "--output", required=True, type=common.FOLDER, help="The folder of results.")
@click.option(
    "--folds",
    metavar=f"N|{LEAVE_ONE_OUT}",
    help=f"How many, or leave-one-out. Default: {DEFAULT_FOLDS}, or as many as there are people.",
)
@click.option(
    "--people",
    type=common.FILE,
    help="A CSV list with the columns scan and subject. Default: the scans' names tell the person.",
)
@common.overwrite_option
def command(**options: Any) -> None:
    """Score a method on each of your labelled scans, after training it on other people's.

    Run it again to resume. The exit status is 1 if any scan failed; the others are scored all the
    same.
    """
    with common.progress_bar(log=True) as progress:
        result = kneecart.crossval(
            progress=lambda share, text: progress(share, common.with_flags(text, command)),
            **options,
        )
    print_scores(result.evaluation.summary_rows())
    for remark in result.remarks():
        common.echo_message(remark, err=True)
    common.echo_message(f"\n{result.folds.describe()}")
    click.echo(f"{result.describe()} Wrote {click.format_filename(result.report)} and scores.csv.")
    if result.failures:
        raise click.exceptions.Exit(1)
