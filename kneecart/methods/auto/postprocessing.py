"""Remove what no knee has: loose bone, cavities in bone, and cartilage that lies on no bone."""

import numpy as np
from scipy import ndimage

from kneecart.image.masks import (
    TOUCHING,
    cavities,
    dilate,
    largest_component,
    main_components,
)
from kneecart.image.volume import Array, bounding_box, voxels_in
from kneecart.labels.classes import CERTAIN, ClassMaps
from kneecart.labels.structures import BONES, MM, PLATES_OF

SMALLEST_HORN = 0.04  # of the largest piece of meniscus


def postprocess(maps: ClassMaps, smallest_piece: float) -> None:
    """Correct the fine probabilities in place. `smallest_piece` of cartilage is in voxels."""
    if MM in maps.classes.structures:
        _remove_loose_meniscus(maps[MM])
    for label in BONES:
        bone, cartilage = maps[label], maps[PLATES_OF[label][0]]
        both = np.add(bone, cartilage, dtype=np.uint16) > CERTAIN // 3
        if not both.any():
            continue
        box = bounding_box(both, 1)
        classes, bone, cartilage = maps.values[:, *box], bone[box], cartilage[box]
        solid = largest_component(bone > CERTAIN // 2)
        # Another bone, such as the fibula, may hang on to this one through a rim of cartilage.
        bone[(bone > CERTAIN // 3) & ~dilate(solid)] = 0
        joined = np.add(bone, cartilage, dtype=np.uint16) > CERTAIN // 3
        whole = largest_component(joined)
        loose = joined & ~whole
        bone[loose] = cartilage[loose] = 0

        # Such as cysts. The shaft's cut end counts as closed.
        enclosed = tuple(voxels_in(cavities(solid, open_axes=(1, 2))).T)
        classes[:, *enclosed] = 0
        bone[enclosed] = CERTAIN
        _remove_specks(bone, cartilage, whole, smallest_piece)


def _remove_loose_meniscus(menisci: Array) -> None:
    """A torn meniscus may lie in several pieces, but none of them is a speck."""
    likely = menisci > CERTAIN // 3
    menisci[likely & ~main_components(likely, SMALLEST_HORN)] = 0


def _remove_specks(bone: Array, cartilage: Array, whole: Array, smallest_piece: float) -> None:
    plate = cartilage > CERTAIN // 3
    if not plate.any():
        return
    box = bounding_box(plate, 1)
    specks = plate[box] & ~main_components(plate[box], smallest_voxels=smallest_piece)
    if specks.any():
        # A speck inside the bone is a lesion, and so bone.
        buried = specks & ndimage.binary_erosion(whole[box], TOUCHING, mask=specks)
        bone[box][buried] = CERTAIN
        cartilage[box][specks] = 0
