"""Distances to, and connected pieces of, binary masks."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from kneecart.volume import Array, Volume

TOUCHING = np.ones((3, 3, 3), bool)
"""The 26-neighbourhood."""


def distance_to(mask: Volume) -> Array:
    """Distance in mm to the nearest outermost voxel of a mask; negative inside it."""
    distance = sitk.SignedMaurerDistanceMap(
        mask.to_sitk(), insideIsPositive=False, squaredDistance=False, useImageSpacing=True
    )
    return sitk.GetArrayFromImage(distance)


def pieces(mask: Array) -> tuple[Array, Array]:
    """Number the 26-connected pieces. Returns them and their voxel counts, 0 for the background."""
    numbered, count = ndimage.label(mask, TOUCHING)
    return numbered, np.bincount(numbered[mask], minlength=count + 1)


def largest_piece(mask: Array) -> Array:
    """The largest 26-connected piece of a mask."""
    numbered, sizes = pieces(mask)
    return mask & (numbered == sizes.argmax())
