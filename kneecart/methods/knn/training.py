"""Build the training models (thesis section 4.1.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume, bounding_box
from kneecart.io.model_file import Model
from kneecart.labels.structures import FEMUR, PLATES, STRUCTURES
from kneecart.localise.template import centred_on, pattern
from kneecart.methods.base import TrainingCase
from kneecart.methods.knn import frame as frames
from kneecart.methods.knn.catalogue import FEATURES, THESIS_FEATURES, listed_features
from kneecart.methods.knn.classifier import SampleSet, adjusted, as_arrays
from kneecart.methods.knn.features import FeatureBank
from kneecart.methods.knn.selection import consensus, forward_selection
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
    """What one look at every training scan tells: where the plates lie, in which frame."""

    frames: list[Array]
    spacing: Array
    crop: Array
    boxes: dict[int, Array]
    centres: dict[int, Array]
    template: Array


@dataclass(frozen=True)
class Harvest:
    """One scan's samples of one plate."""

    features: Array
    labels: Array
    range: Array
    level: float


@dataclass(frozen=True)
class Samples:
    """Each plate's features, and each scan's samples of each plate."""

    survey: ScanSummary
    names: dict[int, list[str]]
    harvests: list[dict[int, Harvest]]


def train(
    examples: Sequence[TrainingCase], settings: KnnTraining, seed: int, progress: Progress
) -> Model:
    """Learn from the plates that the labels hold."""
    rng = np.random.default_rng(seed)
    samples = gather(examples, settings, rng, subprogress(progress, 0, 0.88))
    return model_of(samples, range(len(examples)), settings, rng, subprogress(progress, 0.88, 1))


