"""Seed sampling and sample-expand region growing (thesis section 4.1.4.1)."""

from collections.abc import Callable

import numpy as np

from kneecart.image.volume import Array

UNASKED = -1
SEED_BATCH, MOST_SEED_BATCHES = 10_000, 20


class Growth:
    """Classifies each voxel at most once, a whole front at a time."""

    def __init__(
        self, shape: tuple[int, ...], classify: Callable[[Array], Array], threshold: float
    ) -> None:
        self._shape, self._classify = shape, classify
        self._threshold = np.float32(threshold - 1e-6)  # 90 of 100 votes reach 0.9
        # A frame of background around the volume keeps every neighbour's index valid.
        self._framed = np.pad(np.full(shape, UNASKED, np.float32), 1)
        strides = np.array(self._framed.strides) // self._framed.itemsize
        self._neighbours = (np.argwhere(np.ones((3, 3, 3))) - 1) @ strides
        self._front = np.empty(0, np.intp)

    @property
    def probability(self) -> Array:
        """Of each voxel that was asked about, and 0 elsewhere."""
        return np.maximum(self._framed[1:-1, 1:-1, 1:-1], 0)

    @property
    def region(self) -> Array:
        """The voxels classified as cartilage."""
        return self._framed[1:-1, 1:-1, 1:-1] >= self._threshold

    def sow(self, indices: Array) -> None:
        """Classify voxels `(n, 3)`; those that are cartilage become seeds."""
        inside = indices[((indices >= 0) & (indices < self._shape)).all(1)]
        self._ask(np.ravel_multi_index(tuple(inside.T + 1), self._framed.shape))

    def sow_around(
        self, centre: Array, spread: Array, wanted: int, rng: np.random.Generator
    ) -> None:
        """Try voxels from a Gaussian until there are enough seeds. A worn plate may have none."""
        for _ in range(MOST_SEED_BATCHES):
            if len(self._front) >= wanted:
                break
            self.sow(np.round(rng.normal(centre, spread, (SEED_BATCH, 3))).astype(np.intp))

    def expand(self) -> None:
        """Grow through the 26-neighbourhood until every neighbour is background."""
        while len(self._front):
            front, self._front = self._front, np.empty(0, np.intp)
            around = (front + offset for offset in self._neighbours)
            self._ask(np.concatenate([v[self._framed.take(v) == UNASKED] for v in around]))

    def _ask(self, voxels: Array) -> None:
        voxels = np.sort(voxels[self._framed.take(voxels) == UNASKED])
        voxels = voxels[np.diff(voxels, prepend=-1) > 0]
        if len(voxels):
            indices = tuple(index - 1 for index in np.unravel_index(voxels, self._framed.shape))
            probability = self._classify(np.ravel_multi_index(indices, self._shape))
            self._framed.put(voxels, probability)
            self._front = np.concatenate([self._front, voxels[probability >= self._threshold]])
