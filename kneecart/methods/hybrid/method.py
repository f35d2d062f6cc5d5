"""The `hybrid` method's entry points."""

from dataclasses import replace

import numpy as np

from kneecart.io.model_file import Model
from kneecart.labels.structures import STRUCTURES
from kneecart.learning.perceptron import Perceptron
from kneecart.methods.aam.method import (
    attach_fits,
    attach_lost_tissue,
    fit_model,
    rasterise_fits,
    unpack_appearance_models,
)
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.hybrid.evidence import collect_evidence
from kneecart.methods.hybrid.fusion import classify_candidates, intersect, probability_maps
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

    `classified` must have its probability maps, which the fusion's own replace.
    """
    image, shapes = knee.image, model.submodel("aam")
    knn_labels, maps = image.with_array(classified.labels), probability_maps(classified.extras)
    fits = fit_model(image, knn_labels, shapes, settings, subprogress(progress, 0, 0.4))
    if settings.fusion == "intersection":
        fitted = rasterise_fits(fits, knn_labels)
        claims = {plate: intersect(plate, knn_labels, fitted, maps[plate]) for plate in fits}
    else:
        models, claims = unpack_appearance_models(shapes), {}
        for number, (plate, fit) in enumerate(fits.items()):
            structure = STRUCTURES[plate]
            progress(0.4 + 0.6 * number / len(fits), f"Fusing the {structure.name}")
            evidence = collect_evidence(
                plate, image, knn_labels.array, maps, models[plate], fit, settings.tibial_fluid
            )
            classifier = Perceptron.from_arrays(model.arrays, structure.key)
            claims[plate] = classify_candidates(evidence, classifier, image.grid.spacing, settings)
    labels = resolve_overlaps(claims, image.grid.shape, settings.smallest_piece)

    probabilities = {}
    for plate, unfused in maps.items() if settings.probabilities else ():
        claim = claims.get(plate)
        probabilities[STRUCTURES[plate].key] = (
            image.crop(claim.box).with_array(claim.probability)
            if claim
            else unfused.with_array(np.zeros_like(unfused.array))
        )
    fused = replace(classified, extras=replace(classified.extras, probabilities=probabilities))
    fused = attach_fits(fused, labels, fits, settings)
    if settings.lost_tissue:
        return attach_lost_tissue(fused, image, labels, fits, shapes)
    return fused