def gather(
    examples: Sequence[TrainingCase],
    settings: KnnTraining,
    rng: np.random.Generator,
    progress: Progress,
) -> Samples:
    """Choose the features and draw every scan's samples, which is most of the work."""
    plates = [plate for plate in PLATES if plate in examples[0].structures]
    if settings.centring == "bones" and any(
        FEMUR not in example.structures for example in examples
    ):
        raise KneeCartError("centring=bones needs labels with the femur.")
    survey = _survey(examples, plates, settings, subprogress(progress, 0, 0.08))
    names = {
        plate: listed_features(plate, extended=settings.features == "extended") for plate in plates
    }
    start = 0.08
    if settings.features == "select":
        start = 0.65
        names = _select(examples, survey, settings, rng, subprogress(progress, 0.08, start))
    harvests = []
    for number, example in enumerate(examples):
        subprogress(progress, start, 1)(number / len(examples), f"Sampling {example.name}")
        knee = _prepared(example, survey.frames[number], survey, settings)
        harvests.append(
            _harvest(*knee, names, settings, settings.most_samples // len(examples), rng)
        )
    return Samples(survey, names, harvests)


def model_of(
    samples: Samples, scans: Sequence[int], settings: KnnTraining, rng: np.random.Generator,
    progress: Progress,
) -> Model:  # fmt: skip
    """A model of the samples of these scans."""
    survey, names = samples.survey, samples.names
    model = Model("knn", settings_to_json(settings), arrays={"template": survey.template})
    model.values.update(spacing=survey.spacing.tolist(), crop=survey.crop.tolist(), plates={})
    model.values["starts_from_outline"] = settings.centring == "bones"
    for number, plate in enumerate(names):
        key = STRUCTURES[plate].key
        progress(number / len(names), f"Indexing the {STRUCTURES[plate].name}")
        own = [samples.harvests[scan][plate] for scan in scans]
        sets, kept = _sample_sets(own, names[plate], survey, settings, rng)
        model.arrays.update(as_arrays(key, sets))
        model.values["plates"][key] = {
            "features": kept,
            "box": survey.boxes[plate].tolist(),
            "centre": survey.centres[plate].tolist(),
            "level": float(np.median([harvest.level for harvest in own])),
        }
    return model


def _survey(
    examples: Sequence[TrainingCase], plates: list[int], settings: KnnTraining, progress: Progress
) -> ScanSummary:
    found, spacings, patterns = [], [], []
    points: dict[int, list[Array]] = {plate: [] for plate in plates}
    for number, example in enumerate(examples):
        progress(number / len(examples), f"Locating the cartilage in {example.name}")
        image, labels = example.load()
        sparse = labels.crop(bounding_box(labels.array > 0)).downsample(1)
        if settings.centring == "bones":
            found.append(frames.frame_of_bones(labels))
        else:
            middle = (
                image.grid.corners if settings.centring == "scan" else sparse.points_of(*plates)
            )
            found.append(centred_on(image.grid, middle.mean(0)))
        spacings.append(image.grid.spacing)
        patterns.append(pattern(image, found[-1]))
        for plate in plates:
            points[plate].append(Volume(sparse.array, found[-1] @ sparse.affine).points_of(plate))
    pooled = {plate: np.vstack(clouds) for plate, clouds in points.items()}
    return ScanSummary(
        frames=found,
        spacing=np.median(spacings, axis=0),
        crop=_corners(np.vstack(list(pooled.values())), CROP_MARGIN),
        boxes={plate: _corners(cloud, PLATE_MARGIN) for plate, cloud in pooled.items()},
        centres={plate: cloud.mean(0) for plate, cloud in pooled.items()},
        template=np.mean(patterns, axis=0),
    )


def _corners(points: Array, margin: float) -> Array:
    return np.array([points.min(0) - margin, points.max(0) + margin])


def _prepared(
    example: TrainingCase, frame: Array, survey: ScanSummary, settings: KnnTraining
) -> tuple[FeatureBank, Array]:
    image, labels = example.load()
    image = frames.cropped(image, frame, survey.crop, survey.spacing)
    labels = frames.cropped(labels, frame, survey.crop, survey.spacing, nearest=True)
    return FeatureBank(frames.normalised(image, settings.normalisation)), labels.array


def _harvest(
    bank: FeatureBank, labels: Array, names: dict[int, list[str]], settings: KnnTraining, most: int,
    rng: np.random.Generator,
) -> dict[int, Harvest]:  # fmt: skip
    drawn = {
        plate: subsample(labels == plate, settings.subsampling, settings.background, most, rng)
        for plate in names
    }
    anywhere = np.sort(
        rng.integers(labels.size, size=RANGE_VOXELS * (settings.scaling == "per-image"))
    )
    groups = [anywhere, *(voxels for voxels, _ in drawn.values())]
    every = sorted({name for own in names.values() for name in own})
    values = bank.at(every, np.concatenate(groups), keep=False)
    spread, *parts = np.split(values, np.cumsum([len(group) for group in groups])[:-1])
    harvest = {}
    for (plate, own), samples in zip(names.items(), parts, strict=True):
        level = frames.plate_level(bank.image.array, labels == plate)
        gain = 1 / level if settings.normalisation == "cartilage" else 1
        columns = [every.index(name) for name in own]
        seen = adjusted(
            np.vstack([samples[:, columns], spread[:, columns]]), own, np.zeros(3), gain
        )
        harvest[plate] = Harvest(seen[: len(samples)], drawn[plate][1], _corners(seen, 0), level)
    return harvest


def _scaling(
    harvests: list[Harvest], names: list[str], survey: ScanSummary, settings: KnnTraining
) -> tuple[Array, Array]:
    """Offset and unit of each feature, from one scan's ranges or all scans' spread."""
    if settings.scaling == "per-image":
        low, high = harvests[0].range
        offset, unit = (low + high) / 2, (high - low) / 2
    else:
        pooled = np.vstack([harvest.features[:: len(harvests)] for harvest in harvests])
        offset, unit = pooled.mean(0, np.float64), pooled.std(0, np.float64)
    for column, feature in enumerate(FEATURES[name] for name in names):
        if feature.kind == "c":
            low, high = survey.crop[:, 2 - feature.axes[0]]
            per_image = settings.scaling == "per-image"
            offset[column] = low if per_image else offset[column]
            unit[column] = (high - low) / 4 if per_image else POSITION_UNIT
    return offset.astype(np.float32), np.maximum(unit, 1e-12).astype(np.float32)


def _sample_sets(
    harvests: list[Harvest],
    names: list[str],
    survey: ScanSummary,
    settings: KnnTraining,
    rng: np.random.Generator,
) -> tuple[list[SampleSet], list[str]]:
    """A plate's scaled samples, and the features that they keep."""
    if settings.scaling == "per-image":
        scaled = ((h, _scaling([h], names, survey, settings)) for h in harvests)
        return [
            SampleSet.of(h.features, h.labels, *scaling, SINGLE_CELL, rng) for h, scaling in scaled
        ], names
    features = np.vstack([harvest.features for harvest in harvests])
    labels = np.concatenate([harvest.labels for harvest in harvests])
    scans = np.repeat(np.arange(len(harvests)), [len(harvest.labels) for harvest in harvests])
    offset, unit = _scaling(harvests, names, survey, settings)
    weights = learn_weights((features - offset) / unit, labels, scans, rng)
    kept = np.sort(np.argsort(-weights)[:MOST_FEATURES])
    pooled = SampleSet.of(
        features[:, kept], labels, offset[kept], (unit / weights)[kept], POOLED_CELL, rng
    )
    return [pooled], [names[column] for column in kept]


def _select(
    examples: Sequence[TrainingCase],
    survey: ScanSummary,
    settings: KnnTraining,
    rng: np.random.Generator,
    progress: Progress,
) -> dict[int, list[str]]:
    every = list(THESIS_FEATURES)
    rankings: dict[int, list[list[str]]] = {plate: [] for plate in survey.boxes}
    rounds, done = len(rankings) * len(examples[:SELECTION_SCANS]), 0
    for example, frame in zip(examples[:SELECTION_SCANS], survey.frames, strict=False):
        knee = _prepared(example, frame, survey, settings)
        balanced = replace(settings, background="equal")
        harvests = _harvest(
            *knee, dict.fromkeys(rankings, every), balanced, settings.selection_samples, rng
        )
        for plate, harvest in harvests.items():
            offset, unit = _scaling([harvest], every, survey, settings)
            step = subprogress(progress, done / rounds, (done + 1) / rounds)
            chosen = forward_selection(
                (harvest.features - offset) / unit, harvest.labels, progress=step
            )
            rankings[plate].append([every[column] for column in chosen])
            done += 1
    return {plate: consensus(own) for plate, own in rankings.items()}
