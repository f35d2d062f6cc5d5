"""The `hybrid` method's entry points."""

from dataclasses import replace

from kneecart.io.model_file import Model
from kneecart.labels.structures import STRUCTURES
from kneecart.learning.perceptron import Perceptron
from kneecart.methods.aam.method import (
    attach_fits,
    fit_plates,
    rasterise_fits,
    unpack_appearance_models,
)
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.hybrid.evidence import collect_evidence
from kneecart.methods.hybrid.fusion import classify_candidates, probability_maps
from kneecart.methods.hybrid.settings import HybridSettings
from kneecart.methods.hybrid.training import train
from kneecart.methods.knn import method as knn
from kneecart.methods.knn.postprocess import resolve_overlaps
from kneecart.progress import Progress, subprogress

__all__ = ["segment", "train"]


def segment(knee: Knee, model: Model, settings: HybridSettings, progress: Progress) -> Prediction:
    """Segment with `knn`, fit the appearance models to its result, and fuse the two."""
    classifier = model.submodel("aam").submodel("knn")
    with_probabilities = replace(settings, probabilities=True)
    classified = knn.segment(knee, classifier, with_probabilities, subprogress(progress, 0, 0.65))
    return fuse(knee, classified, model, settings, subprogress(progress, 0.65, 1))


def fuse(
    knee: Knee, classified: Prediction, model: Model, settings: HybridSettings, progress: Progress
) -> Prediction:
    """Fit the appearance models to a k-NN prediction, and fuse the two results.

    `classified` must have its probability maps. The learned fusion replaces them by its own;
    `intersection` keeps the voxels to which both results give the same label.
    """
    image, models = knee.image, unpack_appearance_models(model.submodel("aam"))
    knn_labels = image.with_array(classified.labels)
    fits = fit_plates(image, knn_labels, models, settings, subprogress(progress, 0, 0.4))
    maps, probabilities = probability_maps(classified.extras), dict(classified.extras.probabilities)
    if settings.fusion == "intersection":
        labels = knn_labels.array * (rasterise_fits(fits, knn_labels) == knn_labels.array)
    else:
        claims = {}
        for number, (plate, fit) in enumerate(fits.items()):
            structure = STRUCTURES[plate]
            progress(0.4 + 0.6 * number / len(fits), f"Fusing the {structure.name}")
            evidence = collect_evidence(plate, image, knn_labels.array, maps, models[plate], fit)
            classifier = Perceptron.from_arrays(model.arrays, structure.key)
            claim = claims[plate] = classify_candidates(evidence, classifier, image.grid.spacing)
            probabilities[structure.key] = image.crop(claim.box).with_array(claim.probability)
        labels = resolve_overlaps(claims, image.grid.shape, settings.smallest_piece)
    extras = replace(
        classified.extras, probabilities=probabilities if settings.probabilities else {}
    )
    return attach_fits(replace(classified, extras=extras), labels, fits, settings)
