"""What each departure of `aam` and `hybrid` from the thesis gains, and how lost tissue is found.

With the built-in models, on the first six test scans of the cohort.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from defects import holes_in
from measuring import FOLDER, print_table

import kneecart
from kneecart.filters.separable import smooth
from kneecart.image.masks import dice
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Volume, mask_of
from kneecart.labels.structures import FC, MTC, PLATES, STRUCTURES
from kneecart.methods.aam.method import find_lost_labels, fit_model, rasterise_fits
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.hybrid.method import fuse
from kneecart.methods.hybrid.settings import HybridSettings
from kneecart.methods.knn import method as knn
from kneecart.methods.table import METHODS
from kneecart.progress import silent
from kneecart.quality.preprocessing import preprocess_signal
from kneecart.workflows.models import load_model
from kneecart.workflows.segment.placing import place_knee

MODEL = load_model("hybrid", None)
SHAPES = MODEL.submodel("aam")
CLASSIFIER = SHAPES.submodel("knn")
SETTINGS = replace(HybridSettings(**METHODS["hybrid"].defaults_of(MODEL)), probabilities=True)
FITS = {
    "aam": SETTINGS,
    "aam, joint=false": replace(SETTINGS, joint=False),
    "aam, robust=false": replace(SETTINGS, robust=False),
    "aam, flexibility=0": replace(SETTINGS, flexibility=0),
}
FLUID = 1.8  # times the femoral cartilage's median signal


def placed(file: Path, labels: Path) -> tuple[Knee, Volume]:
    """The scan as the methods get it, and its true plates on that grid."""
    scan = kneecart.read_scan(file)
    signal = scan.volume.with_array(preprocess_signal(scan.volume)[0])
    place = place_knee(scan, signal, MODEL, None, None)
    truth = kneecart.read_scan(labels).volume.moved(place.turn.matrix)
    truth = resample(truth, place.knee.image.grid, nearest=True)
    return place.knee, truth.with_array(truth.array * mask_of(truth.array, *PLATES))


def variants(knee: Knee, classified: Prediction) -> Iterator[tuple[str, Array]]:
    """The labels of `knn`, and of each fit that starts from them."""
    found = knee.image.with_array(classified.labels)
    yield "knn", found.array
    for name, settings in FITS.items():
        fits = fit_model(knee.image, found, SHAPES, settings, silent)
        yield name, rasterise_fits(fits, found)
    plain = replace(SETTINGS, fusion="intersection")
    yield "hybrid, fusion=intersection", fuse(knee, classified, MODEL, plain, silent).labels


def lost_in_labels(image: Volume, labels: Array) -> Volume:
    """The lost tissue of a segmentation that is exactly right."""
    fits = fit_model(image, image.with_array(labels), SHAPES, SETTINGS, silent)
    return find_lost_labels(image, labels, fits, SHAPES)


def hybrid(knee: Knee) -> tuple[Prediction, Prediction]:
    """The results of `knn`, and of `hybrid` with its lost tissue."""
    classified = knn.segment(knee, CLASSIFIER, SETTINGS, silent)
    return classified, fuse(knee, classified, MODEL, replace(SETTINGS, lost_tissue=True), silent)


def with_fluid(knee: Knee, truth: Volume, gone: Array) -> Knee:
    """The scan with fluid's signal in the place of some cartilage."""
    signal, share = knee.image.array, smooth(gone, 0.25, truth.grid.spacing, 3)
    fluid = FLUID * np.median(signal[truth.array == FC])
    return replace(knee, image=knee.image.with_array(signal + share * (fluid - signal)))


def back_half_of_mtc(truth: Volume) -> Array:
    """A loss from a plate's edge."""
    gone, depths = np.zeros(truth.grid.shape, bool), truth.points_of(MTC)[:, 1]
    gone[truth.array == MTC] = depths > np.median(depths)
    return gone


@click.command(help=__doc__)
@click.argument("cohort", type=FOLDER)
def main(cohort: Path) -> None:
    """Print the tables."""
    overlaps, volumes = defaultdict(list), defaultdict(list)
    for file in sorted(cohort.glob("test/images/*"))[:6]:
        knee, truth = placed(file, cohort / "test" / "labels" / file.name)
        classified, fused = hybrid(knee)
        for name, labels in (*variants(knee, classified), ("hybrid", fused.labels)):
            overlaps[name].append([dice(labels == p, truth.array == p) for p in PLATES])
        holes, half = holes_in(truth), back_half_of_mtc(truth)
        nothing = np.zeros_like(holes)
        trials = {
            "Labels, uncut": (nothing, lost_in_labels(knee.image, truth.array)),
            "Labels, holes": (holes, lost_in_labels(knee.image, truth.array * ~holes)),
            "Labels, half of MTC": (half, lost_in_labels(knee.image, truth.array * ~half)),
            "Scan, uncut": (nothing, fused.extras.lost_tissue),
            "Scan, holes": (holes, hybrid(with_fluid(knee, truth, holes))[1].extras.lost_tissue),
        }
        for name, (gone, lost) in trials.items():
            counts = (truth.array[gone], lost.array[gone], lost.array[~gone]) if lost else ()
            for part, labels in zip(("cut", "found there", "elsewhere"), counts, strict=True):
                voxels = np.bincount(labels, minlength=max(PLATES) + 1)[list(PLATES)]
                volumes[f"{name}: {part}"].append(voxels * truth.grid.voxel_volume)
    header = ["", *(STRUCTURES[plate].key for plate in PLATES)]
    print_table("Mean Dice", header, ([name, *np.mean(own, 0)] for name, own in overlaps.items()))
    for title, summary in (("Mean", np.mean), ("Least", np.min), ("Most", np.max)):
        rows = ([name, *summary(own, 0).round().astype(int)] for name, own in volumes.items())
        print_table(f"{title} lost tissue, mm3", header, rows)


if __name__ == "__main__":
    main()
