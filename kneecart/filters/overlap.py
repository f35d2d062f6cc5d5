"""How far two detections agree."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array


@dataclass(frozen=True)
class Overlap:
    """How many edge voxels or points each has, and how many of those the other has too."""

    counts: tuple[int, int]
    shared: tuple[int, int]

    @property
    def dice(self) -> float:
        """1 for two empty detections, which agree."""
        return sum(self.shared) / sum(self.counts) if any(self.counts) else 1.0

    def describe(self) -> str:
        """In a sentence."""
        first, second = (
            f"{n:,} of {count:,} ({n / max(count, 1):.0%})"
            for n, count in zip(self.shared, self.counts, strict=True)
        )
        return f"Dice {self.dice:.3f}. Shared: {first} of the first, {second} of the second."


def overlap_of_masks(first: Array, second: Array) -> Overlap:
    """Voxel by voxel."""
    shared = int(np.count_nonzero(np.logical_and(first, second)))
    return Overlap((int(np.count_nonzero(first)), int(np.count_nonzero(second))), (shared, shared))


def overlap_of_points(first: Array, second: Array, tolerance: float) -> Overlap:
    """A point is shared if the other has one within `tolerance` mm."""

    def near(points: Array, others: Array) -> int:
        return int(np.count_nonzero(KDTree(others).query(points)[0] <= tolerance))

    return Overlap((len(first), len(second)), (near(first, second), near(second, first)))
