"""Values that lie far from their group's."""

import numpy as np
from scipy import stats

from kneecart.image.volume import Array

OUTLYING = 3.5  # robust SDs (Iglewicz and Hoaglin 1993)
FEWEST_KNEES = 5  # for a median that one outlier cannot move


def robust_scores(values: Array, groups: Array) -> Array:
    """Say by how many SDs each of `values` `(knees,)` lies above its group's median.

    The SD is that of all groups together, from the median absolute deviation, which outliers do
    not inflate. A small group is held against the median of all. Scores are NaN for missing values,
    and everywhere if there are too few knees or most are equal.
    """
    known, scores = np.isfinite(values), np.full(len(values), np.nan)
    if known.sum() < FEWEST_KNEES:
        return scores
    offsets = values - np.median(values[known])
    for group in np.unique(groups):
        if (members := known & (groups == group)).sum() >= FEWEST_KNEES:
            offsets[members] -= np.median(offsets[members])
    spread = stats.median_abs_deviation(offsets[known], scale="normal")
    return offsets / spread if spread > 1e-9 else scores
