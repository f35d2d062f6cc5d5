"""Train the fusion by cross-validation.

k-NN is nearly perfect on its own training scans, so its results there would show the fusion no
errors to correct. Each scan is therefore segmented by models that were built without it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.model_file import Model
from kneecart.labels.structures import STRUCTURES
from kneecart.learning.libraries import import_scikit_learn
from kneecart.learning.perceptron import Perceptron
from kneecart.methods.aam import training as aam
from kneecart.methods.aam.error_maps import measure_error_depths
from kneecart.methods.aam.method import fit_model, unpack_appearance_models
from kneecart.methods.base import Knee, TrainingCase
from kneecart.methods.hybrid.evidence import collect_evidence
from kneecart.methods.hybrid.fusion import probability_maps
from kneecart.methods.hybrid.settings import HybridSettings, HybridTraining
from kneecart.methods.knn import method as knn
from kneecart.methods.knn.sampling import TrainingSamples
from kneecart.methods.knn.training import build_model, collect_samples
from kneecart.progress import Progress, silent, subprogress

MOST_VOXELS = 500_000  # of a plate, over all scans
MOST_STEPS = 8000


@dataclass(frozen=True)
class FusionSamples:
    """What the fusion learns from one plate of one scan."""

    features: Array
    """`(voxels, features)` of some candidate voxels; `truth` says which are of the plate."""
    truth: Array
    errors: Array
    """`(2, vertices)`: the depths in mm of k-NN's false positives and false negatives."""


def train(
    cases: Sequence[TrainingCase], settings: HybridTraining, seed: int, progress: Progress,
    segmenting: HybridSettings,
) -> Model:  # fmt: skip
    """Train the fusion, and the `aam` and `knn` models that it fuses, into one model.

    The fusion and the error maps are learned from results at the settings `segmenting`, with which
    the model will be used.
    """
    import_scikit_learn("neural_network")
    rng = np.random.default_rng(seed)
    plates = aam.match_atlases(cases, settings, subprogress(progress, 0, 0.25))
    samples = collect_samples(cases, settings, rng, subprogress(progress, 0.25, 0.45))
    held_out = hold_out_scans(
        cases, plates, samples, settings, rng, subprogress(progress, 0.45, 0.85)
    )
    fusion_samples = [
        collect_fusion_samples(case, shapes, segmenting, MOST_VOXELS // len(cases), rng)
        for case, shapes in held_out
    ]
    model = train_fusion(
        fusion_samples, list(plates), settings.penalty, rng, subprogress(progress, 0.85, 0.95)
    )
    classifier = build_model(
        samples, range(len(cases)), settings, rng, subprogress(progress, 0.95, 1)
    )
    model.values["starts_from_outline"] = classifier.values["starts_from_outline"]
    return replace(model, parts={"aam": aam.build_model(plates, classifier, rng)})


def hold_out_scans(
    cases: Sequence[TrainingCase], plates: Mapping[int, aam.PlateAtlases], samples: TrainingSamples,
    settings: HybridTraining, rng: np.random.Generator, progress: Progress,
) -> Iterator[tuple[TrainingCase, Model]]:  # fmt: skip
    """Yield each scan, with an `aam` model that was built without that scan's fold."""
    done = 0
    for fold in np.array_split(rng.permutation(len(cases)), min(settings.folds, len(cases))):
        others = [scan for scan in range(len(cases)) if scan not in fold]
        step = subprogress(progress, done / len(cases), done / len(cases))
        classifier = build_model(samples, others, settings, rng, step)
        shapes = aam.build_model(plates, classifier, rng, [cases[scan].name for scan in fold])
        for scan in fold:
            progress(done / len(cases), f"Segmenting {cases[scan].name} without its labels")
            yield cases[scan], shapes
            done += 1


def collect_fusion_samples(
    case: TrainingCase, shapes: Model, settings: HybridSettings, most: int, rng: np.random.Generator
) -> dict[int, FusionSamples]:
    """Segment one scan with an `aam` model, and draw up to `most` candidates of each plate."""
    image, labels = case.load()
    settings = replace(settings, probabilities=True)
    prediction = knn.segment(Knee(image, known=labels), shapes.submodel("knn"), settings, silent)
    maps, models = probability_maps(prediction.extras), unpack_appearance_models(shapes)
    fits = fit_model(image, image.with_array(prediction.labels), shapes, settings, silent)
    samples = {}
    for plate, fit in fits.items():
        evidence = collect_evidence(
            plate, image, prediction.labels, maps, models[plate], fit, settings.tibial_fluid
        )
        truth = labels.array == plate
        kept = rng.permutation(len(evidence.features))[:most]
        samples[plate] = FusionSamples(
            evidence.features[kept],
            truth[evidence.box][evidence.candidates][kept],
            measure_error_depths(fit.mesh, image.with_array(prediction.labels == plate), truth),
        )
    return samples


def train_fusion(
    scans: Sequence[Mapping[int, FusionSamples]], plates: Sequence[int], penalty: float,
    rng: np.random.Generator, progress: Progress,
) -> Model:  # fmt: skip
    """Train a perceptron for each plate, and average k-NN's errors into its error map."""
    model = Model("hybrid")
    for number, plate in enumerate(plates):
        structure = STRUCTURES[plate]
        progress(number / len(plates), f"Learning the fusion for the {structure.name}")
        plate_samples = [scan[plate] for scan in scans if plate in scan]
        if not any(samples.truth.any() for samples in plate_samples):
            raise KneeCartError(
                f"k-NN found the {structure.name} in no scan that it had not learned from, so "
                "there is nothing to fuse. Train on more scans, or on more alike ones."
            )
        features = np.vstack([samples.features for samples in plate_samples])
        truth = np.concatenate([samples.truth for samples in plate_samples])
        steps = min(len(truth) // 40 + 50, MOST_STEPS)
        classifier = Perceptron.train(features, truth, steps, rng, penalty=penalty)
        model.arrays.update(classifier.as_arrays(structure.key))
        errors = np.mean([samples.errors for samples in plate_samples], axis=0)
        model.arrays[f"{structure.key}_errors"] = errors.astype(np.float16)
    return model
