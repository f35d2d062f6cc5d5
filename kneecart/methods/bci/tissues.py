"""Estimate the cartilage's signal in one scan (Fripp et al. 2007, section 2.2)."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array

ROUNDS = 25
NARROWEST = 0.03  # of the cartilage's signal


@dataclass(frozen=True)
class Gaussian:
    """One tissue's signal."""

    mean: float
    sd: float

    @classmethod
    def of(cls, values: Array) -> "Gaussian":
        """Estimate by median and quartiles, which other tissues among the values move little."""
        low, middle, high = np.percentile(values, [25, 50, 75])
        return cls(float(middle), max(float(high - low) / 1.349, NARROWEST))

    def probability(self, values: Array, widening: float = 1.0) -> Array:
        """Give the probability of cartilage for each value: a bell that stays 1 above the mean.

        The paper's is as wide as the tissue's Gaussian; `widening` multiplies that width.
        """
        return np.exp(-0.5 * (np.minimum(values - self.mean, 0) / (widening * self.sd)) ** 2)


def refine_cartilage_signal(values: Array, bone: Gaussian, cartilage: Gaussian) -> Gaussian:
    """Refine the cartilage's Gaussian by expectation maximisation on the samples over the bone.

    The mixture has three classes, which start at `bone`, at `cartilage`, and halfway between. It is
    fitted to a histogram of the `values`, which may have any shape.
    """
    means = np.array([bone.mean, (bone.mean + cartilage.mean) / 2, cartilage.mean])
    sds = np.array([bone.sd, abs(cartilage.mean - bone.mean) / 4 + NARROWEST, cartilage.sd])
    # Bright fluid is none of the three, and would widen the cartilage's class.
    counts, edges = np.histogram(values, 128, (0, cartilage.mean + 3 * cartilage.sd))
    levels, shares = (edges[:-1] + edges[1:])[:, None] / 2, np.full(3, 1 / 3)
    for _ in range(ROUNDS):
        densities = shares / sds * np.exp(-0.5 * ((levels - means) / sds) ** 2) + 1e-300
        members = densities / densities.sum(1, keepdims=True) * counts[:, None] + 1e-9
        shares, means = members.sum(0) / members.sum(), (members * levels).sum(0) / members.sum(0)
        sds = np.maximum(
            np.sqrt((members * (levels - means) ** 2).sum(0) / members.sum(0)), NARROWEST
        )
    return Gaussian(float(means[2]), float(sds[2]))
