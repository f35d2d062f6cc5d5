"""Turn any volume to one orientation and side, and back, without interpolation."""

from dataclasses import dataclass
from itertools import permutations
from typing import Literal

import numpy as np
from scipy import linalg

from kneecart.errors import UsageError
from kneecart.image.volume import Array, Grid, Volume

Side = Literal["left", "right"]

MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclass(frozen=True)
class Turn:
    """The axis order and flips after which an array runs (superior, posterior, left).

    A left knee is also mirrored, so the last axis always runs from lateral to medial. A knee that
    lies askew is rotated upright, which changes its geometry and not its voxels.
    """

    source: Grid
    order: tuple[int, ...]
    flips: tuple[int, ...]
    matrix: Array
    """4 x 4, from the patient's space to that of the upright right knee."""

    @classmethod
    def of(cls, grid: Grid, side: Side = "right", rotation: Array | None = None) -> "Turn":
        """The turn for volumes on this grid, in which `rotation` (4 x 4) sets the knee upright."""
        matrix = mirroring(side) @ (np.eye(4) if rotation is None else rotation)
        axes = grid.moved(matrix).axes[::-1, ::-1]
        order = max(permutations(range(3)), key=lambda p: np.abs(axes[range(3), p]).sum())
        flips = tuple(axis for axis in range(3) if axes[axis, order[axis]] < 0)
        return cls(grid, order, flips, matrix)

    @property
    def to_patient(self) -> Array:
        """The inverse of `matrix`."""
        return np.linalg.inv(self.matrix)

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
        return Volume(turned, self.matrix @ affine)

    def undo(self, array: Array) -> Volume:
        """An upright array back on the source grid."""
        restored = np.flip(array, self.flips).transpose(np.argsort(self.order))
        return Volume(np.ascontiguousarray(restored), self.source.affine)


def check_side(side: str | None) -> None:
    """Refuse anything but `left`, `right` and `None`."""
    if side not in (None, "left", "right"):
        raise UsageError(f"The side is left or right, not '{side}'.")


def mirroring(side: Side) -> Array:
    """The 4 x 4 matrix that makes a knee of this side a right one, and that knee this one again."""
    return MIRROR if side == "left" else np.eye(4)


def upright(volume: Volume, side: Side = "right", rotation: Array | None = None) -> Volume:
    """The volume as an upright right knee; see `Turn`."""
    return Turn.of(volume.grid, side, rotation).apply(volume.array)


def nearest_rotation(matrix: Array) -> Array:
    """The 4 x 4 rotation that is left of a transform without its scale, shear and shift."""
    return linalg.block_diag(linalg.polar(matrix[:3, :3])[0], 1.0)


def angle_of(rotation: Array) -> float:
    """By how many degrees a rotation matrix turns."""
    return float(np.degrees(np.arccos(np.clip((np.trace(rotation[:3, :3]) - 1) / 2, -1, 1))))
