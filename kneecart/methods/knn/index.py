"""Two indexes for approximate nearest neighbours among labelled samples.

`TreeIndex` is a k-d tree with an error bound, as in thesis section 4.1.4.2. `CellIndex` is faster.

Both answer with tagged distances: float32 squared distances whose last bit is overwritten with the
neighbour's label. One partial sort then finds the nearest and carries their votes along, also
across several indexes.
"""

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.settings import thread_count

SPILL = 3
"""A sample is listed in this many nearest cells, so that a query need only search its own."""
BLOCK = 2**17  # distances computed at once; they stay in the processor's cache
KMEANS_ROUNDS, KMEANS_SAMPLES = 6, 30


def count_votes(neighbours: Array) -> Array:
    """Give the share of cartilage in each row of `(queries, k)` tagged distances."""
    count = np.einsum("ij->i", neighbours.view(np.int32) & 1)
    return count.astype(np.float32) / neighbours.shape[1]


def _tag_with_labels(distances: Array, labels: Array) -> Array:
    bits = distances.view(np.int32)
    bits &= ~1
    bits |= labels
    return distances


def _pad_samples(points: Array) -> Array:
    """Pad each `s` to `(s, |s|^2, 1)`; its product with a padded query is `|s - q|^2`."""
    padded = np.ones((len(points), points.shape[1] + 2), np.float32)
    padded[:, :-2] = points
    padded[:, -2] = np.einsum("ij,ij->i", padded[:, :-2], padded[:, :-2])
    return padded


def _pad_queries(points: Array) -> Array:
    """Pad each `q` to `(-2 q, 1, |q|^2)`."""
    padded = _pad_samples(points)
    padded[:, :-2] *= -2
    padded[:, -2:] = padded[:, :-3:-1].copy()
    return padded


def find_nearest_cells(points: Array, centres: Array, count: int = 1) -> Array:
    """Find each point's `count` nearest centres, as `(points, count)` indices, nearest first."""
    targets = np.ascontiguousarray(_pad_samples(centres).T)
    queries = _pad_queries(points)
    nearest = np.empty((len(points), count), np.uint16)
    rows = max(BLOCK // len(centres), 1)
    for start in range(0, len(points), rows):
        distances = queries[start : start + rows] @ targets
        for rank in range(count):
            best = nearest[start : start + rows, rank] = distances.argmin(1)
            distances[np.arange(len(best)), best] = np.inf
    return nearest


def cluster_into_cells(
    samples: Array, cell_size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Cluster `(samples, features)` by k-means into cells of about `cell_size` samples.

    Returns the centres `(cells, features)`, and each sample's nearest cells
    `(samples, up to SPILL)`. The cells need not be optimal, so a few rounds on a subset of the
    samples suffice.
    """
    count = int(np.clip(len(samples) // cell_size, 1, 2**16 - 1))
    subset = samples[rng.choice(len(samples), min(len(samples), KMEANS_SAMPLES * count), False)]
    centres = subset[:count].astype(np.float32)
    for _ in range(KMEANS_ROUNDS):
        cell = find_nearest_cells(subset, centres)[:, 0]
        sizes = np.bincount(cell, minlength=count)
        sums = np.column_stack([np.bincount(cell, column, count) for column in subset.T])
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres, find_nearest_cells(samples, centres, min(SPILL, count))


class CellIndex:
    """Seeks a query's neighbours only among the samples that its nearest k-means cell lists.

    All queries of one cell share their candidates, so their distances are one matrix product.
    `centres` and `cells` are those of `cluster_into_cells`.
    """

    def __init__(self, samples: Array, labels: Array, centres: Array, cells: Array, k: int) -> None:
        listed = cells.ravel()
        self._members = (np.argsort(listed, kind="stable") // cells.shape[1]).astype(np.int32)
        self._edges = np.r_[0, np.cumsum(np.bincount(listed, minlength=len(centres)))]
        self._samples, self._labels, self._centres, self._k = samples, labels, centres, k
        self._gathered: dict[int, tuple[Array, Array]] = {}

    def _gather_cell(self, cell: int) -> tuple[Array, Array]:
        """Gather a cell's padded samples and labels; one with under 2 k borrows from the nearest.

        This is done on first use, as most cells hold background that no query comes near.
        """
        if cell not in self._gathered:
            members = self._members[self._edges[cell] : self._edges[cell + 1]]
            if len(members) < 2 * self._k:
                for other in np.argsort(((self._centres - self._centres[cell]) ** 2).sum(1)):
                    members = np.union1d(
                        members, self._members[self._edges[other] : self._edges[other + 1]]
                    )
                    if len(members) >= 2 * self._k:
                        break
            samples = np.ascontiguousarray(_pad_samples(self._samples.take(members, 0)).T)
            self._gathered[cell] = samples, self._labels.take(members).astype(np.int32)
        return self._gathered[cell]

    def query(self, points: Array) -> Array:
        """Find the k nearest samples of `(points, features)`, as `(points, k)` tagged distances."""
        cell = find_nearest_cells(points, self._centres)[:, 0]
        order = np.argsort(cell, kind="stable")
        queries = _pad_queries(points[order])
        used, starts = np.unique(cell[order], return_index=True)
        found = np.empty((len(points), self._k), np.float32)
        for number, start, stop in zip(
            used.tolist(), starts.tolist(), [*starts[1:].tolist(), len(order)], strict=True
        ):
            samples, labels = self._gather_cell(number)
            rows = max(BLOCK // len(labels), 1)
            for first in range(start, stop, rows):
                block = slice(first, min(first + rows, stop))
                distances = _tag_with_labels(queries[block] @ samples, labels)
                distances.partition(self._k - 1)
                found[order[block]] = distances[:, : self._k]
        return found


class TreeIndex:
    """A k-d tree, whose neighbours are at most `1 + error_bound` times as far as the true."""

    def __init__(self, samples: Array, labels: Array, error_bound: float, k: int) -> None:
        self._tree = KDTree(samples, balanced_tree=False)  # sliding midpoints, as Mount and Arya's
        self._labels, self._error_bound, self._k = labels, error_bound, k

    def query(self, points: Array) -> Array:
        """Find the k nearest samples of `(points, features)`, as `(points, k)` tagged distances."""
        distances, nearest = self._tree.query(
            points, range(1, self._k + 1), self._error_bound, workers=thread_count()
        )
        return _tag_with_labels((distances**2).astype(np.float32), self._labels[nearest])
