"""Drop the background samples that no vote depends on. The thesis has no such step.

Nearly all samples are background, and most of those look nothing like the plate. A model of limited
size does better to draw many more, and keep only the plate's and their lookalikes.
"""

from dataclasses import replace

import numpy as np

from kneecart.image.volume import Array
from kneecart.methods.knn.classifier import KnnClassifier
from kneecart.methods.knn.sampling import PlateSamples, TrainingSamples
from kneecart.methods.knn.scaling import build_sample_sets
from kneecart.methods.knn.settings import KnnSettings, KnnTraining

PROBE = KnnSettings(k=30)
CLEAR_SHARE = 0.04
"""Of the clear background, which must still outvote the plate for voxels far from it."""


def condense(
    samples: TrainingSamples, settings: KnnTraining, most: int, rng: np.random.Generator
) -> TrainingSamples:
    """Keep up to `most` samples of each scan and plate."""
    condensed: list[dict[int, PlateSamples]] = [{} for _ in samples.per_scan]
    for plate, names in samples.names.items():
        scans = {n: scan[plate] for n, scan in enumerate(samples.per_scan) if plate in scan}
        thinned = [own.take(slice(None, None, settings.condensing)) for own in scans.values()]
        sets, kept = build_sample_sets(thinned, names, samples.summary, settings, rng)
        probe, columns = KnnClassifier(sets, PROBE), [names.index(name) for name in kept]
        for n, own in scans.items():
            needed = choose_needed(probe, own.features[:, columns], own.labels, most, rng)
            condensed[n][plate] = own.take(needed)
    return replace(samples, per_scan=condensed)


def choose_needed(
    probe: KnnClassifier, features: Array, labels: Array, most: int, rng: np.random.Generator
) -> Array:
    """Choose up to `most` of one scan's `(samples, features)`, and return their indices.

    `labels` are true for the plate. Background is clear if none of its neighbours in the classifier
    `probe` is of the plate. If too many samples are left they are thinned evenly, so that votes
    stay fair.
    """
    needed = labels | (probe(features) > 0) | (rng.random(len(labels)) < CLEAR_SHARE)
    return np.sort(rng.permutation(np.flatnonzero(needed))[:most])
