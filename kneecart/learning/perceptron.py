"""A small multilayer perceptron for two classes, trained by scikit-learn and run with NumPy."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from kneecart.image.volume import Array
from kneecart.learning.libraries import import_scikit_learn

HIDDEN = (64, 32)
SCHEDULE = ((3e-3, 0.5), (1e-3, 0.3), (2e-4, 0.2))  # learning rate, share of the steps
BATCH = 256
BLOCK = 2000  # rows that stay in the processor's cache


@dataclass(frozen=True)
class Perceptron:
    """Two hidden layers of rectified linear units, and one logistic output."""

    layers: tuple[Array, ...]
    """Each layer's weights `(inputs + 1, outputs)`, with the bias as the last row."""

    @classmethod
    def train(
        cls, features: Array, labels: Array, steps: int, rng: np.random.Generator, *, penalty: float
    ) -> "Perceptron":
        """Train on `(samples, features)` and boolean labels, for `steps` batches.

        Adam minimises the cross-entropy plus an L2 `penalty`, with a falling learning rate. The
        features are standardised for training, and that is then folded into the first layer, so the
        result takes them in their own units.
        """
        offset, unit = features.mean(0), features.std(0)
        unit[unit < 1e-6] = 1
        network = import_scikit_learn("neural_network").MLPClassifier(
            HIDDEN, alpha=penalty, batch_size=BATCH, max_iter=1, warm_start=True,
            random_state=int(rng.integers(2**31)),
        )  # fmt: skip
        unconverged = import_scikit_learn("exceptions").ConvergenceWarning  # each fit is one pass
        for rate, share in SCHEDULE:
            rows = rng.integers(len(labels), size=round(share * steps) * BATCH)
            network.set_params(learning_rate_init=rate)
            with warnings.catch_warnings(action="ignore", category=unconverged):
                network.fit((features[rows] - offset) / unit, labels[rows])
        layers = [np.vstack(pair) for pair in zip(network.coefs_, network.intercepts_, strict=True)]
        layers[0][:-1] /= unit[:, None]
        layers[0][-1] -= offset @ layers[0][:-1]
        return cls(tuple(layer.astype(np.float32) for layer in layers))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> "Perceptron":
        """The inverse of `as_arrays`."""
        return cls(tuple(arrays[f"{prefix}_layer{n}"] for n in range(len(HIDDEN) + 1)))

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """Name the layers for a model file."""
        return {f"{prefix}_layer{n}": layer for n, layer in enumerate(self.layers)}

    def __call__(self, features: Array) -> Array:
        """Give the probability of the class `True` for each row of `(samples, features)`."""
        result = np.empty(len(features), np.float32)
        for start in range(0, len(features), BLOCK):
            values = features[start : start + BLOCK]
            for layer in self.layers[:-1]:
                values = values @ layer[:-1]
                values += layer[-1]
                np.maximum(values, 0, out=values)
            last = self.layers[-1][:, 0]
            result[start : start + BLOCK] = special.expit(values @ last[:-1] + last[-1])
        return result
