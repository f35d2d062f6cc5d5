"""Means, SDs and standardised response means of groups of knees, with 95 % intervals.

All functions take a table `(knees, columns)` with NaN for a missing value, and treat each column
alone. `people` `(knees,)` numbers the person of each knee.

A person's two knees are alike, so they tell less than those of two people. Where there are such
pairs, a mean's standard error therefore comes from a bootstrap that draws whole people. Intervals
are Student's with that error and the people's degrees of freedom. Without pairs they are the
textbook's, and unlike the bootstrap's percentiles they stay wide enough in a small study.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from kneecart.image.volume import Array

CONFIDENCE = 0.95
RESAMPLES, RESAMPLES_AT_ONCE = 2000, 250


@dataclass(frozen=True)
class Estimates:
    """What one group shows. Each field is `(columns,)`, and NaN where there are too few knees."""

    n: Array
    people: Array
    mean: Array
    sd: Array
    error: Array
    """The mean's standard error."""

    @property
    def interval(self) -> Array:
        """The mean's lower and upper limit, `(2, columns)`."""
        return _interval(self.mean, self.error, self.people - 1)

    @property
    def srm(self) -> Array:
        """The standardised response mean of a change: its mean over its SD."""
        return ratio(self.mean, self.sd)

    @property
    def design_effect(self) -> Array:
        """How many of these knees tell as much about the mean as one of an unrelated person."""
        return ratio(self.n * self.error**2, self.sd**2)

    @property
    def srm_interval(self) -> Array:
        """The limits `(2, columns)`, by the large-sample variance 1 / n + SRM² / (2 (n - 1))."""
        variance = ratio(self.design_effect, self.n) + ratio(self.srm**2, 2 * (self.people - 1))
        return _interval(self.srm, np.sqrt(variance), np.inf)


@dataclass(frozen=True)
class Difference:
    """One group's means less another's, `(columns,)` each."""

    value: Array
    error: Array
    freedom: Array
    """The degrees of freedom of the error."""

    @property
    def interval(self) -> Array:
        """The lower and upper limit, `(2, columns)`."""
        return _interval(self.value, self.error, self.freedom)

    @property
    def p(self) -> Array:
        """The two-sided p value of no difference, for each column alone."""
        return 2 * stats.t.sf(np.abs(ratio(self.value, self.error)), self.freedom)


def estimate(values: Array, people: Array, seed: int = 0) -> Estimates:
    """Describe one group's knees."""
    n, mean, sd = describe(values)
    sums, counts = sum_by_person(values, people)
    persons = np.count_nonzero(counts, axis=0)
    error = ratio(sd, np.sqrt(n))
    if len(sums) < len(values):
        resampled = _resampled_error(
            lambda drawn: ratio(drawn @ sums, drawn @ counts), len(sums), seed
        )
        error = np.where(persons < n, resampled * np.sqrt(ratio(persons, persons - 1)), error)
    return Estimates(n, persons, mean, sd, error)


def difference(values: Array, people: Array, first: Array, seed: int = 0) -> Difference:
    """Compare the knees that `first` `(knees,)` marks with the others, by Welch's test.

    A person may have a knee in each group. Both are then drawn together, which pairs them.
    """
    one, other = (estimate(values[chosen], people[chosen], seed) for chosen in (first, ~first))
    variance = one.error**2 + other.error**2
    freedom = ratio(variance**2, sum(ratio(g.error**4, g.people - 1) for g in (one, other)))
    if np.intersect1d(people[first], people[~first]).size:
        (sums, counts), (other_sums, other_counts) = (
            sum_by_person(np.where(chosen[:, None], values, np.nan), people)
            for chosen in (first, ~first)
        )

        def resampled(drawn: Array) -> Array:
            means = ratio(drawn @ sums, drawn @ counts)
            return means - ratio(drawn @ other_sums, drawn @ other_counts)

        persons = np.count_nonzero(counts + other_counts, axis=0)
        variance = _resampled_error(resampled, len(sums), seed) ** 2 * ratio(persons, persons - 1)
        freedom = np.minimum(freedom, persons - 1)
    return Difference(one.mean - other.mean, np.sqrt(variance), freedom)


def describe(values: Array) -> tuple[Array, Array, Array]:
    """Each column's number of values, their mean, and their sample SD."""
    known = np.isfinite(values)
    n = known.sum(0)
    mean = ratio(values.sum(0, float, where=known), n)
    squares = np.square(values - mean.astype(values.dtype)).sum(0, float, where=known)
    sd = np.sqrt(ratio(squares, n - 1))
    return n, mean, np.where(sd < 1e-12 * np.abs(mean), 0, sd)  # equal values leave only rounding


def sum_by_person(values: Array, people: Array) -> tuple[Array, Array]:
    """Each person's sum and number of values, as two arrays `(people, columns)`."""
    _, person = np.unique(people, return_inverse=True)
    owns = sparse.csr_array((np.ones(len(person), values.dtype), (person, np.arange(len(person)))))
    known = np.isfinite(values)
    return owns @ np.where(known, values, 0), owns @ known.astype(values.dtype)


def ratio(above: Array, below: Array | int) -> Array:
    """The quotient, or NaN where `below` is not positive."""
    return above / np.where(np.greater(below, 0), below, np.nan)


def _resampled_error(statistic: Callable[[Array], Array], people: int, seed: int) -> Array:
    """Bootstrap the SD of a statistic, which takes how often each person is drawn.

    With such counts `(resamples, people)`, all columns' sums are one matrix product.
    """
    if people < 2:
        return statistic(np.ones((1, people)))[0] * np.nan

    def of_people(drawn: Array, axis: int) -> Array:
        rows = np.moveaxis(drawn, axis, -1).reshape(-1, people).astype(np.intp)
        cells = rows + people * np.arange(len(rows))[:, None]
        times = np.bincount(cells.ravel(), minlength=rows.size).reshape(rows.shape)
        return statistic(times.astype(float)).T.reshape(-1, *drawn.shape[:-1])

    # SciPy warns that its own limits are NaN where a resample holds no value. They are not used.
    with warnings.catch_warnings(action="ignore"):
        resampled = stats.bootstrap(
            (np.arange(people),), of_people, n_resamples=RESAMPLES, batch=RESAMPLES_AT_ONCE,
            method="percentile", random_state=np.random.default_rng(seed),
        )  # fmt: skip
    return describe(resampled.bootstrap_distribution.T)[2]


def _interval(centre: Array, error: Array, freedom: Array | float) -> Array:
    half = error * stats.t.ppf((1 + CONFIDENCE) / 2, freedom)
    return np.array([centre - half, centre + half])
