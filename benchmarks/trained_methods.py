"""Train a method on the cohort's 10 scans and score it on its 23. A stopped run goes on."""

import json
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from measuring import FOLDER, print_table, timed_process
from scipy import stats

import kneecart
from kneecart.anatomy.labelled_bones import BoneSurface
from kneecart.image.masks import dice
from kneecart.image.resample import values_at
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.io.model_file import Model, read_model
from kneecart.labels.structures import BONES, LTC, MTC, PLATES, PLATES_OF, STRUCTURES
from kneecart.methods.aam.method import fit_model, rasterise_fits
from kneecart.methods.base import Knee
from kneecart.methods.hybrid.method import fuse
from kneecart.methods.hybrid.settings import HybridSettings
from kneecart.methods.knn import method as knn
from kneecart.progress import silent
from kneecart.workflows.train.cases import read_training_case

GROUPS = {row.key: (label,) for label, row in STRUCTURES.items()} | {"TC": (MTC, LTC)}


def results(model: Model, image: Volume) -> Iterator[tuple[str, Array]]:
    """The name and the labels of each variant of the model's method; a refusal counts as empty.

    The variants of `hybrid` are its steps, which share one k-NN result.
    """
    if model.method != "hybrid":
        variants = {"bci, the paper's search": {"search": "paper"}} if model.method == "bci" else {}
        for name, changes in {model.method: None, **variants}.items():
            try:
                yield (
                    name,
                    kneecart.segment(
                        image, model=model, side="right", settings=changes
                    ).labels.array,
                )
            except kneecart.KneeCartError:
                yield name, np.zeros(image.grid.shape, np.uint8)
        return
    settings, shapes = HybridSettings(probabilities=True), model.submodel("aam")
    classified = knn.segment(Knee(image), shapes.submodel("knn"), settings, silent)
    found = image.with_array(classified.labels)
    yield "knn", found.array
    yield "aam", rasterise_fits(fit_model(image, found, shapes, settings, silent), found)
    yield "hybrid", fuse(Knee(image), classified, model, settings, silent).labels


def scores(labels: Array, truth: Volume, *, surfaces: bool) -> dict[str, float]:
    """Dice, and the unsigned error in mm of each bone's surface under the true cartilage."""
    result: dict[str, float] = {}
    for key, group in GROUPS.items():
        result[key] = dice(mask_of(labels, *group), mask_of(truth.array, *group))
    for bone in BONES if surfaces and labels.any() else ():
        true, found = (
            BoneSurface.of(truth.with_array(a), bone, 0.8).mesh for a in (truth.array, labels)
        )
        cartilage = truth.with_array(mask_of(truth.array, *PLATES_OF[bone]).view(np.uint8))
        under = values_at(cartilage, true.vertices + 0.6 * true.normals) > 0.5
        result[f"{STRUCTURES[bone].key} mm"] = float(found.distances(true.vertices[under]).mean())
    return result


@click.command(help=__doc__)
@click.argument("cohort", type=FOLDER)
@click.argument("method", type=click.Choice(["auto", "hybrid", "logismos", "bci", "atlas"]))
@click.option("--work", type=Path, default="work", help="Folder for the model and the scores.")
def main(cohort: Path, method: str, work: Path) -> None:
    """Print the tables."""
    file = work / f"{method}.kcmodel"
    if not file.exists():
        folders = [f"--{kind}={cohort / 'train' / kind}" for kind in ("images", "labels")]
        cost = timed_process("-m", "kneecart", "train", "--method", method, *folders, "-o", file)
        print("Training: {:.0f} s, {:.1f} GB".format(*cost))
    model, cases = read_model(file), []
    # The built-in model that `auto` starts from has seen the anatomy of all but the first six.
    for scan in sorted(cohort.glob("test/images/*"))[: 6 if method == "auto" else None]:
        kept = work / f"{method}-{scan.stem}.json"
        if not kept.exists():
            image, truth = read_training_case(
                scan.stem, (scan, cohort / "test/labels" / scan.name), None, None
            ).load()
            by_variant = {
                name: scores(labels, truth, surfaces=name in ("logismos", "bci"))
                for name, labels in results(model, image)
            }
            kept.write_text(json.dumps(by_variant))
        cases.append(json.loads(kept.read_bytes()))
    keys = list(cases[0][method])
    table = {
        name: np.array([[case[name].get(k, np.nan) for k in keys] for case in cases])
        for name in cases[0]
    }
    print_table("Mean", ["Method", *keys], ([name, *rows.mean(0)] for name, rows in table.items()))
    print_table("Lowest", ["Method", *keys], ([name, *rows.min(0)] for name, rows in table.items()))
    if method == "hybrid":
        columns = [keys.index(STRUCTURES[plate].key) for plate in PLATES]
        gains = (table["hybrid"] - table["knn"])[:, columns]
        rows = (
            [name, gain.mean(), int((gain > 0).sum()), f"{stats.wilcoxon(gain).pvalue:.1e}"]
            for name, gain in zip(
                [*(keys[c] for c in columns), "mean"], [*gains.T, gains.mean(1)], strict=True
            )
        )
        print_table("hybrid against knn", ["Plate", "Gain", "Better in", "Wilcoxon p"], rows)


if __name__ == "__main__":
    main()
