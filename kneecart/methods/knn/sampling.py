"""Draw the training voxels of one scan, and compute their features (thesis section 4.1.3.2)."""

from dataclasses import dataclass, replace

import numpy as np

from kneecart.image.volume import Array
from kneecart.methods.base import TrainingCase
from kneecart.methods.knn import frame as frames
from kneecart.methods.knn.classifier import adjust_features
from kneecart.methods.knn.features import FeatureBank
from kneecart.methods.knn.settings import KnnTraining
from kneecart.methods.knn.subsampling import subsample
from kneecart.methods.knn.summary import ScanSummary, corners_around

RANGE_VOXELS = 200_000  # on which a feature's range in an image is found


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


def prepare_case(
    case: TrainingCase, frame: Array, summary: ScanSummary, settings: KnnTraining
) -> tuple[FeatureBank, Array]:
    """Load a case, and crop and normalise it as a scan to be segmented would be."""
    image, labels = case.load()
    image = frames.crop_in_frame(image, frame, summary.crop, summary.spacing)
    labels = frames.crop_in_frame(labels, frame, summary.crop, summary.spacing, nearest=True)
    return FeatureBank(frames.normalise_intensity(image, settings.normalisation)), labels.array


def draw_samples(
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
            features[: len(samples)], drawn[plate][1], corners_around(features, 0), level
        )
    return result
