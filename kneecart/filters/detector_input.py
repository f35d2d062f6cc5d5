"""What a detector works on: a volume, a shape or a masked volume, perhaps inside a box."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Turn
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Box, Grid, Volume, bounding_box

Slices = Literal["stored", "sagittal", "coronal", "axial"]
SMALLEST_SIGMA = 0.5  # of the shortest voxel side
LARGEST_SIGMA = 0.25  # of the longest side of the volume
MAX_VOXELS = 150_000_000


@dataclass(frozen=True)
class DetectorInput:
    """A detector's input, cropped with room for the filters."""

    crop: Volume
    wanted: Array | None
    """Where results count, if not everywhere."""
    source: Grid
    box: Box
    """Where the crop lies in the source."""
    lowest: float
    unit: float
    """What 0 is in the source's intensities, and what a step of 1 is."""

    def values(self, box: Box) -> Array:
        """A part of the crop in float32, scaled to about 0 to 1."""
        values = _floats(self.crop.array[box])
        values -= self.lowest
        values /= self.unit
        return values.astype(np.float32, copy=False)

    def wanted_in(self, box: Box) -> Array | bool:
        """Where results count in a part of the crop, or `True` for everywhere."""
        return True if self.wanted is None else self.wanted[box]

    def slice_axis(self, slices: Slices) -> int:
        """The array axis across the slices of a 2-D form.

        For `stored` it is the axis of the longest voxel side, or the first of several.
        """
        if slices == "stored":
            return int(np.argmax(self.source.spacing > 0.99 * self.source.spacing.max()))
        return Turn.of(self.source).order[("axial", "coronal", "sagittal").index(slices)]

    def uncropped(self, array: Array) -> Volume:
        """Put an array like `crop` back on the source's grid; 0 where results do not count."""
        whole = np.zeros(self.source.shape, array.dtype)
        whole[self.box] = array if self.wanted is None else array * self.wanted
        return Volume(whole, self.source.affine)


def prepare_input(
    volume: Volume, mask: Volume | None, roi: Array | None, sigmas: list[float], reach: float
) -> DetectorInput:
    """Check a detector's input and scales, crop it, and find its range of intensities.

    A boolean volume is a shape. `mask`, on any grid, sets the volume to 0 outside it. `roi` limits
    the results to a box, given as the 4 x 4 transform from the cube of side 1 about the origin to
    LPS mm. `sigmas` are the scales in mm. The crop keeps `reach` mm around all that matters, which
    is as far as the filters see, so cropping does not change their response.
    """
    grid = volume.grid
    _check_grid(volume, sigmas)
    region = volume if volume.array.dtype == bool else None
    if mask is not None:
        region = resample(mask.with_array(mask.array > 0), grid, nearest=True)
    if region is not None and not region.array.any():
        raise KneeCartError("The segment is empty, or lies outside the volume.")
    box = tuple(slice(0, count) for count in grid.shape)
    if region is not None:
        box = bounding_box(region.array, reach / grid.spacing + 1)
    if roi is not None:
        corners = Grid.around([0, 0, 0], (2, 2, 2), 1).moved(roi).corners
        around = grid.box_around(corners, reach + grid.spacing.max())
        box = tuple(
            slice(max(a.start, b.start), min(a.stop, b.stop))
            for a, b in zip(box, around, strict=True)
        )
    wanted = None if roi is None else _inside_roi(grid.crop(box), roi)
    if (count := volume.array[box].size) > MAX_VOXELS:
        raise KneeCartError(
            f"The input has {count:,} voxels; the limit is {MAX_VOXELS:,}. Use an ROI."
        )

    crop = volume.crop(box)
    if region is not None:
        crop = crop.with_array(np.where(region.array[box], crop.array, crop.array.dtype.type(0)))
    lowest, highest = _floats(np.array([crop.array.min(), crop.array.max()])).tolist()
    if not np.isfinite([lowest, highest]).all():
        raise KneeCartError("The volume has voxels that are not numbers (NaN or infinite).")
    unit = _usual_range(crop.array) or highest - lowest or 1
    return DetectorInput(crop, wanted, grid, box, lowest, unit)


def _floats(values: Array) -> Array:
    """A copy that loses no precision before it is scaled."""
    return values.astype(np.float64 if values.itemsize > 4 else np.float32)


def _check_grid(volume: Volume, sigmas: list[float]) -> None:
    if volume.array.ndim != 3:
        raise KneeCartError("This is a vector volume; a scalar 3-D one is needed.")
    grid = volume.grid
    if not np.allclose(grid.axes.T @ grid.axes, np.eye(3), atol=0.02):
        raise KneeCartError("The volume's axes are sheared. Resample it onto a rectangular grid.")
    finest, longest = grid.spacing.min(), (grid.spacing * grid.shape).max()
    if min(sigmas) < SMALLEST_SIGMA * finest * 0.999:
        raise KneeCartError(
            f"A sigma of {min(sigmas):g} mm is too small for voxels of {finest:.3g} mm. "
            f"Use at least {SMALLEST_SIGMA * finest:.3g} mm."
        )
    if max(sigmas) > LARGEST_SIGMA * longest:
        raise KneeCartError(
            f"A sigma of {max(sigmas):g} mm is too large for a volume of {longest:.3g} mm. "
            f"Use at most {LARGEST_SIGMA * longest:.3g} mm."
        )


def _inside_roi(grid: Grid, roi: Array) -> Array:
    inside = np.zeros(grid.shape, bool)
    if inside.size and abs(np.linalg.det(roi)) > 0:
        inside[:] = True
        k, j, i = np.indices(grid.shape, np.float32, sparse=True)
        for row in (np.linalg.inv(roi) @ grid.affine)[:3].astype(np.float32):
            inside &= np.abs(row[0] * i + (row[1] * j + (row[2] * k + row[3]))) <= 0.5
    if not inside.any():
        raise KneeCartError("The ROI holds no voxel of the input.")
    return inside


def _usual_range(values: Array) -> float:
    """The range without the extreme thousandths, so that one bright voxel changes no threshold."""
    sample = values.flat[:: values.size // 2_000_000 * 2 + 1]
    low, high = np.percentile(_floats(sample), [0.1, 99.9])
    return float(high - low)
