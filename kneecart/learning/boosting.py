"""AdaBoost on decision stumps (Freund and Schapire 1997)."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.learning.stored import Stored


@dataclass(frozen=True)
class Boosted(Stored):
    """Each stump adds its weight where its feature is above the threshold, or subtracts it."""

    feature: Array
    threshold: Array
    weight: Array

    @classmethod
    def fitted(
        cls, features: Array, labels: Array, rounds: int, cuts: int = 15, choice: int | None = None
    ) -> "Boosted":
        """Thresholds are tried at `cuts` quantiles. Both classes start with equal weight.

        With a `choice`, each round has only the next so many features, so that a few easy ones do
        not decide everything.
        """
        thresholds = np.quantile(features, np.arange(1, cuts + 1) / (cuts + 1), axis=0)
        signs = np.where(labels, 1, -1).astype(np.float32)
        weights = 1 / np.where(labels, labels.sum(), (~labels).sum()).astype(np.float32)
        count, stumps = choice or features.shape[1], []
        for step in range(rounds):
            columns = (step * count + np.arange(count)) % features.shape[1]
            if choice or not step:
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
        """Half the log-odds of the class `True`, for features `(..., count)`."""
        above = (features[..., self.feature] > self.threshold).astype(np.float32)
        return 2 * above @ self.weight.astype(np.float32) - self.weight.sum()
