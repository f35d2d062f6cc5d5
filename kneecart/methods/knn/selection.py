"""Forward feature selection with cross-validation (thesis section 4.1.3.3)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kneecart.image.volume import Array
from kneecart.methods.knn.catalogue import FEATURES
from kneecart.progress import Progress, silent

FOLDS, RANKED, KEPT = 10, 20, 18
NEIGHBOURS = 15  # fewer than in segmentation, as the samples are far fewer


def forward_selection(
    samples: Array, is_plate: Array, count: int = RANKED, progress: Progress = silent
) -> list[int]:
    """Rank the `count` most useful columns of scaled `(samples, features)`, the best first.

    Starting from none, each round adds the column with which k-NN predicts `is_plate` best. The
    measure is the Brier score, the mean squared difference between vote and truth, under ten-fold
    cross-validation: samples of one fold are put infinitely far from each other. All pairwise
    distances are kept, so memory grows with the square of the samples.
    """
    order = np.argsort(~is_plate, kind="stable")
    columns, truth = np.ascontiguousarray(samples[order].T, np.float32), is_plate[order]
    fold = np.arange(len(truth)) % FOLDS
    distances = np.where(fold[:, None] == fold, np.inf, 0).astype(np.float32)

    def with_column(column: int) -> Array:
        gaps = columns[column, :, None] - columns[column]
        gaps *= gaps
        gaps += distances
        return gaps

    def error(column: int) -> float:
        trial = with_column(column)
        near = trial <= np.partition(trial, NEIGHBOURS - 1)[:, NEIGHBOURS - 1, None]
        votes = np.count_nonzero(near[:, : truth.sum()], 1) / np.count_nonzero(near, 1)
        return float(np.mean((votes - truth) ** 2))

    chosen: list[int] = []
    while len(chosen) < min(count, len(columns)):
        progress(len(chosen) / count, "Selecting features")
        chosen.append(min((c for c in range(len(columns)) if c not in chosen), key=error))
        distances = with_column(chosen[-1])
    return chosen


def merge_rankings(rankings: Sequence[Sequence[str]], count: int = KEPT) -> list[str]:
    """Choose `count` feature names from several scans' rankings, by the thesis's three rules.

    First come features that at least two scans chose, then those that two chose at different
    scales, and then those that any one scan ranked highest.
    """
    exact = Counter(name for ranking in rankings for name in ranking)
    similar = Counter(family for r in rankings for family in {FEATURES[name].family for name in r})

    def priority(name: str) -> tuple[bool, bool, int]:
        rank = min(ranking.index(name) for ranking in rankings if name in ranking)
        return exact[name] < 2, similar[FEATURES[name].family] < 2, rank

    return sorted(exact, key=priority)[:count]
