"""Quantiles of weighted values, which NumPy has only from version 2 on."""

from collections.abc import Sequence

import numpy as np

from kneecart.image.volume import Array


def weighted_quantiles(values: Array, weights: Array, shares: Sequence[float]) -> Array:
    """For each share, the smallest value at or below which that share of all weight lies.

    `values` and `weights` are `(n,)`. This is the inverse of the cumulative distribution, so no
    value is interpolated.
    """
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order], dtype=np.float64)
    return values[order[np.searchsorted(cumulative / cumulative[-1], shares)]]
