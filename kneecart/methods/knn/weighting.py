"""Learn how much each feature should count in the distance. The thesis has no such step.

This is neighbourhood components analysis with one weight a feature: the k-NN vote is replaced by a
soft one that can be differentiated, and the weights descend its error. A sample's neighbours come
from other scans only, so a feature that merely tells scans apart gains nothing.
"""

import numpy as np

from kneecart.image.volume import Array

STEPS, BATCH, RATE, FIRST_WEIGHT = 150, 1200, 0.03, 0.6


def soft_error_gradient(
    weights: Array, queries: Array, neighbours: Array, truth: Array, labels: Array, barred: Array
) -> Array:
    """Differentiate the mean squared error of a soft vote by the features' `weights`.

    Each of the `queries` `(q, features)` takes the mean of the `labels` of the `neighbours`
    `(n, features)`, weighted by `exp(-distance^2)`, and is compared with its `truth`. Pairs that
    are true in `barred` `(q, n)` do not vote. Returns `(features,)`.
    """
    a, b = queries * weights, neighbours * weights
    nearness = np.where(barred, -1e9, 2 * a @ b.T - (b * b).sum(1))
    shares = np.exp(np.maximum(nearness - nearness.max(1, keepdims=True), -40))
    shares /= shares.sum(1, keepdims=True)
    vote = shares @ labels
    pull = shares * (labels - vote[:, None]) * (vote - truth)[:, None]
    return 4 * (2 * (queries * (pull @ b)).sum(0) - pull.sum(0) @ (neighbours * b)) / len(queries)


def learn_weights(samples: Array, labels: Array, scans: Array, rng: np.random.Generator) -> Array:
    """Learn a positive weight for each column of standardised `(samples, features)`.

    `scans` says which scan each sample is from. With a single scan, a sample is only kept from
    voting for itself. The optimiser is Adam, on random batches.
    """
    weights = np.full(samples.shape[1], FIRST_WEIGHT, np.float32)
    mean, square = np.zeros((2, len(weights)), np.float32)
    labels = labels.astype(np.float32)
    groups = scans if np.ptp(scans) else np.arange(len(scans))
    for step in range(1, STEPS + 1):
        queries = rng.integers(len(samples), size=BATCH)
        neighbours = rng.integers(len(samples), size=2 * BATCH)
        barred = groups[queries, None] == groups[neighbours]
        gradient = soft_error_gradient(
            weights,
            samples[queries],
            samples[neighbours],
            labels[queries],
            labels[neighbours],
            barred,
        )
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        scale = np.sqrt(square / (1 - 0.99**step)) + 1e-9
        weights -= RATE * (1 - step / STEPS) * mean / (1 - 0.9**step) / scale
    return np.maximum(np.abs(weights), 0.01)
