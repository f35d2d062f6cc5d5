"""The k-NN classifier of one plate against everything else (thesis section 4.1.4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import UsageError
from kneecart.image.volume import Array
from kneecart.learning.stored import StoredArrays
from kneecart.methods.knn.catalogue import FEATURES
from kneecart.methods.knn.index import CellIndex, TreeIndex, cluster_into_cells, count_votes
from kneecart.methods.knn.settings import KnnSettings

QUERIES_AT_ONCE = 200_000


@dataclass(frozen=True)
class SampleSet(StoredArrays):
    """Training voxels of one plate and its background, in one scaling of the features.

    Distances are measured between `(feature - offset) / unit`. By default all scans share one set.
    In the thesis each scan has its own, scaled to that scan's ranges (section 4.1.2).
    """

    samples: Array
    """`(samples, features)`, scaled, in multiples of `step`."""
    step: Array
    labels: Array
    """`(samples,)`, true for the plate."""
    offset: Array
    unit: Array
    centres: Array
    """`(cells, features)`: the k-means centres of a `CellIndex`."""
    cells: Array
    """`(samples, up to SPILL)`: the cells that list each sample, the nearest first."""

    @classmethod
    def of(
        cls, features: Array, labels: Array, offset: Array, unit: Array, cell_size: int,
        rng: np.random.Generator,
    ) -> "SampleSet":  # fmt: skip
        """Scale `(samples, features)`, and sort them into cells of about `cell_size` samples."""
        scaled = ((features - offset) / unit).astype(np.float32, copy=False)
        centres, cells = cluster_into_cells(scaled, cell_size, rng)
        order = np.argsort(cells[:, 0], kind="stable")
        stored = scaled.astype(np.float16)[order]
        return cls(stored, np.ones_like(unit), labels[order], offset, unit, centres, cells[order])

    def quantise(self) -> "SampleSet":
        """Round the samples to one byte a value, which halves a model that is to be shipped."""
        values = self.samples.astype(np.float32) * self.step
        largest = np.percentile(np.abs(values), 99.99, axis=0)
        step = np.maximum(largest / 127, 0.06).astype(np.float32)
        samples = np.clip(np.round(values / step), -127, 127).astype(np.int8)
        return replace(self, samples=samples, step=step)

    def build_index(self, settings: KnnSettings, k: int) -> CellIndex | TreeIndex:
        """Build the index that `settings` choose, for queries of `k` neighbours."""
        samples = self.samples.astype(np.float32)
        samples *= self.step
        if settings.index == "kd-tree":
            return TreeIndex(samples, self.labels, settings.error_bound, k)
        return CellIndex(samples, self.labels, self.centres, self.cells, k)


def sample_sets_from_arrays(key: str, arrays: dict[str, Array]) -> list[SampleSet]:
    """Rebuild a plate's sample sets from a model file's arrays. `key` is the plate's."""
    count = sum(name.startswith(f"{key}_") and name.endswith("_samples") for name in arrays)
    return SampleSet.list_from_arrays(arrays, key, count)


def adjust_features(features: Array, names: Sequence[str], shift: Array, gain: float) -> Array:
    """Give the features that the image would have if it were moved and made brighter.

    A move changes only the coordinates, and a gain multiplies each other feature by a known power,
    so the second pass (thesis section 4.1.4.4) need not filter the image again. `features` and the
    result are `(voxels, names)`; `shift` is `(x, y, z)` in mm.
    """
    described = [FEATURES[name] for name in names]
    factors = np.array([gain**f.degree for f in described], np.float32)
    moves = np.array([shift[2 - f.axes[0]] if f.kind == "c" else 0 for f in described], np.float32)
    return features * factors + moves


class KnnClassifier:
    """Lets the k nearest training voxels vote on whether a voxel belongs to the plate.

    With several sample sets, each is searched in its own scaling, and the k nearest of all their
    answers vote, as in the thesis.
    """

    def __init__(self, sets: Sequence[SampleSet], settings: KnnSettings) -> None:
        available = sum(len(sample_set.labels) for sample_set in sets)
        if settings.k > available:
            raise UsageError(
                f"k is {settings.k}, but the model has only {available} samples of a plate."
            )
        self._k = settings.k
        self._searches = [
            (sample_set, sample_set.build_index(settings, min(self._k, len(sample_set.labels))))
            for sample_set in sets
        ]

    def __call__(self, features: Array) -> Array:
        """Give the plate's share of the votes, 0 to 1, for each row of `(voxels, features)`."""
        shares = np.empty(len(features), np.float32)
        rows = max(QUERIES_AT_ONCE * 100 // max(self._k, 100), 1)
        for start in range(0, len(features), rows):
            block, nearest = features[start : start + rows], None
            for sample_set, index in self._searches:
                found = index.query((block - sample_set.offset) / sample_set.unit)
                nearest = found if nearest is None else np.hstack([nearest, found])
                if nearest.shape[1] > self._k:
                    nearest = np.partition(nearest, self._k - 1)[:, : self._k].copy()
            shares[start : start + rows] = count_votes(np.asarray(nearest))
        return shares
