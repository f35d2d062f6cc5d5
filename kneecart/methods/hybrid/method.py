"""The `hybrid` method's entry points."""

from dataclasses import replace

from kneecart.io.model_file import Model
from kneecart.labels.structures import STRUCTURES
from kneecart.learning.perceptron import Perceptron
from kneecart.methods.aam.method import appearances, fit_plates, synthesised, with_fits
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.hybrid.evidence import evidence_for
from kneecart.methods.hybrid.fusion import claim, probability_maps
from kneecart.methods.hybrid.settings import HybridSettings
from kneecart.methods.hybrid.training import train
from kneecart.methods.knn import method as knn
from kneecart.methods.knn.postprocess import resolve
from kneecart.progress import Progress, subprogress

__all__ = ["segment", "train"]


def segment(knee: Knee, model: Model, settings: HybridSettings, progress: Progress) -> Prediction:
    """Classify, fit the appearance models, and fuse the two."""
    classifier = model.submodel("aam").submodel("knn")
    mapped = replace(settings, probabilities=True)
    classified = knn.segment(knee, classifier, mapped, subprogress(progress, 0, 0.65))
    return fuse(knee, classified, model, settings, subprogress(progress, 0.65, 1))


def fuse(
    knee: Knee, classified: Prediction, model: Model, settings: HybridSettings, progress: Progress
) -> Prediction:
    """From a k-NN drawing that has its probability maps, which the fusion's own then replace."""
    image, models = knee.image, appearances(model.submodel("aam"))
    found = image.with_array(classified.labels)
    fits = fit_plates(image, found, models, settings, subprogress(progress, 0, 0.4))
    maps, probabilities = probability_maps(classified.extras), dict(classified.extras.probabilities)
    if settings.fusion == "intersection":
        labels = found.array * (synthesised(fits, found) == found.array)
    else:
        claims = {}
        for number, (plate, fit) in enumerate(fits.items()):
            structure = STRUCTURES[plate]
            progress(0.4 + 0.6 * number / len(fits), f"Fusing the {structure.name}")
            evidence = evidence_for(plate, image, found.array, maps, models[plate], fit)
            classifier = Perceptron.from_arrays(model.arrays, structure.key)
            own = claims[plate] = claim(evidence, classifier, image.grid.spacing)
            probabilities[structure.key] = image.crop(own.box).with_array(own.probability)
        labels = resolve(claims, image.grid.shape, settings.smallest_piece)
    extras = replace(
        classified.extras, probabilities=probabilities if settings.probabilities else {}
    )
    return with_fits(replace(classified, extras=extras), labels, fits, settings)
