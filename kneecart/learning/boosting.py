"""AdaBoost on decision stumps (Freund and Schapire 1997)."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.learning.stored import StoredArrays


@dataclass(frozen=True)
class AdaBoost(StoredArrays):
    """A two-class classifier that is a weighted vote of decision stumps.

    A stump compares one feature with a threshold, and adds its weight to the score if the feature
    is above it, or else subtracts it. Each field has one value for each stump.
    """

    feature: Array
    threshold: Array
    weight: Array

    @classmethod
    def train(
        cls,
        features: Array,
        labels: Array,
        rounds: int,
        cuts: int = 15,
        features_per_round: int | None = None,
    ) -> "AdaBoost":
        """Train on `(samples, features)` and boolean labels, one stump in each of `rounds`.

        Each round takes the stump that does best on the weighted samples, and then raises the
        weights of those that it got wrong. Both classes start with the same total weight.
        Thresholds are tried at `cuts` quantiles of each feature.

        With `features_per_round`, a round may choose only among the next so many features, so that
        a few easy ones do not decide everything.
        """
        thresholds = np.quantile(features, np.arange(1, cuts + 1) / (cuts + 1), axis=0)
        signs = np.where(labels, 1, -1).astype(np.float32)
        weights = 1 / np.where(labels, labels.sum(), (~labels).sum()).astype(np.float32)
        count, stumps = features_per_round or features.shape[1], []
        for step in range(rounds):
            columns = (step * count + np.arange(count)) % features.shape[1]
            if features_per_round or not step:
                above = features[:, None, columns] > thresholds[:, columns]
                votes = np.where(above, np.float32(1), np.float32(-1))
            weights /= weights.sum()
            edges = np.tensordot(weights * signs, votes, 1)
            cut, best = np.unravel_index(np.abs(edges).argmax(), edges.shape)
            alpha = np.arctanh(np.clip(edges[cut, best], -0.98, 0.98))
            weights *= np.exp(-alpha * signs * votes[:, cut, best])
            stumps.append((columns[best], thresholds[cut, columns[best]], alpha))
        return cls(*map(np.array, zip(*stumps, strict=True)))

    def __call__(self, features: Array) -> Array:
        """Score `(..., features)`: half the log-odds of the class `True`, so over 0 means it."""
        above = (features[..., self.feature] > self.threshold).astype(np.float32)
        return 2 * above @ self.weight.astype(np.float32) - self.weight.sum()
