"""One plate against everything else (thesis section 4.1.4.2), and its form in a model file."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from kneecart.errors import UsageError
from kneecart.image.volume import Array
from kneecart.methods.knn.catalogue import FEATURES
from kneecart.methods.knn.index import CellIndex, TreeIndex, find_cells, votes
from kneecart.methods.knn.settings import KnnSettings

QUERIES_AT_ONCE = 200_000


@dataclass(frozen=True)
class SampleSet:
    """Training samples in one scaling, `(feature - offset) / unit`: all scans', or one scan's."""

    samples: Array
    """Stored in multiples of `step`."""
    step: Array
    labels: Array
    offset: Array
    unit: Array
    centres: Array
    cells: Array

    @classmethod
    def of(
        cls, features: Array, labels: Array, offset: Array, unit: Array, cell_size: int,
        rng: np.random.Generator,
    ) -> "SampleSet":  # fmt: skip
        """Scale samples, find their cells, and order them so that each cell's lie together."""
        scaled = ((features - offset) / unit).astype(np.float32, copy=False)
        centres, cells = find_cells(scaled, cell_size, rng)
        order = np.argsort(cells[:, 0], kind="stable")
        stored = scaled.astype(np.float16)[order]
        return cls(stored, np.ones_like(unit), labels[order], offset, unit, centres, cells[order])

    def quantised(self) -> "SampleSet":
        """The same in one byte a value, for shipping."""
        values = self.samples.astype(np.float32) * self.step
        step = np.maximum(np.percentile(np.abs(values), 99.99, axis=0) / 127, 0.06).astype(
            np.float32
        )
        return replace(
            self, samples=np.clip(np.round(values / step), -127, 127).astype(np.int8), step=step
        )

    def index(self, settings: KnnSettings, k: int) -> CellIndex | TreeIndex:
        """Prepare the search."""
        samples = self.samples.astype(np.float32)
        samples *= self.step
        if settings.index == "kd-tree":
            return TreeIndex(samples, self.labels, settings.error_bound, k)
        return CellIndex(samples, self.labels, self.centres, self.cells, k)


def as_arrays(key: str, sets: Sequence[SampleSet]) -> dict[str, Array]:
    """A plate's sample sets, named for the model file."""
    return {
        f"{key}_{n}_{name}": array
        for n, one in enumerate(sets)
        for name, array in vars(one).items()
    }


def sample_sets(key: str, arrays: dict[str, Array]) -> list[SampleSet]:
    """The inverse of `as_arrays`."""
    count = sum(name.startswith(f"{key}_") and name.endswith("_samples") for name in arrays)
    return [
        SampleSet(*(arrays[f"{key}_{n}_{f.name}"] for f in fields(SampleSet))) for n in range(count)
    ]


def adjusted(features: Array, names: Sequence[str], shift: Array, gain: float) -> Array:
    """The features that the image would have if moved by `shift` and multiplied by `gain`."""
    described = [FEATURES[name] for name in names]
    factors = np.array([gain**f.degree for f in described], np.float32)
    moves = np.array([shift[2 - f.axes[0]] if f.kind == "c" else 0 for f in described], np.float32)
    return features * factors + moves


class Classifier:
    """Asks each sample set in its own scaling, and lets the nearest k of all vote."""

    def __init__(self, sets: Sequence[SampleSet], settings: KnnSettings) -> None:
        available = sum(len(one.labels) for one in sets)
        if settings.k > available:
            raise UsageError(
                f"k is {settings.k}, but the model has only {available} samples of a plate."
            )
        self._k = settings.k
        self._searches = [(one, one.index(settings, min(self._k, len(one.labels)))) for one in sets]

    def __call__(self, features: Array) -> Array:
        """The share of cartilage among each row's neighbours."""
        shares = np.empty(len(features), np.float32)
        rows = max(QUERIES_AT_ONCE * 100 // max(self._k, 100), 1)
        for start in range(0, len(features), rows):
            block, nearest = features[start : start + rows], None
            for one, index in self._searches:
                found = index.neighbours((block - one.offset) / one.unit)
                nearest = found if nearest is None else np.hstack([nearest, found])
                if nearest.shape[1] > self._k:
                    nearest = np.partition(nearest, self._k - 1)[:, : self._k].copy()
            shares[start : start + rows] = votes(np.asarray(nearest))
        return shares
