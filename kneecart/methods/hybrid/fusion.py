"""Decide which voxels belong to a plate: by the learned fusion, or by a plain intersection."""

import numpy as np

from kneecart.filters.separable import smooth
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Volume, bounding_box
from kneecart.labels.structures import LABEL_OF
from kneecart.learning.perceptron import Perceptron
from kneecart.methods.extras import Extras
from kneecart.methods.hybrid.evidence import Evidence
from kneecart.methods.hybrid.settings import HybridSettings
from kneecart.methods.knn.postprocess import Claim

SMOOTHING = 0.3  # mm


def probability_maps(extras: Extras) -> dict[int, Volume]:
    """Give a k-NN prediction's probability maps by each plate's label, in place of its key."""
    return {LABEL_OF[key]: volume for key, volume in extras.probabilities.items()}


def classify_candidates(
    evidence: Evidence, classifier: Perceptron, spacing: Array, settings: HybridSettings
) -> Claim:
    """Classify a plate's candidate voxels, smooth the probabilities, and threshold them.

    `spacing` is the scan's voxel size in mm.
    """
    weight, learned = settings.knn_weight, classifier(evidence.features)
    probability = np.zeros(evidence.candidates.shape, np.float32)
    probability[evidence.candidates] = (1 - weight) * learned + weight * evidence.votes
    probability = smooth(probability, SMOOTHING, spacing, 3)
    region = (probability > settings.fusion_threshold) & evidence.candidates
    return Claim(evidence.box, region, probability)


def intersect(plate: int, knn_labels: Volume, fitted: Array, probability: Volume) -> Claim:
    """Keep the voxels to which k-NN and the appearance model both give the plate's label.

    `fitted` are the model's labels on the grid of `knn_labels`, which must hold the plate. The
    claim's probability is k-NN's `probability` inside the fitted plate, and 0 outside.
    """
    box = bounding_box((fitted == plate) | (knn_labels.array == plate))
    inside = fitted[box] == plate
    votes = resample(probability, knn_labels.grid.crop(box)).array
    return Claim(box, inside & (knn_labels.array[box] == plate), votes * inside)
