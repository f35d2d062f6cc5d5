"""Binary masks: their overlap, their connected components, and distances to them."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from kneecart.image.volume import Array, Volume, bounding_box

TOUCHING = np.ones((3, 3, 3), bool)
"""The 26-neighbourhood."""


def distance_to(mask: Volume) -> Array:
    """Compute each voxel's distance in mm to a mask's nearest boundary voxel; negative inside."""
    distance = sitk.SignedMaurerDistanceMap(
        mask.to_sitk(), insideIsPositive=False, squaredDistance=False, useImageSpacing=True
    )
    return sitk.GetArrayFromImage(distance)


def dice_of_counts(matched: int, total: int) -> float:
    """Compute the Dice coefficient `2 |A and B| / (|A| + |B|)` (Öztürk 2016, equation 1.1).

    `total` counts the elements of both sets, and `matched` those of them that the other set has
    too. Two empty sets agree, and get 1.
    """
    return float(matched / total) if total else 1.0


def dice(first: Array, second: Array) -> float:
    """Compute the Dice coefficient of two boolean masks of one shape; see `dice_of_counts`."""
    total = int(np.count_nonzero(first) + np.count_nonzero(second))
    return dice_of_counts(2 * int(np.count_nonzero(first & second)), total)


def _numbered_image(mask: Array, *, diagonal: bool) -> tuple[sitk.Image, int]:
    """Number a mask's components from 1, and count them.

    They are 26-connected, or without `diagonal` 6-connected. ITK works on runs of voxels, and is
    three times faster than SciPy.
    """
    numbering = sitk.ConnectedComponentImageFilter()
    numbering.SetFullyConnected(diagonal)
    voxels = np.asarray(mask, bool).view(np.uint8)
    image = numbering.Execute(sitk.GetImageFromArray(voxels, isVector=False))
    return image, numbering.GetObjectCount()


def connected_components(mask: Array) -> tuple[Array, Array]:
    """Number the 26-connected components of a 3-D boolean mask.

    Returns an array with each voxel's number, 0 for the background, and the voxel count of each
    number. The background's count is given as 0, so that it is never the largest.
    """
    image, count = _numbered_image(mask, diagonal=True)
    numbered = sitk.GetArrayFromImage(image).view(np.int32)
    return numbered, np.bincount(numbered[mask], minlength=count + 1)


def largest_component(mask: Array) -> Array:
    """Keep only the largest 26-connected component of a 3-D boolean mask."""
    image, count = _numbered_image(mask, diagonal=True)
    if count < 2:
        return mask.copy()
    numbered = sitk.GetArrayViewFromImage(image)
    return numbered == np.bincount(numbered[mask]).argmax().item()


def cavities(mask: Array, open_axes: tuple[int, ...] = (0, 1, 2)) -> Array:
    """The voxels outside a 3-D boolean mask from which no way leads to a face of the array.

    Only the faces at the ends of the `open_axes` are a way out.
    """
    image, count = _numbered_image(~mask, diagonal=False)
    gaps, enclosed = sitk.GetArrayViewFromImage(image), np.arange(count + 1) > 0
    for axis in open_axes:
        enclosed[gaps.take([0, -1], axis)] = False
    return enclosed[gaps] if enclosed.any() else np.zeros_like(mask)


def main_components(mask: Array, smallest_share: float = 0, *, smallest_voxels: float = 0) -> Array:
    """Return a 3-D boolean mask without its small 26-connected components.

    A component stays if it has at least `smallest_share` of the largest one's voxels, and at least
    `smallest_voxels`.
    """
    kept = np.zeros_like(mask)
    if mask.any():
        box = bounding_box(mask)
        numbered, sizes = connected_components(mask[box])
        kept[box] = (sizes >= max(smallest_share * sizes.max(), smallest_voxels, 1))[numbered]
    return kept


def crop_to_mask(mask: Volume, margin: ArrayLike = 1) -> Volume:
    """Crop a mask, which must not be empty, and pad it with `margin` empty voxels on every side.

    `margin` is one number, or one for each array axis. The padding may reach beyond the old array.
    """
    crop, margins = mask.crop(bounding_box(mask.array)), np.broadcast_to(margin, 3)
    affine = crop.affine.copy()
    affine[:3, 3] = crop.grid.points(-margins)
    return Volume(np.pad(crop.array, np.column_stack([margins, margins])), affine)


def remove_small_objects(labels: Volume, label: int, smallest: float) -> None:
    """Clear one label's components of under `smallest` mm3, in place; see `main_components`."""
    mask = labels.array == label
    kept = main_components(mask, smallest_voxels=smallest / labels.grid.voxel_volume)
    labels.array[mask & ~kept] = 0


def dilate(mask: Array) -> Array:
    """Grow by one voxel in the 26-neighbourhood; many times faster than SciPy's dilation."""
    for axis in range(3):
        source = np.moveaxis(mask, axis, 0)
        mask = mask.copy()
        np.moveaxis(mask, axis, 0)[1:] |= source[:-1]
        np.moveaxis(mask, axis, 0)[:-1] |= source[1:]
    return mask


def erode(mask: Array, rounds: int = 1, *, outside: bool = False) -> Array:
    """Peel off the elements that share a face with the background, in any number of dimensions.

    `outside` is the value beyond the array. It is SciPy's erosion, several times faster.
    """
    for _ in range(rounds):
        padded, inner = np.pad(mask, 1, constant_values=outside), (slice(1, -1),) * mask.ndim
        for axis in range(mask.ndim):
            for beside in slice(2, None), slice(-2):
                mask = mask & padded[*inner[:axis], beside, *inner[axis + 1 :]]
    return mask
