"""Train `knn` on a person's own baseline, and segment their follow-up, as the thesis proposes.

The anatomy of both visits is that of the real label maps. The scans are simulated.
"""

from pathlib import Path
from typing import Any

import click
import numpy as np
from measuring import FOLDER, print_table
from rescan_scans import SimulatedKnee

import kneecart
from kneecart.image.masks import dice
from kneecart.image.resample import resample
from kneecart.image.volume import Volume
from kneecart.labels.structures import PLATES, STRUCTURES


def scanned(shared: Path, file: Path, seed: int) -> tuple[Volume, Volume]:
    """A scan of one visit in a pose of its own, and its exact labels."""
    knee = SimulatedKnee.of(shared, file)
    image, pose = knee.scan(seed)
    return image, resample(knee.labels.moved(pose), image.grid, nearest=True)


@click.command(help=__doc__)
@click.argument("shared", type=FOLDER)
@click.option("--people", default=3, type=click.IntRange(2), help="The first so many pairs.")
def main(shared: Path, people: int) -> None:
    """Print the tables."""
    later = sorted(f for f in shared.glob("data/labels/*.nii.gz") if "_00m" not in f.name)[:people]
    models = []
    for number, file in enumerate(later):
        baseline = scanned(shared, file.with_name(f"{file.name[:7]}_00m.nii.gz"), 2 * number)
        models.append(kneecart.train("knn", pairs={"baseline": baseline}, side="right"))
    rows: list[list[Any]] = []
    for number, file in enumerate(later):
        image, truth = scanned(shared, file, 2 * number + 1)
        choices = {"Own": models[number], "Another's": models[number - 1], "Built-in": None}
        for name, model in choices.items():
            found = kneecart.segment(image, method="knn", model=model, side="right").labels.array
            masks = [(found == plate, truth.array == plate) for plate in PLATES]
            error = np.mean([abs(a.sum() / b.sum() - 1) for a, b in masks])
            rows.append([name, file.name[:11], *(dice(*pair) for pair in masks), 100 * error])
    header = [*(STRUCTURES[plate].key for plate in PLATES), "Absolute volume error, %"]
    print_table("Dice of each follow-up", ["Model", "Visit", *header], rows)
    means = ([name, *np.mean([r[2:] for r in rows if r[0] == name], axis=0)] for name in choices)
    print_table("Means", ["Model", *header], means)


if __name__ == "__main__":
    main()
