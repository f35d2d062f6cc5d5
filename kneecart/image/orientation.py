"""Turn any volume to one orientation and side, and back, without interpolation."""

from dataclasses import dataclass
from itertools import permutations
from typing import Literal

import numpy as np
from scipy import linalg

from kneecart.errors import UsageError
from kneecart.image.volume import Array, Grid, Volume, contiguous

Side = Literal["left", "right"]

MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclass(frozen=True)
class Turn:
    """The way from a scan's own grid to an upright right knee, and back.

    Methods and measures know only one orientation and one side. `apply` transposes and flips an
    array until its axes run (superior, posterior, left), and `undo` restores it exactly. A left
    knee is also mirrored, so the last axis always runs from lateral to medial. A knee that lies
    askew is rotated upright, which changes its geometry and not its voxels.
    """

    source: Grid
    order: tuple[int, ...]
    """For each axis of the upright array, the source's axis that it comes from."""
    flips: tuple[int, ...]
    """The axes of the upright array that run against the source's."""
    matrix: Array
    """4 x 4, from the patient's space to that of the upright right knee."""

    @classmethod
    def of(cls, grid: Grid, side: Side = "right", rotation: Array | None = None) -> "Turn":
        """Find the turn for volumes on this grid. `rotation` (4 x 4) sets the knee upright.

        Of the six axis orders it takes the one that lies closest to the anatomical axes.
        """
        matrix = mirroring(side) @ (np.eye(4) if rotation is None else rotation)
        axes = grid.moved(matrix).axes[::-1, ::-1]
        order = max(permutations(range(3)), key=lambda p: np.abs(axes[range(3), p]).sum())
        flips = tuple(axis for axis in range(3) if axes[axis, order[axis]] < 0)
        return cls(grid, order, flips, matrix)

    @property
    def to_patient(self) -> Array:
        """The 4 x 4 transform from the upright right knee back to the patient's space."""
        return np.linalg.inv(self.matrix)

    def apply(self, array: Array) -> Volume:
        """Turn a 3-D array on the source grid into an upright right knee."""
        turned = self.view(array)
        return turned.with_array(contiguous(turned.array))

    def view(self, array: Array) -> Volume:
        """As `apply`, without copying the voxels into their new order: for reading a few."""
        columns = self.source.affine[:3, 2::-1][:, list(self.order)]
        origin = self.source.affine[:3, 3].copy()
        for axis in self.flips:
            origin += columns[:, axis] * (self.source.shape[self.order[axis]] - 1)
            columns[:, axis] *= -1
        affine = np.eye(4)
        affine[:3] = np.column_stack([columns[:, ::-1], origin])
        return Volume(np.flip(array.transpose(self.order), self.flips), self.matrix @ affine)

    def undo(self, array: Array) -> Volume:
        """Put an array of the shape that `apply` gives back onto the source grid."""
        return Volume(contiguous(self.view_back(array)), self.source.affine)

    def view_back(self, array: Array) -> Array:
        """As `undo`, without copying the voxels."""
        return np.flip(array, self.flips).transpose(np.argsort(self.order))


def check_side(side: str | None) -> None:
    """Refuse anything but `left`, `right` and `None`."""
    if side not in (None, "left", "right"):
        raise UsageError(f"The side is left or right, not '{side}'.")


def mirroring(side: Side) -> Array:
    """The 4 x 4 matrix that makes a knee of this side a right one. It is its own inverse."""
    return MIRROR if side == "left" else np.eye(4)


def upright(volume: Volume, side: Side = "right", rotation: Array | None = None) -> Volume:
    """The volume as an upright right knee; see `Turn`."""
    return Turn.of(volume.grid, side, rotation).apply(volume.array)


def nearest_rotation(matrix: Array) -> Array:
    """Strip a 4 x 4 transform of its scale, shear and shift, by polar decomposition."""
    return linalg.block_diag(linalg.polar(matrix[:3, :3])[0], 1.0)


def angle_of(rotation: Array) -> float:
    """The angle in degrees by which a 3 x 3 or 4 x 4 rotation turns about its axis."""
    return float(np.degrees(np.arccos(np.clip((np.trace(rotation[:3, :3]) - 1) / 2, -1, 1))))
