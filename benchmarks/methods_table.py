"""Each method's mean Dice, time and memory on the cohort's first six test scans.

The figures are of whole commands on one core, with the built-in models or with models that are
trained on the cohort's ten training scans.
"""

import os
import tempfile
from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, ONE_CORE, print_table, timed_process

from kneecart.image.masks import dice
from kneecart.image.volume import mask_of
from kneecart.io.label_files import read_labels
from kneecart.labels.structures import BONES_AND_PLATES, STRUCTURES
from kneecart.methods.table import METHODS

SCANS = 6  # the built-in models have learned from the anatomy of the others


def cost_of(*arguments: object) -> tuple[float, float]:
    """Run `kneecart`. Returns its CPU seconds and its peak memory in GB."""
    before = os.times()
    memory = timed_process("-m", "kneecart", *arguments)[1]
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system, memory


def trained_model(method: str, cohort: Path, folder: Path) -> Path:
    """The file of a model of the training scans. It is trained unless the `folder` has it."""
    file = folder / f"{method}.kcmodel"
    if not file.exists():
        data = [f"--{kind}={cohort / 'train' / kind}" for kind in ("images", "labels")]
        seconds, memory = cost_of("train", "--method", method, *data, "-o", file)
        print(f"Training {method}: {seconds:.0f} CPU s, {memory:.1f} GB")
    return file


def score(scan: Path, model: Path) -> list[float]:
    """The Dice of each bone and plate, or NaN if the model knows none, and then the costs."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "result.seg.nrrd")
        cost = cost_of("segment", scan, "--model", model, "-o", output)
        found = read_labels(output)
    truth = read_labels(scan.parents[1] / "labels" / scan.name)
    overlaps = [
        dice(*(mask_of(labels.volume.array, label) for labels in (found, truth)))
        if label in found.expressible
        else np.nan
        for label in BONES_AND_PLATES
    ]
    return [*overlaps, *cost]


@click.command(help=__doc__)
@click.argument("cohort", type=FOLDER)
@click.argument("methods", nargs=-1, type=click.Choice(list(METHODS)))
@click.option("--trained", type=Path, help="Train the models, and keep them in this folder.")
def main(cohort: Path, methods: tuple[str, ...], trained: Path | None) -> None:
    """Print the table."""
    os.environ.update(ONE_CORE)
    scans, rows = sorted(cohort.glob("test/images/*"))[:SCANS], []
    for method in methods or METHODS:
        model = trained_model(method, cohort, trained) if trained else METHODS[method].builtin_model
        scores = np.array([score(scan, model) for scan in scans])
        rows.append([method, *scores[:, :-1].mean(0), scores[:, -1].max()])
    keys = (STRUCTURES[label].key for label in BONES_AND_PLATES)
    print_table(f"Means of {len(scans)} scans", ["Method", *keys, "CPU s", "Most GB"], rows)


if __name__ == "__main__":
    main()
