"""Train a `knn` model (thesis section 4.1.3).

A k-NN model is its training samples. Training finds where the plates lie, draws voxels of each
plate and its background from every scan, computes and scales their features, and indexes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume, bounding_box, mask_of
from kneecart.io.model_file import Model
from kneecart.labels.structures import BONES_AND_PLATES, FEMUR, PLATES, STRUCTURES
from kneecart.localise.template import compute_pattern, make_centred_frame
from kneecart.methods.base import TrainingCase
from kneecart.methods.knn import frame as frames
from kneecart.methods.knn.catalogue import FEATURES, THESIS_FEATURES, list_features
from kneecart.methods.knn.classifier import (
    KnnClassifier,
    SampleSet,
    adjust_features,
    sample_sets_as_arrays,
)
from kneecart.methods.knn.condensing import PROBE, choose_needed
from kneecart.methods.knn.features import FeatureBank
from kneecart.methods.knn.selection import forward_selection, merge_rankings
from kneecart.methods.knn.settings import KnnTraining
from kneecart.methods.knn.subsampling import subsample
from kneecart.methods.knn.weighting import learn_weights
from kneecart.progress import Progress, subprogress
from kneecart.settings import settings_to_json

CROP_MARGIN, PLATE_MARGIN = 6.0, 14.0  # mm around the training scans' cartilage
SELECTION_SCANS = 3
MOST_FEATURES = 24
POSITION_UNIT = 6.0  # mm that weigh as one SD of a feature before weights are learned
POOLED_CELL, SINGLE_CELL = 400, 250  # samples
RANGE_VOXELS = 200_000  # on which a feature's range in an image is found


@dataclass(frozen=True)
class ScanSummary:
    """What a first look at all training scans tells. Positions are in mm, in the common frame."""

    frames: list[Array]
    """For each scan, the 4 x 4 matrix from the patient's space into the frame."""
    spacing: Array
    """The median voxel size."""
    crop: Array
    """The lowest and highest corner around all cartilage, `(2, 3)`; `boxes` has each plate's."""
    boxes: dict[int, Array]
    centres: dict[int, Array]
    """Each plate's centre over all scans (thesis section 4.1.3.1)."""
    template: Array
    """The mean of the scans' patterns, by which a new scan is centred."""


@dataclass(frozen=True)
class PlateSamples:
    """One scan's samples of one plate and its background."""

    features: Array
    """`(samples, features)`, not yet scaled."""
    labels: Array
    range: Array
    """Each feature's lowest and highest value, `(2, features)`."""
    level: float
    """The plate's median signal in the normalised scan."""

    def take(self, rows: Array | slice) -> "PlateSamples":
        """Some of the samples."""
        return replace(self, features=self.features[rows], labels=self.labels[rows])


@dataclass(frozen=True)
class TrainingSamples:
    """Each plate's feature names, and each scan's samples of each plate."""

    summary: ScanSummary
    names: dict[int, list[str]]
    per_scan: list[dict[int, PlateSamples]]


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
    summary = _summarise_scans(cases, plates, settings, subprogress(progress, 0, 0.08))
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
        prepared = _prepare_case(case, summary.frames[number], summary, settings)
        per_scan.append(_draw_samples(*prepared, names, settings, most * settings.condensing, rng))
    samples = TrainingSamples(summary, names, per_scan)
    return _condense(samples, settings, most, rng) if settings.condensing > 1 else samples


