"""Train a `knn` model (thesis section 4.1.3).

A k-NN model is its training samples. Training finds where the plates lie, draws voxels of each
plate and its background from every scan, computes and scales their features, and indexes them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.io.model_file import Model
from kneecart.labels.structures import FEMUR, PLATES, STRUCTURES
from kneecart.learning.stored import list_as_arrays
from kneecart.methods.base import TrainingCase
from kneecart.methods.knn.catalogue import THESIS_FEATURES, list_features
from kneecart.methods.knn.condensing import condense
from kneecart.methods.knn.sampling import TrainingSamples, draw_samples, prepare_case
from kneecart.methods.knn.scaling import build_sample_sets, find_scaling
from kneecart.methods.knn.selection import forward_selection, merge_rankings
from kneecart.methods.knn.settings import KnnTraining
from kneecart.methods.knn.summary import ScanSummary, summarise_scans
from kneecart.progress import Progress, subprogress
from kneecart.settings import settings_to_json

SELECTION_SCANS = 3


def train(
    cases: Sequence[TrainingCase], settings: KnnTraining, seed: int, progress: Progress
) -> Model:
    """Train a classifier for each cartilage plate that the labels hold."""
    rng = np.random.default_rng(seed)
    samples = collect_samples(cases, settings, rng, subprogress(progress, 0, 0.88))
    return build_model(samples, range(len(cases)), settings, rng, subprogress(progress, 0.88, 1))


def collect_samples(
    cases: Sequence[TrainingCase],
    settings: KnnTraining,
    rng: np.random.Generator,
    progress: Progress,
) -> TrainingSamples:
    """Choose the features and draw every scan's samples, which is most of training's work."""
    plates = [plate for plate in PLATES if plate in cases[0].structures]
    if settings.centring == "bones" and any(FEMUR not in case.structures for case in cases):
        raise KneeCartError("centring=bones needs labels with the femur.")
    summary = summarise_scans(cases, plates, settings, subprogress(progress, 0, 0.08))
    names = {
        plate: list_features(plate, extended=settings.features == "extended") for plate in plates
    }
    start = 0.08
    if settings.features == "select":
        start = 0.65
        names = _select_features(cases, summary, settings, rng, subprogress(progress, 0.08, start))
    per_scan, most = [], settings.most_samples // len(cases)
    for number, case in enumerate(cases):
        subprogress(progress, start, 1)(number / len(cases), f"Sampling {case.name}")
        prepared = prepare_case(case, summary.frames[number], summary, settings)
        per_scan.append(draw_samples(*prepared, names, settings, most * settings.condensing, rng))
    samples = TrainingSamples(summary, names, per_scan)
    return condense(samples, settings, most, rng) if settings.condensing > 1 else samples


def build_model(
    samples: TrainingSamples, scans: Sequence[int], settings: KnnTraining, rng: np.random.Generator,
    progress: Progress,
) -> Model:  # fmt: skip
    """Build a model from the samples of the scans with these indices.

    `hybrid` calls this once for each fold, without drawing the samples again.
    """
    summary, names = samples.summary, samples.names
    model = Model("knn", settings_to_json(settings))
    if settings.centring == "template":
        model.arrays["template"] = summary.template
    model.values.update(spacing=summary.spacing.tolist(), crop=summary.crop.tolist(), plates={})
    model.values["starts_from_outline"] = settings.centring == "bones"
    for number, plate in enumerate(names):
        key = STRUCTURES[plate].key
        progress(number / len(names), f"Indexing the {STRUCTURES[plate].name}")
        per_scan = [own[plate] for scan in scans if plate in (own := samples.per_scan[scan])]
        sets, kept = build_sample_sets(per_scan, names[plate], summary, settings, rng)
        model.arrays.update(list_as_arrays(sets, key))
        model.values["plates"][key] = {
            "features": kept,
            "box": summary.boxes[plate].tolist(),
            "centre": summary.centres[plate].tolist(),
            "level": float(np.median([scan_samples.level for scan_samples in per_scan])),
        }
    return model


def _select_features(
    cases: Sequence[TrainingCase],
    summary: ScanSummary,
    settings: KnnTraining,
    rng: np.random.Generator,
    progress: Progress,
) -> dict[int, list[str]]:
    """Select each plate's features from all 150 on the first three scans (section 4.1.3.3)."""
    all_names = list(THESIS_FEATURES)
    rankings: dict[int, list[list[str]]] = {plate: [] for plate in summary.boxes}
    rounds, done = len(rankings) * len(cases[:SELECTION_SCANS]), 0
    for case, frame in zip(cases[:SELECTION_SCANS], summary.frames, strict=False):
        prepared = prepare_case(case, frame, summary, settings)
        balanced = replace(settings, background="equal")
        per_plate = draw_samples(
            *prepared, dict.fromkeys(rankings, all_names), balanced, settings.selection_samples, rng
        )
        for plate, samples in per_plate.items():
            offset, unit = find_scaling([samples], all_names, summary, settings)
            step = subprogress(progress, done / rounds, (done + 1) / rounds)
            chosen = forward_selection(
                (samples.features - offset) / unit, samples.labels, progress=step
            )
            rankings[plate].append([all_names[column] for column in chosen])
            done += 1
    return {plate: merge_rankings(ranked) for plate, ranked in rankings.items()}
