"""Distances to, overlap of and connected pieces of, binary masks."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage

from kneecart.image.volume import Array, Volume, bounding_box

TOUCHING = np.ones((3, 3, 3), bool)
"""The 26-neighbourhood."""


def distance_to(mask: Volume) -> Array:
    """Distance in mm to the nearest outermost voxel of a mask; negative inside it."""
    distance = sitk.SignedMaurerDistanceMap(
        mask.to_sitk(), insideIsPositive=False, squaredDistance=False, useImageSpacing=True
    )
    return sitk.GetArrayFromImage(distance)


def dice(first: Array, second: Array) -> float:
    """The overlap of two masks, of which at least one is not empty."""
    sizes = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / sizes)


def connected_components(mask: Array) -> tuple[Array, Array]:
    """Number the 26-connected pieces. Returns them and their voxel counts, 0 for the background."""
    numbered, count = ndimage.label(mask, TOUCHING)
    return numbered, np.bincount(numbered[mask], minlength=count + 1)


def largest_component(mask: Array) -> Array:
    """The largest 26-connected piece of a mask."""
    numbered, sizes = connected_components(mask)
    return mask & (numbered == sizes.argmax())


def main_components(region: Array, smallest_share: float) -> Array:
    """The largest piece, and others of at least this share of its size."""
    kept = np.zeros_like(region)
    if region.any():
        box = bounding_box(region)
        numbered, sizes = connected_components(region[box])
        kept[box] = (sizes >= max(smallest_share * sizes.max(), 1))[numbered]
    return kept


def crop_to_mask(mask: Volume, margin: ArrayLike = 1) -> Volume:
    """The box around a mask that is not empty, within a margin of so many empty voxels."""
    crop, margins = mask.crop(bounding_box(mask.array)), np.broadcast_to(margin, 3)
    affine = crop.affine.copy()
    affine[:3, 3] = crop.grid.points(-margins)
    return Volume(np.pad(crop.array, np.column_stack([margins, margins])), affine)


def remove_small_objects(labels: Volume, label: int, smallest: float) -> None:
    """Remove one label's pieces of under `smallest` mm3, in place."""
    mask = labels.array == label
    if mask.any():
        box = bounding_box(mask)
        numbered, sizes = connected_components(mask[box])
        small = sizes * labels.grid.voxel_volume < smallest
        labels.array[box][mask[box] & small[numbered]] = 0
