"""Drop the background samples that no vote depends on. The thesis has no such step.

Nineteen of twenty samples are background, and most of those look nothing like the plate. A model of
limited size does better to draw many more, and keep only the plate's and their lookalikes.
"""

import numpy as np

from kneecart.image.volume import Array
from kneecart.methods.knn.classifier import KnnClassifier
from kneecart.methods.knn.settings import KnnSettings

PROBE = KnnSettings(k=30)
CLEAR_SHARE = 0.04
"""Of the clear background, which must still outvote the plate for voxels far from it."""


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
