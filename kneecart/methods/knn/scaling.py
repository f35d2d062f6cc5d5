"""Scale a plate's samples so that distances between them mean something, and index them."""

import numpy as np

from kneecart.image.volume import Array
from kneecart.methods.knn.catalogue import FEATURES
from kneecart.methods.knn.classifier import SampleSet
from kneecart.methods.knn.sampling import PlateSamples
from kneecart.methods.knn.settings import KnnTraining
from kneecart.methods.knn.summary import ScanSummary
from kneecart.methods.knn.weighting import learn_weights

MOST_FEATURES = 24
POSITION_UNIT = 6.0  # mm that weigh as one SD of a feature before weights are learned
POOLED_CELL, SINGLE_CELL = 400, 250  # samples


def find_scaling(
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


def build_sample_sets(
    per_scan: list[PlateSamples],
    names: list[str],
    summary: ScanSummary,
    settings: KnnTraining,
    rng: np.random.Generator,
) -> tuple[list[SampleSet], list[str]]:
    """Scale and index a plate's samples. Also returns the names of the features that stay."""
    if settings.scaling == "per-image":
        scaled = ((scan, find_scaling([scan], names, summary, settings)) for scan in per_scan)
        return [
            SampleSet.of(scan.features, scan.labels, *scaling, SINGLE_CELL, rng)
            for scan, scaling in scaled
        ], names
    features = np.vstack([samples.features for samples in per_scan])
    labels = np.concatenate([samples.labels for samples in per_scan])
    scans = np.repeat(np.arange(len(per_scan)), [len(samples.labels) for samples in per_scan])
    offset, unit = find_scaling(per_scan, names, summary, settings)
    weights = learn_weights((features - offset) / unit, labels, scans, rng)
    kept = np.sort(np.argsort(-weights)[:MOST_FEATURES])
    pooled = SampleSet.of(
        features[:, kept], labels, offset[kept], (unit / weights)[kept], POOLED_CELL, rng
    )
    return [pooled], [names[column] for column in kept]
