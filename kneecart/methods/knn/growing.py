"""Seed sampling and sample-expand region growing (thesis section 4.1.4.1)."""

from collections.abc import Callable

import numpy as np

from kneecart.image.volume import Array

UNCLASSIFIED = -1
SEED_BATCH, MOST_SEED_BATCHES = 10_000, 20


class RegionGrowing:
    """Grows a region from seeds through the voxels that a classifier takes for cartilage.

    Only the region and the shell around it are ever classified, each voxel once. The whole front is
    classified in one call, which is far faster than voxel by voxel and gives the same region.

    `classify` turns flat indices into a volume of `shape` into probabilities. A voxel joins the
    region if its probability reaches `threshold`.
    """

    def __init__(
        self, shape: tuple[int, ...], classify: Callable[[Array], Array], threshold: float
    ) -> None:
        self._shape, self._classify = shape, classify
        self._threshold = np.float32(threshold - 1e-6)  # 90 of 100 votes reach 0.9
        # A frame of background around the volume keeps every neighbour's index valid.
        self._framed = np.pad(np.full(shape, UNCLASSIFIED, np.float32), 1)
        strides = np.array(self._framed.strides) // self._framed.itemsize
        self._neighbours = (np.argwhere(np.ones((3, 3, 3))) - 1) @ strides
        self._front = np.empty(0, np.intp)

    @property
    def probability(self) -> Array:
        """`(z, y, x)`: the probability of each voxel that was classified, and 0 elsewhere."""
        return np.maximum(self._framed[1:-1, 1:-1, 1:-1], 0)

    @property
    def region(self) -> Array:
        """The voxels classified as cartilage."""
        return self._framed[1:-1, 1:-1, 1:-1] >= self._threshold

    def add_seeds(self, indices: Array) -> None:
        """Classify the voxels at `(n, 3)` indices; those that are cartilage become seeds."""
        inside = indices[((indices >= 0) & (indices < self._shape)).all(1)]
        self._classify_new(np.ravel_multi_index(tuple(inside.T + 1), self._framed.shape))

    def sample_seeds(
        self, centre: Array, spread: Array, wanted: int, rng: np.random.Generator
    ) -> None:
        """Classify voxels drawn from a Gaussian until `wanted` of them are seeds.

        `centre` and the SDs `spread` are `(z, y, x)` in voxels. The sampling gives up after
        `MOST_SEED_BATCHES`, because a worn plate may have too few voxels, or none.
        """
        for _ in range(MOST_SEED_BATCHES):
            if len(self._front) >= wanted:
                break
            self.add_seeds(np.round(rng.normal(centre, spread, (SEED_BATCH, 3))).astype(np.intp))

    def grow(self) -> None:
        """Grow through the 26-neighbourhood until every neighbour is background."""
        while len(self._front):
            front, self._front = self._front, np.empty(0, np.intp)
            around = (front + offset for offset in self._neighbours)
            self._classify_new(
                np.concatenate([v[self._framed.take(v) == UNCLASSIFIED] for v in around])
            )

    def _classify_new(self, voxels: Array) -> None:
        """Classify the new ones among these voxels, and add the cartilage to the front."""
        voxels = np.sort(voxels[self._framed.take(voxels) == UNCLASSIFIED])
        voxels = voxels[np.diff(voxels, prepend=-1) > 0]
        if len(voxels):
            indices = tuple(index - 1 for index in np.unravel_index(voxels, self._framed.shape))
            probability = self._classify(np.ravel_multi_index(indices, self._shape))
            self._framed.put(voxels, probability)
            self._front = np.concatenate([self._front, voxels[probability >= self._threshold]])
