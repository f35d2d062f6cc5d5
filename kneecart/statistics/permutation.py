"""Where two groups' maps differ: a permutation test, corrected over the vertices.

Thousands of vertices are tested, so some would differ by chance. The groups are therefore dealt
out anew many times, and each time the largest |t| of the whole map is noted. A vertex's p value is
the share of those that reach its own |t| (the maximum statistic of Nichols and Holmes 2002). If the
groups do not differ, any vertex falls under 0.05 in at most 5 % of studies.

It is people who are dealt out. Someone with both knees in one group counts once, with their mean.
Someone with a knee in each group stays in both, and the two knees may only change places.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from kneecart.image.volume import Array
from kneecart.statistics.estimates import describe, ratio, sum_by_person

PERMUTATIONS_AT_ONCE = 200
TIE = 1e-4  # relative; the same grouping must count as reaching itself, whatever the rounding


@dataclass(frozen=True)
class MapTest:
    """Welch's `t` and the corrected `p` at each vertex; NaN where a group has too few people."""

    t: Array
    p: Array


def permutation_test(
    maps: Array, people: Array, first: Array, permutations: int, seed: int = 0
) -> MapTest:
    """Test the knees that `first` `(knees,)` marks against the others.

    `maps` is `(knees, vertices)` with NaN for a missing value, and `people` `(knees,)` numbers the
    person of each knee.
    """
    # A unit is a person's knees in one group. Someone who is in both has two units, side by side.
    units = 2 * people + first
    person, labels = np.divmod(np.unique(units), 2)
    welch = _WelchT(ratio(*sum_by_person(maps, units)))
    pairs = np.flatnonzero(np.diff(person) == 0)
    singles = np.setdiff1d(np.arange(len(person)), [pairs, pairs + 1])
    rng = np.random.default_rng(seed)

    def deal(size: tuple[int, int]) -> Array:
        dealt = np.empty(size)
        dealt[:, singles] = rng.permuted(np.tile(labels[singles], (size[0], 1)), axis=1)
        dealt[:, pairs] = rng.integers(2, size=(size[0], len(pairs)))
        dealt[:, pairs + 1] = 1 - dealt[:, pairs]
        return dealt

    def largest(dealt: Array, axis: int) -> Array:
        return np.fmax.reduce(np.abs(welch(np.moveaxis(dealt, axis, -1))), -1, initial=0)

    by_chance = stats.monte_carlo_test(
        labels.astype(float), deal, largest, n_resamples=permutations,
        batch=PERMUTATIONS_AT_ONCE, alternative="greater",
    ).null_distribution  # fmt: skip
    t = welch(labels)
    reached = permutations - np.searchsorted(np.sort(by_chance), np.abs(t) * (1 - TIE))
    return MapTest(t, np.where(np.isnan(t), np.nan, (reached + 1) / (permutations + 1)))


class _WelchT:
    """Welch's t at every vertex for many groupings at once, as three matrix products."""

    def __init__(self, maps: Array) -> None:
        known = np.isfinite(maps)
        _, mean, sd = describe(maps)
        # Standardised, so that single precision is enough for the sums of squares.
        scores = (maps - mean.astype(np.float32)) * ratio(np.ones(1), sd).astype(np.float32)
        scores = np.nan_to_num(scores, copy=False).astype(np.float32, copy=False)
        self.powers = known.astype(np.float32), scores, scores**2
        self.totals = [power.sum(0, float) for power in self.powers]

    def __call__(self, labels: Array) -> Array:
        """Give `(..., vertices)` for `labels` `(..., units)`, which are 1 for the first group."""
        one = [(labels.astype(np.float32) @ power).astype(float) for power in self.powers]
        other = [total - part for total, part in zip(self.totals, one, strict=True)]
        means, variance = [], np.full_like(one[0], 1e-6)  # keeps t finite where neither varies
        for n, sums, squares in (one, other):
            means.append(ratio(sums, n))
            variance += ratio(np.maximum(squares - sums * means[-1], 0), n * (n - 1))
        return (means[0] - means[1]) / np.sqrt(variance)
