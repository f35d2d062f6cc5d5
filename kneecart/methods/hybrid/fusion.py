"""Decide, by the learned fusion, which voxels belong to a plate."""

import numpy as np

from kneecart.filters.separable import smooth
from kneecart.image.volume import Array, Volume
from kneecart.labels.structures import LABEL_OF
from kneecart.learning.perceptron import Perceptron
from kneecart.methods.extras import Extras
from kneecart.methods.hybrid.evidence import Evidence
from kneecart.methods.knn.postprocess import Claim

SMOOTHING = 0.3  # mm
THRESHOLD = 0.45  # the best for Dice is half the Dice that can be reached


def probability_maps(extras: Extras) -> dict[int, Volume]:
    """Give a k-NN prediction's probability maps by each plate's label, in place of its key."""
    return {LABEL_OF[key]: volume for key, volume in extras.probabilities.items()}


def classify_candidates(evidence: Evidence, classifier: Perceptron, spacing: Array) -> Claim:
    """Classify a plate's candidate voxels, smooth the probabilities, and threshold them.

    `spacing` is the scan's voxel size in mm.
    """
    probability = np.zeros(evidence.candidates.shape, np.float32)
    probability[evidence.candidates] = classifier(evidence.features)
    probability = smooth(probability, SMOOTHING, spacing, 3)
    return Claim(evidence.box, (probability > THRESHOLD) & evidence.candidates, probability)
