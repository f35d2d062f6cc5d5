"""Turn any volume to one orientation and side, and back, without interpolation."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from kneecart.structures import Side
from kneecart.volume import Array, Grid, Volume

MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclass(frozen=True)
class Turn:
    """The axis order and flips after which an array runs (superior, posterior, left).

    A left knee is also mirrored, so the last axis always runs from lateral to medial.
    """

    source: Grid
    order: tuple[int, ...]
    flips: tuple[int, ...]
    mirrored: bool

    @classmethod
    def of(cls, grid: Grid, side: Side = "right") -> "Turn":
        """The turn for volumes on this grid."""
        axes = (MIRROR[:3, :3] @ grid.axes if side == "left" else grid.axes)[::-1, ::-1]
        order = max(permutations(range(3)), key=lambda p: np.abs(axes[range(3), p]).sum())
        flips = tuple(axis for axis in range(3) if axes[axis, order[axis]] < 0)
        return cls(grid, order, flips, side == "left")

    def apply(self, array: Array) -> Volume:
        """An array on the source grid as an upright right knee."""
        columns = self.source.affine[:3, 2::-1][:, list(self.order)]
        origin = self.source.affine[:3, 3].copy()
        for axis in self.flips:
            origin += columns[:, axis] * (self.source.shape[self.order[axis]] - 1)
            columns[:, axis] *= -1
        affine = np.eye(4)
        affine[:3] = np.column_stack([columns[:, ::-1], origin])
        turned = np.ascontiguousarray(np.flip(array.transpose(self.order), self.flips))
        return Volume(turned, MIRROR @ affine if self.mirrored else affine)

    def undo(self, array: Array) -> Volume:
        """An upright array back on the source grid."""
        restored = np.flip(array, self.flips).transpose(np.argsort(self.order))
        return Volume(np.ascontiguousarray(restored), self.source.affine)


def upright(volume: Volume, side: Side = "right") -> Volume:
    """The volume as an upright right knee; see `Turn`."""
    return Turn.of(volume.grid, side).apply(volume.array)
