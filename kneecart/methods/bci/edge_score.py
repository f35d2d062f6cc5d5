"""A learned score of the heights over a vertex, whose softmax is the chance of each being the edge.

It is a weighted sum of the terms, as in a conditional logit model, plus one small hidden layer. The
layer lets terms act together: a bright sample is fluid over darker cartilage, and else cartilage.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from kneecart.image.volume import Array
from kneecart.learning.stored import StoredArrays

HIDDEN = 16  # units
STEPS, BATCH, RATE = 900, 128, 0.04  # of the training; a batch is of vertices
MOST_PASSES = 12  # over the vertices, so that a few are not learned by heart
DECAY = 0.002  # of the hidden layer's weights


@dataclass(frozen=True)
class EdgeScore(StoredArrays):
    """`terms @ linear + relu(terms @ hidden + offsets) @ output`."""

    linear: Array
    hidden: Array
    offsets: Array
    output: Array

    @classmethod
    def weighted_sum(cls, weights: Array) -> "EdgeScore":
        """Make a score without hidden units."""
        return cls(weights, np.zeros((len(weights), 0)), np.zeros(0), np.zeros(0))

    @classmethod
    def train(
        cls, terms: Array, allowed: Array, chosen: Array, rng: np.random.Generator
    ) -> "EdgeScore":
        """Fit it so that a softmax over each vertex's `allowed` heights predicts the `chosen` one.

        `terms` is `(vertices, heights, terms)`. The cross-entropy is minimised by Adam (Kingma and
        Ba 2015), on standardised terms. Without vertices, all heights score alike.
        """
        count = terms.shape[2]
        if not len(chosen):
            return cls.weighted_sum(np.zeros(count))
        mean, sd = terms[allowed].mean(0), terms[allowed].std(0) + 0.05
        terms = (terms - mean) / sd
        start = np.zeros(count), rng.normal(0, 0.25, (count, HIDDEN)), *np.zeros((2, HIDDEN))
        parts = [part.astype(np.float32) for part in start]
        averages, squares = ([np.zeros_like(part) for part in parts] for _ in range(2))
        steps = min(STEPS, MOST_PASSES * len(chosen) // BATCH + 1)
        for step in range(steps):
            batch = rng.integers(len(chosen), size=BATCH)
            slopes = cls(*parts).gradient(terms[batch], allowed[batch], chosen[batch])
            for n, slope in enumerate(slopes):
                averages[n] += 0.1 * (slope - averages[n])
                squares[n] += 0.01 * (slope**2 - squares[n])
                size = np.sqrt(squares[n] / (1 - 0.99 ** (step + 1))) + 1e-7
                parts[n] -= RATE * (1 - step / steps) * averages[n] / size
        linear, hidden, offsets, output = parts
        return cls(linear / sd, hidden / sd[:, None], offsets - mean / sd @ hidden, output)

    def __call__(self, terms: Array) -> Array:
        """Score `(..., terms)`. A score that was trained on fewer terms ignores the last ones."""
        terms = terms[..., : len(self.linear)]
        return terms @ self.linear + np.maximum(terms @ self.hidden + self.offsets, 0) @ self.output

    def gradient(self, terms: Array, allowed: Array, chosen: Array) -> list[Array]:
        """Give the slope, for each field, of the mean cross-entropy plus the weights' decay."""
        rows = terms.reshape(-1, terms.shape[2])
        units = np.maximum(rows @ self.hidden + self.offsets, 0)
        scores = (rows @ self.linear + units @ self.output).reshape(allowed.shape)
        errors = special.softmax(np.where(allowed, scores, -np.inf), axis=1)
        errors[np.arange(len(chosen)), chosen] -= 1
        errors = errors.ravel() / len(chosen)
        behind = errors[:, None] * self.output * (units > 0)
        return [
            errors @ rows,
            rows.T @ behind + DECAY * self.hidden,
            behind.sum(0),
            errors @ units + DECAY * self.output,
        ]
