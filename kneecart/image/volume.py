"""Arrays with their place in the patient.

Arrays are indexed `[k, j, i]`, as in SimpleITK and Slicer. Points are `(x, y, z)` in LPS mm.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Grid:
    """An array shape, and the 4 x 4 matrix from voxel `(i, j, k)` to LPS mm."""

    shape: tuple[int, ...]
    affine: Array

    @classmethod
    def around(
        cls, centre: ArrayLike, shape: ArrayLike, spacing: ArrayLike, axes: Array | None = None
    ) -> "Grid":
        """Make a grid centred on a point.

        `shape` and `spacing` (mm) are in array order. The columns of `axes` (3 x 3) are the
        directions of i, j and k; by default x, y and z.
        """
        counts = np.asarray(shape, int)
        affine = np.eye(4)
        steps = np.broadcast_to(np.asarray(spacing, float), 3)[::-1]
        affine[:3, :3] = (np.eye(3) if axes is None else axes) * steps
        affine[:3, 3] = np.asarray(centre) - affine[:3, :3] @ (counts[::-1] - 1) / 2
        return cls(tuple(counts.tolist()), affine)

    @classmethod
    def covering(
        cls, points: Array, spacing: ArrayLike, axes: Array | None = None, *, margin: float = 0,
        multiple: int = 1,
    ) -> "Grid":  # fmt: skip
        """Make the smallest grid that holds points `(n, 3)` and `margin` mm around them.

        Its voxel counts are multiples of `multiple`. `spacing` and `axes` are as for `around`.
        """
        axes = np.eye(3) if axes is None else axes
        along = points @ np.linalg.inv(axes).T
        low, high = along.min(0) - margin, along.max(0) + margin
        counts = np.ceil(((high - low)[::-1] / np.asarray(spacing) + 1) / multiple - 1e-4)
        return cls.around(axes @ (low + high) / 2, counts * multiple, spacing, axes)

    @property
    def spacing(self) -> Array:
        """Voxel size in mm, in array order."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)[::-1]

    @property
    def axes(self) -> Array:
        """Unit vectors of i, j and k, as columns."""
        return self.affine[:3, :3] / self.spacing[::-1]

    @property
    def voxel_volume(self) -> float:
        """The volume of one voxel in mm3."""
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @property
    def corners(self) -> Array:
        """The centres `(8, 3)` of the corner voxels, in mm."""
        return self.points(np.array(list(np.ndindex(2, 2, 2))) * (np.array(self.shape) - 1))

    @property
    def centres(self) -> Array:
        """The centres `(n, 3)` of all voxels in mm, in the order of the flattened array."""
        return self.points(np.indices(self.shape).reshape(3, -1).T)

    def points(self, indices: ArrayLike) -> Array:
        """Convert array indices `(..., 3)`, which may be fractional, to positions in LPS mm."""
        return np.asarray(indices)[..., ::-1] @ self.affine[:3, :3].T + self.affine[:3, 3]

    def indices(self, points: ArrayLike) -> Array:
        """Convert positions `(..., 3)` in LPS mm to fractional array indices `[k, j, i]`."""
        inverse = np.linalg.inv(self.affine)
        return (np.asarray(points) @ inverse[:3, :3].T + inverse[:3, 3])[..., ::-1]

    def crop(self, box: Box) -> "Grid":
        """The grid of `array[box]`."""
        ranges = [range(*cut.indices(n)) for cut, n in zip(box, self.shape, strict=True)]
        affine = self.affine.copy()
        affine[:3, 3] = self.points([r.start for r in ranges])
        affine[:3, :3] *= [r.step for r in ranges[::-1]]
        return Grid(tuple(len(r) for r in ranges), affine)

    def box_around(self, points: Array, margin: float = 0) -> Box:
        """The slices of the array that hold points `(n, 3)` and `margin` mm around them."""
        indices, extra = self.indices(points), margin / self.spacing
        low = np.clip(np.floor(indices.min(0) - extra + 1e-4), 0, self.shape)
        high = np.clip(np.ceil(indices.max(0) + extra - 1e-4) + 1, 0, self.shape)
        return tuple(slice(int(a), int(b)) for a, b in zip(low, high, strict=True))

    def moved(self, transform: Array) -> "Grid":
        """The grid carried along by a 4 x 4 transform of space."""
        return Grid(self.shape, transform @ self.affine)

    def matches(self, other: "Grid") -> bool:
        """Whether the voxels coincide, to a twentieth of a voxel."""
        return self.shape == other.shape and bool(
            np.abs(self.corners - other.corners).max() < 0.05 * self.spacing.min()
        )


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3-D array, and the 4 x 4 matrix from voxel `(i, j, k)` to LPS mm."""

    array: Array
    affine: Array

    @classmethod
    def from_sitk(cls, image: sitk.Image) -> "Volume":
        """Copy a 3-D SimpleITK image."""
        affine = np.eye(4)
        affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        affine[:3, 3] = image.GetOrigin()
        return cls(sitk.GetArrayFromImage(image), affine)

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.grid.shape[::-1]))
        spacing = " x ".join(f"{mm:.3g}" for mm in self.grid.spacing[::-1])
        return f"<Volume of {size} {self.array.dtype} voxels, {spacing} mm>"

    def to_sitk(self) -> sitk.Image:
        """Copy into a SimpleITK image. A fourth axis makes it a vector image."""
        array = self.array.view(np.uint8) if self.array.dtype == bool else self.array
        image = sitk.GetImageFromArray(array, isVector=array.ndim == 4)
        image.SetSpacing(self.grid.spacing[::-1].tolist())
        image.SetDirection(self.grid.axes.ravel().tolist())
        image.SetOrigin(self.affine[:3, 3].tolist())
        return image

    @property
    def grid(self) -> Grid:
        """The geometry without the voxels."""
        return Grid(self.array.shape[:3], self.affine)

    def with_array(self, array: Array) -> "Volume":
        """Other values on the same grid."""
        return Volume(array, self.affine)

    def crop(self, box: Box) -> "Volume":
        """A view of `array[box]` that stays in its place."""
        return Volume(self.array[box], self.grid.crop(box).affine)

    def moved(self, transform: Array) -> "Volume":
        """The same voxels, carried along by a 4 x 4 transform of space."""
        return Volume(self.array, transform @ self.affine)

    def downsample(self, spacing: float) -> "Volume":
        """A view of every n-th voxel, about `spacing` mm apart. Nothing is averaged."""
        steps = np.maximum(np.round(spacing / self.grid.spacing), 1).astype(int)
        return self.crop(tuple(slice(None, None, step) for step in steps))

    def points_of(self, *values: int) -> Array:
        """The positions `(n, 3)` in mm of the voxels that hold one of the values."""
        return self.grid.points(voxels_in(mask_of(self.array, *values)))


def contiguous(array: Array, dtype: DTypeLike | None = None) -> Array:
    """As `np.ascontiguousarray`, and several times faster for a transposed view of a 3-D array.

    NumPy would fetch each voxel of a line from a far slice. Here one plane at a time is gathered
    in its stored order, and then transposed within the processor's cache.
    """
    innermost = int(np.abs(array.strides).argmin())
    if array.ndim != 3 or innermost == 2 or array.flags.c_contiguous:
        return np.ascontiguousarray(array, dtype)
    result = np.empty(array.shape, dtype or array.dtype)
    for target, plane in zip(*(a.swapaxes(0, 1 - innermost) for a in (result, array)), strict=True):
        target[:] = plane.copy("K")
    return result


def mask_of(labels: Array, *values: int) -> Array:
    """Where the labels hold one of a few values. Faster and smaller than `np.isin`."""
    mask = labels == values[0]
    for value in values[1:]:
        mask |= labels == value
    return mask


def voxels_in(mask: Array) -> Array:
    """The indices `(n, axes)` of a mask's voxels. Many times faster than `np.argwhere`."""
    return np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape))


def bounding_box(mask: Array, margin: ArrayLike = 0) -> Box:
    """Find the slices that hold a mask, which must not be empty, and a margin in voxels.

    `margin` is one number, or one for each axis. The box ends at the array's faces.
    """
    box = []
    for extra in np.broadcast_to(np.ceil(margin).astype(int), mask.ndim):
        used = np.flatnonzero(mask.any(tuple(range(1, mask.ndim))))
        stop = min(used[-1] + 1 + extra, len(mask))
        box.append(slice(int(max(used[0] - extra, 0)), int(stop)))
        mask = np.asarray(mask[used[0] : used[-1] + 1].any(0))  # the other axes need only this
    return tuple(box)
