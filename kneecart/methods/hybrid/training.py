"""Train the fusion on results for scans that neither k-NN nor the appearance model has seen."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.model_file import Model
from kneecart.labels.structures import STRUCTURES
from kneecart.learning.libraries import scikit_learn
from kneecart.learning.perceptron import Perceptron
from kneecart.methods.aam import training as aam
from kneecart.methods.aam.appearance import Appearance
from kneecart.methods.aam.error_maps import error_depths
from kneecart.methods.aam.method import fit_plates
from kneecart.methods.base import Knee, TrainingCase
from kneecart.methods.hybrid.evidence import evidence_for
from kneecart.methods.hybrid.fusion import probability_maps
from kneecart.methods.hybrid.settings import HybridSettings, HybridTraining
from kneecart.methods.knn import method as knn
from kneecart.methods.knn.training import Samples, gather, model_of
from kneecart.progress import Progress, silent, subprogress

MOST_VOXELS = 500_000  # of a plate, over all scans
MOST_STEPS = 8000


@dataclass(frozen=True)
class FusionSamples:
    """One plate of one scan: some voxels' features and truth, and where k-NN erred."""

    features: Array
    truth: Array
    errors: Array


def train(
    examples: Sequence[TrainingCase], settings: HybridTraining, seed: int, progress: Progress
) -> Model:
    """The fusion, and the `aam` and `knn` models that it fuses."""
    scikit_learn("neural_network")
    rng = np.random.default_rng(seed)
    plates = aam.corresponded(examples, settings, subprogress(progress, 0, 0.25))
    samples = gather(examples, settings, rng, subprogress(progress, 0.25, 0.45))
    lessons = out_of_fold(
        examples, plates, samples, settings, rng, subprogress(progress, 0.45, 0.85)
    )
    model = fusion_of(lessons, list(plates), rng, subprogress(progress, 0.85, 0.95))
    classifier = model_of(
        samples, range(len(examples)), settings, rng, subprogress(progress, 0.95, 1)
    )
    model.values["starts_from_outline"] = classifier.values["starts_from_outline"]
    return replace(model, parts={"aam": aam.model_of(plates, classifier, rng)})


def out_of_fold(
    examples: Sequence[TrainingCase], plates: Mapping[int, aam.PlateAtlases], samples: Samples,
    settings: HybridTraining, rng: np.random.Generator, progress: Progress,
) -> Iterator[dict[int, FusionSamples]]:  # fmt: skip
    """Each scan's lessons. k-NN is nearly perfect on its own scans, which would teach nothing."""
    done = 0
    for fold in np.array_split(rng.permutation(len(examples)), min(settings.folds, len(examples))):
        others = [scan for scan in range(len(examples)) if scan not in fold]
        step = subprogress(progress, done / len(examples), done / len(examples))
        classifier = model_of(samples, others, settings, rng, step)
        names = [examples[scan].name for scan in fold]
        models = {plate: own.appearance(rng, without=names) for plate, own in plates.items()}
        for scan in fold:
            progress(done / len(examples), f"Segmenting {examples[scan].name} without its labels")
            yield collect_fusion_samples(
                examples[scan], classifier, models, MOST_VOXELS // len(examples), rng
            )
            done += 1


def collect_fusion_samples(
    example: TrainingCase, classifier: Model, models: Mapping[int, Appearance], most: int,
    rng: np.random.Generator,
) -> dict[int, FusionSamples]:  # fmt: skip
    """Segment one scan, and compare with its labels."""
    image, labels = example.load()
    settings = HybridSettings(probabilities=True)
    drawing = knn.segment(Knee(image, known=labels), classifier, settings, silent)
    maps, lessons = probability_maps(drawing.extras), {}
    fits = fit_plates(image, image.with_array(drawing.labels), models, settings, silent)
    for plate, fit in fits.items():
        evidence = evidence_for(plate, image, drawing.labels, maps, models[plate], fit)
        truth = labels.array == plate
        kept = rng.permutation(len(evidence.features))[:most]
        lessons[plate] = FusionSamples(
            evidence.features[kept],
            truth[evidence.box][evidence.candidates][kept],
            error_depths(fit.mesh, image.with_array(drawing.labels == plate), truth),
        )
    return lessons


def fusion_of(
    lessons: Iterable[Mapping[int, FusionSamples]], plates: Sequence[int], rng: np.random.Generator,
    progress: Progress,
) -> Model:  # fmt: skip
    """A classifier and an error map for each plate."""
    model, scans = Model("hybrid"), list(lessons)
    for number, plate in enumerate(plates):
        structure = STRUCTURES[plate]
        progress(number / len(plates), f"Learning the fusion for the {structure.name}")
        own = [scan[plate] for scan in scans if plate in scan]
        if not any(lesson.truth.any() for lesson in own):
            raise KneeCartError(
                f"k-NN found the {structure.name} in no scan that it had not learned from, so "
                "there is nothing to fuse. Train on more scans, or on more alike ones."
            )
        features = np.vstack([lesson.features for lesson in own])
        truth = np.concatenate([lesson.truth for lesson in own])
        classifier = Perceptron.fitted(features, truth, min(len(truth) // 40 + 50, MOST_STEPS), rng)
        model.arrays.update(classifier.as_arrays(structure.key))
        errors = np.mean([lesson.errors for lesson in own], axis=0)
        model.arrays[f"{structure.key}_errors"] = errors.astype(np.float16)
    return model
