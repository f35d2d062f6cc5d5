"""Shape contexts, and matching by them (Öztürk 2016, 6.1.2.3 and 6.1.2.4)."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from kneecart.image.volume import Array

BINS = (10, 10, 7)
NEAREST, FARTHEST = 1 / 8, 3.0  # the range of the distance bins, in units of the shape's radius


def shape_contexts(points: Array, cloud: Array, radius: float) -> Array:
    """Describe each of `points` `(n, 3)` by where the shape's `cloud` `(m, 3)` lies around it.

    The description is a histogram of the vectors from the point to the cloud, so points at the same
    place on similar shapes get similar ones. The result `(n, 10, 10, 7)` holds the cloud's share in
    bins of log distance, of the angle in the z-y plane, and of the direction's x component.
    `radius` is the shape's size, in the points' units.
    """
    x, y, z = cloud.T[:, None].astype(np.float32) - points.T[:, :, None].astype(np.float32)
    length = np.maximum(np.sqrt(x * x + y * y + z * z), 1e-6)
    shares = (
        np.log(length / (NEAREST * radius)) / np.log(FARTHEST / NEAREST),
        np.arctan2(z, y) / (2 * np.pi) + 0.5,
        x / length / 2 + 0.5,
    )
    index = np.arange(len(points))[:, None]
    for share, count in zip(shares, BINS, strict=True):
        index = index * count + np.clip(share * count, 0, count - 1).astype(np.intp)
    counts = np.bincount(index.ravel(), minlength=len(points) * int(np.prod(BINS)))
    return counts.reshape(-1, *BINS) / len(cloud)


def match_contexts(
    points: Array, contexts: Array, others: Array, other_contexts: Array, limit: float
) -> tuple[Array, Array]:
    """Pair two shapes' points one to one, so that their shape contexts differ least in all.

    The cost of a pair is the squared Hellinger distance of its histograms. Pairs further apart than
    `limit` are left out. Returns the pairs' indices into `points` and into `others`.
    """
    roots = [np.sqrt(c.reshape(len(c), -1), dtype=np.float32) for c in (contexts, other_contexts)]
    cost = 1 - roots[0] @ roots[1].T
    too_far = cdist(points, others) > limit
    cost[too_far] = 1
    rows, columns = linear_sum_assignment(cost)
    kept = ~too_far[rows, columns]
    return rows[kept], columns[kept]
