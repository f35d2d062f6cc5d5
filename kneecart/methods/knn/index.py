"""Approximate nearest neighbours among labelled samples.

Both indexes answer with squared distances whose last bit is the neighbour's label. One partial
sort then finds the nearest and carries their votes along, also across several indexes.
"""

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.settings import thread_count

SPILL = 3
"""A sample is listed in this many nearest cells, so that a query need only search its own."""
BLOCK = 2**17  # distances computed at once; they stay in the processor's cache
KMEANS_ROUNDS, KMEANS_SAMPLES = 6, 30


def votes(neighbours: Array) -> Array:
    """The share of cartilage in each row of an index's answer."""
    count = np.einsum("ij->i", neighbours.view(np.int32) & 1)
    return count.astype(np.float32) / neighbours.shape[1]


def _tagged(distances: Array, labels: Array) -> Array:
    bits = distances.view(np.int32)
    bits &= ~1
    bits |= labels
    return distances


def _as_samples(points: Array) -> Array:
    """Padded so that a product with `_as_queries` is the squared distance."""
    padded = np.ones((len(points), points.shape[1] + 2), np.float32)
    padded[:, :-2] = points
    padded[:, -2] = np.einsum("ij,ij->i", padded[:, :-2], padded[:, :-2])
    return padded


def _as_queries(points: Array) -> Array:
    padded = _as_samples(points)
    padded[:, :-2] *= -2
    padded[:, -2:] = padded[:, :-3:-1].copy()
    return padded


def nearest_cells(points: Array, centres: Array, count: int = 1) -> Array:
    """Each point's nearest centres, `(point, count)`."""
    targets = np.ascontiguousarray(_as_samples(centres).T)
    queries = _as_queries(points)
    nearest = np.empty((len(points), count), np.uint16)
    rows = max(BLOCK // len(centres), 1)
    for start in range(0, len(points), rows):
        distances = queries[start : start + rows] @ targets
        for rank in range(count):
            best = nearest[start : start + rows, rank] = distances.argmin(1)
            distances[np.arange(len(best)), best] = np.inf
    return nearest


def find_cells(samples: Array, cell_size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """k-means centres for cells of about this size, and the cells that list each sample."""
    count = int(np.clip(len(samples) // cell_size, 1, 2**16 - 1))
    drawn = samples[rng.choice(len(samples), min(len(samples), KMEANS_SAMPLES * count), False)]
    centres = drawn[:count].astype(np.float32)
    for _ in range(KMEANS_ROUNDS):
        cell = nearest_cells(drawn, centres)[:, 0]
        sizes = np.bincount(cell, minlength=count)
        sums = np.column_stack([np.bincount(cell, column, count) for column in drawn.T])
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres, nearest_cells(samples, centres, min(SPILL, count))


class CellIndex:
    """Searches the samples listed in a query's cell, for many queries in one matrix product."""

    def __init__(self, samples: Array, labels: Array, centres: Array, cells: Array, k: int) -> None:
        listed = cells.ravel()
        self._members = (np.argsort(listed, kind="stable") // cells.shape[1]).astype(np.int32)
        self._edges = np.r_[0, np.cumsum(np.bincount(listed, minlength=len(centres)))]
        self._samples, self._labels, self._centres, self._k = samples, labels, centres, k
        self._pools: dict[int, tuple[Array, Array]] = {}

    def _pool(self, cell: int) -> tuple[Array, Array]:
        """Gathered on first use: most cells hold background that no query comes near."""
        if cell not in self._pools:
            members = self._members[self._edges[cell] : self._edges[cell + 1]]
            if len(members) < 2 * self._k:
                for other in np.argsort(((self._centres - self._centres[cell]) ** 2).sum(1)):
                    members = np.union1d(
                        members, self._members[self._edges[other] : self._edges[other + 1]]
                    )
                    if len(members) >= 2 * self._k:
                        break
            samples = np.ascontiguousarray(_as_samples(self._samples.take(members, 0)).T)
            self._pools[cell] = samples, self._labels.take(members).astype(np.int32)
        return self._pools[cell]

    def neighbours(self, points: Array) -> Array:
        """`(point, k)` tagged squared distances."""
        cell = nearest_cells(points, self._centres)[:, 0]
        order = np.argsort(cell, kind="stable")
        queries = _as_queries(points[order])
        used, starts = np.unique(cell[order], return_index=True)
        found = np.empty((len(points), self._k), np.float32)
        for number, start, stop in zip(
            used.tolist(), starts.tolist(), [*starts[1:].tolist(), len(order)], strict=True
        ):
            samples, labels = self._pool(number)
            rows = max(BLOCK // len(labels), 1)
            for first in range(start, stop, rows):
                block = slice(first, min(first + rows, stop))
                distances = _tagged(queries[block] @ samples, labels)
                distances.partition(self._k - 1)
                found[order[block]] = distances[:, : self._k]
        return found


class TreeIndex:
    """A k-d tree, whose neighbours are at most `1 + error_bound` times as far as the true."""

    def __init__(self, samples: Array, labels: Array, error_bound: float, k: int) -> None:
        self._tree = KDTree(samples, balanced_tree=False)  # sliding midpoints, as Mount and Arya's
        self._labels, self._error_bound, self._k = labels, error_bound, k

    def neighbours(self, points: Array) -> Array:
        """`(point, k)` tagged squared distances."""
        distances, nearest = self._tree.query(
            points, range(1, self._k + 1), self._error_bound, workers=thread_count()
        )
        return _tagged((distances**2).astype(np.float32), self._labels[nearest])
