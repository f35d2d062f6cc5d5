"""Tell whether a scan is fat-suppressed."""

import numpy as np

from kneecart.image.masks import erode
from kneecart.image.resample import values_at
from kneecart.image.volume import Volume, mask_of
from kneecart.labels.structures import FEMUR, PLATES, TIBIA


def marrow_is_bright(labels: Volume, image: Volume) -> bool:
    """Whether a scan lacks fat suppression.

    Marrow is mostly fat. Suppressed, it can still outshine the cartilage of a T2-weighted scan, but
    it is then no brighter than muscle. Unsuppressed, it is far brighter than both.
    """
    bones = mask_of(labels.array, FEMUR, TIBIA)
    masks = (
        erode(bones),
        mask_of(labels.array, *PLATES),
        ~erode(~bones, 8, outside=True) & (labels.array == 0),
    )
    if not all(mask.any() for mask in masks):
        return False
    marrow, cartilage, around = (values_at(image, labels.with_array(m).points_of(1)) for m in masks)
    marrow = np.median(marrow)
    # Around the bones lie fat, muscle and tendon; the muscle is in their darker third.
    return bool(marrow > np.median(cartilage) and marrow > 1.5 * np.percentile(around, 25))