def _condense(
    samples: TrainingSamples, settings: KnnTraining, most: int, rng: np.random.Generator
) -> TrainingSamples:
    """Keep up to `most` samples of each scan and plate; see `condensing`."""
    condensed: list[dict[int, PlateSamples]] = [{} for _ in samples.per_scan]
    for plate, names in samples.names.items():
        scans = {n: scan[plate] for n, scan in enumerate(samples.per_scan) if plate in scan}
        thinned = [own.take(slice(None, None, settings.condensing)) for own in scans.values()]
        sets, kept = _build_sample_sets(thinned, names, samples.summary, settings, rng)
        probe, columns = KnnClassifier(sets, PROBE), [names.index(name) for name in kept]
        for n, own in scans.items():
            needed = choose_needed(probe, own.features[:, columns], own.labels, most, rng)
            condensed[n][plate] = own.take(needed)
    return replace(samples, per_scan=condensed)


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
        sets, kept = _build_sample_sets(per_scan, names[plate], summary, settings, rng)
        model.arrays.update(sample_sets_as_arrays(key, sets))
        model.values["plates"][key] = {
            "features": kept,
            "box": summary.boxes[plate].tolist(),
            "centre": summary.centres[plate].tolist(),
            "level": float(np.median([scan_samples.level for scan_samples in per_scan])),
        }
    return model


def _summarise_scans(
    cases: Sequence[TrainingCase], plates: list[int], settings: KnnTraining, progress: Progress
) -> ScanSummary:
    scan_frames, spacings, patterns = [], [], []
    points: dict[int, list[Array]] = {plate: [] for plate in plates}
    for number, case in enumerate(cases):
        progress(number / len(cases), f"Locating the cartilage in {case.name}")
        image, labels = case.load()
        # Menisci would widen the box, and so change which voxels the downsampling keeps.
        box = bounding_box(mask_of(labels.array, *BONES_AND_PLATES))
        sparse = labels.crop(box).downsample(1)
        if settings.centring == "bones":
            scan_frames.append(frames.frame_from_bones(labels))
        else:
            middle = (
                image.grid.corners if settings.centring == "scan" else sparse.points_of(*plates)
            )
            scan_frames.append(make_centred_frame(image.grid, middle.mean(0)))
        spacings.append(image.grid.spacing)
        patterns.append(compute_pattern(image, scan_frames[-1]))
        for plate in plates:
            points[plate].append(
                Volume(sparse.array, scan_frames[-1] @ sparse.affine).points_of(plate)
            )
    pooled = {plate: np.vstack(clouds) for plate, clouds in points.items()}
    return ScanSummary(
        frames=scan_frames,
        spacing=np.median(spacings, axis=0),
        crop=_corners(np.vstack(list(pooled.values())), CROP_MARGIN),
        boxes={plate: _corners(cloud, PLATE_MARGIN) for plate, cloud in pooled.items()},
        centres={plate: cloud.mean(0) for plate, cloud in pooled.items()},
        template=np.mean(patterns, axis=0),
    )


def _corners(points: Array, margin: float) -> Array:
    return np.array([points.min(0) - margin, points.max(0) + margin])


def _prepare_case(
    case: TrainingCase, frame: Array, summary: ScanSummary, settings: KnnTraining
) -> tuple[FeatureBank, Array]:
    """Load a case, and crop and normalise it as a scan to be segmented would be."""
    image, labels = case.load()
    image = frames.crop_in_frame(image, frame, summary.crop, summary.spacing)
    labels = frames.crop_in_frame(labels, frame, summary.crop, summary.spacing, nearest=True)
    return FeatureBank(frames.normalise_intensity(image, settings.normalisation)), labels.array


