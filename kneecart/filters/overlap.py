"""How far two detections agree."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.masks import dice_of_counts
from kneecart.image.volume import Array


@dataclass(frozen=True)
class Overlap:
    """How many edge voxels or points each of two detections has, and how many it shares."""

    counts: tuple[int, int]
    shared: tuple[int, int]

    @property
    def dice(self) -> float:
        """The Dice coefficient; 1 for two empty detections, which agree."""
        return dice_of_counts(sum(self.shared), sum(self.counts))

    def describe(self) -> str:
        """Say in a sentence how much the two share."""
        first, second = (
            f"{n:,} of {count:,} ({n / max(count, 1):.0%})"
            for n, count in zip(self.shared, self.counts, strict=True)
        )
        return f"Dice {self.dice:.3f}. Shared: {first} of the first, {second} of the second."


def overlap_of_masks(first: Array, second: Array) -> Overlap:
    """Compare two masks of one shape voxel by voxel."""
    shared = int(np.count_nonzero(np.logical_and(first, second)))
    return Overlap((int(np.count_nonzero(first)), int(np.count_nonzero(second))), (shared, shared))


def overlap_of_points(first: Array, second: Array, tolerance: float) -> Overlap:
    """Compare two sets of points `(n, 3)`. One is shared if the other set has one nearby.

    Nearby is within `tolerance` mm. Several points may share one partner, so the two counts of
    shared points can differ.
    """

    def near(points: Array, others: Array) -> int:
        return int(np.count_nonzero(KDTree(others).query(points)[0] <= tolerance))

    return Overlap((len(first), len(second)), (near(first, second), near(second, first)))
