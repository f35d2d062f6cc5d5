"""A small multilayer perceptron for two classes."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from kneecart.image.volume import Array
from kneecart.learning.libraries import scikit_learn

HIDDEN = (64, 32)
SCHEDULE = ((3e-3, 0.5), (1e-3, 0.3), (2e-4, 0.2))  # learning rate, share of the steps
BATCH = 256
BLOCK = 2000  # rows that stay in the processor's cache


@dataclass(frozen=True)
class Perceptron:
    """Each layer's weights, with the bias as the last row."""

    layers: tuple[Array, ...]

    @classmethod
    def fitted(
        cls, features: Array, labels: Array, steps: int, rng: np.random.Generator,
        *, penalty: float = 0.5, hidden: tuple[int, int] = HIDDEN, batch: int = BATCH,
    ) -> "Perceptron":  # fmt: skip
        """By Adam on the cross-entropy, with a falling learning rate."""
        offset, unit = features.mean(0), features.std(0)
        unit[unit < 1e-6] = 1
        network = scikit_learn("neural_network").MLPClassifier(
            hidden, alpha=penalty, batch_size=batch, max_iter=1, warm_start=True,
            random_state=int(rng.integers(2**31)),
        )  # fmt: skip
        for rate, share in SCHEDULE:
            drawn = rng.integers(len(labels), size=round(share * steps) * batch)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", scikit_learn("exceptions").ConvergenceWarning)
                network.set_params(learning_rate_init=rate)
                network.fit((features[drawn] - offset) / unit, labels[drawn])
        layers = [np.vstack(pair) for pair in zip(network.coefs_, network.intercepts_, strict=True)]
        layers[0][:-1] /= unit[:, None]
        layers[0][-1] -= offset @ layers[0][:-1]
        return cls(tuple(layer.astype(np.float32) for layer in layers))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> "Perceptron":
        """The inverse of `as_arrays`."""
        return cls(tuple(arrays[f"{prefix}_layer{n}"] for n in range(len(HIDDEN) + 1)))

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """For a model file."""
        return {f"{prefix}_layer{n}": layer for n, layer in enumerate(self.layers)}

    def __call__(self, features: Array) -> Array:
        """The probability of the class `True` for each row."""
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