def _draw_samples(
    bank: FeatureBank, labels: Array, names: dict[int, list[str]], settings: KnnTraining, most: int,
    rng: np.random.Generator,
) -> dict[int, PlateSamples]:  # fmt: skip
    """Draw up to `most` voxels for each plate from one scan, and compute their features.

    A plate that is wholly worn away gives none.
    """
    names = {plate: own for plate, own in names.items() if (labels == plate).any()}
    drawn = {
        plate: subsample(labels == plate, settings.subsampling, settings.background, most, rng)
        for plate in names
    }
    anywhere = np.sort(
        rng.integers(labels.size, size=RANGE_VOXELS * (settings.scaling == "per-image"))
    )
    groups = [anywhere, *(voxels for voxels, _ in drawn.values())]
    all_names = sorted({name for plate_names in names.values() for name in plate_names})
    values = bank.at(all_names, np.concatenate(groups), keep=False)
    anywhere_values, *plate_values = np.split(
        values, np.cumsum([len(group) for group in groups])[:-1]
    )
    result = {}
    for (plate, plate_names), samples in zip(names.items(), plate_values, strict=True):
        level = frames.median_signal(bank.image.array, labels == plate)
        gain = 1 / level if settings.normalisation == "cartilage" else 1
        columns = [all_names.index(name) for name in plate_names]
        features = adjust_features(
            np.vstack([samples[:, columns], anywhere_values[:, columns]]),
            plate_names,
            np.zeros(3),
            gain,
        )
        result[plate] = PlateSamples(
            features[: len(samples)], drawn[plate][1], _corners(features, 0), level
        )
    return result


def _find_scaling(
    per_scan: list[PlateSamples], names: list[str], summary: ScanSummary, settings: KnnTraining
) -> tuple[Array, Array]:
    """Find each feature's offset and unit.

    `per-image` maps one scan's range to -1 to 1, and positions to 0 to 4, as the thesis does
    (section 4.1.2). Otherwise features are standardised over all scans.
    """
    if settings.scaling == "per-image":
        low, high = per_scan[0].range
        offset, unit = (low + high) / 2, (high - low) / 2
    else:
        pooled = np.vstack([samples.features[:: len(per_scan)] for samples in per_scan])
        offset, unit = pooled.mean(0, np.float64), pooled.std(0, np.float64)
    for column, feature in enumerate(FEATURES[name] for name in names):
        if feature.kind == "c":
            low, high = summary.crop[:, 2 - feature.axes[0]]
            per_image = settings.scaling == "per-image"
            offset[column] = low if per_image else offset[column]
            unit[column] = (high - low) / 4 if per_image else POSITION_UNIT
    return offset.astype(np.float32), np.maximum(unit, 1e-12).astype(np.float32)


def _build_sample_sets(
    per_scan: list[PlateSamples],
    names: list[str],
    summary: ScanSummary,
    settings: KnnTraining,
    rng: np.random.Generator,
) -> tuple[list[SampleSet], list[str]]:
    """Scale and index a plate's samples. Also returns the names of the features that stay."""
    if settings.scaling == "per-image":
        scaled = ((scan, _find_scaling([scan], names, summary, settings)) for scan in per_scan)
        return [
            SampleSet.of(scan.features, scan.labels, *scaling, SINGLE_CELL, rng)
            for scan, scaling in scaled
        ], names
    features = np.vstack([samples.features for samples in per_scan])
    labels = np.concatenate([samples.labels for samples in per_scan])
    scans = np.repeat(np.arange(len(per_scan)), [len(samples.labels) for samples in per_scan])
    offset, unit = _find_scaling(per_scan, names, summary, settings)
    weights = learn_weights((features - offset) / unit, labels, scans, rng)
    kept = np.sort(np.argsort(-weights)[:MOST_FEATURES])
    pooled = SampleSet.of(
        features[:, kept], labels, offset[kept], (unit / weights)[kept], POOLED_CELL, rng
    )
    return [pooled], [names[column] for column in kept]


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
        prepared = _prepare_case(case, frame, summary, settings)
        balanced = replace(settings, background="equal")
        per_plate = _draw_samples(
            *prepared, dict.fromkeys(rankings, all_names), balanced, settings.selection_samples, rng
        )
        for plate, samples in per_plate.items():
            offset, unit = _find_scaling([samples], all_names, summary, settings)
            step = subprogress(progress, done / rounds, (done + 1) / rounds)
            chosen = forward_selection(
                (samples.features - offset) / unit, samples.labels, progress=step
            )
            rankings[plate].append([all_names[column] for column in chosen])
            done += 1
    return {plate: merge_rankings(ranked) for plate, ranked in rankings.items()}
