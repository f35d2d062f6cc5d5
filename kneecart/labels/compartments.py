"""Tell the medial from the lateral tibial plate and meniscus."""

from collections.abc import Collection

import numpy as np
from scipy import ndimage

from kneecart.image.masks import connected_components
from kneecart.image.orientation import Side, Turn, upright
from kneecart.image.volume import Array, Volume, bounding_box, mask_of, voxels_in
from kneecart.labels.schemes import TC
from kneecart.labels.structures import LM, LTC, MM, MTC, STRUCTURES, TIBIA

PLATEAU_DEPTH = 30.0  # mm
PAIRS = ((MTC, LTC), (MM, LM))


def with_split_plates(labels: Volume) -> Volume:
    """An upright right knee's labels, with merged tibial cartilage `TC` as `MTC` and `LTC`."""
    merged = labels.array == TC
    if not merged.any():
        return labels
    result = labels.with_array(np.where(merged, MTC, labels.array))
    _split(result, MTC, LTC)
    return result


def with_named_plates(
    labels: Volume, expressible: Collection[int], side: Side
) -> tuple[Volume, list[int]]:
    """Labels in any orientation, with merged tibial plates told apart, and their segments.

    An empty plate stays a segment: read back, it is then worn away and not just unnamed.
    """
    turn = Turn.of(labels.grid, side)
    named = {*expressible, *((MTC, LTC) if TC in expressible else ())}
    split = turn.undo(with_split_plates(turn.apply(labels.array)).array)
    return split, [label for label in STRUCTURES if label in named]


def split_compartments(labels: Volume) -> Array:
    """Relabel the tibial cartilage and the menisci of an upright right knee by their sides.

    It does not matter which of a pair's two labels a voxel had. Returns a new array of the same
    shape.
    """
    result = labels.with_array(labels.array.copy())
    for medial, lateral in PAIRS:
        _split(result, medial, lateral)
    return result.array


def _split(labels: Volume, medial: int, lateral: int) -> None:
    """Share the voxels of two labels out between the medial and the lateral one, in place.

    The plateau's longest axis runs from lateral to medial. The cut crosses it where the fewest
    voxels lie, within 12 mm of the tibia's middle. It is placed by the bone, and so still holds
    when one side's cartilage is gone.
    """
    both = mask_of(labels.array, medial, lateral)
    if not both.any():
        return
    box = bounding_box(both)
    both = both[box]
    points = labels.grid.crop(box).points(voxels_in(both))
    plateau = labels.downsample(2).points_of(TIBIA)
    plateau = (
        plateau[plateau[:, 2] > plateau[:, 2].max() - PLATEAU_DEPTH]
        if len(plateau) > 99
        else points
    )
    inwards = np.linalg.eigh(np.cov(plateau[:, :2].T, bias=True))[1][:, -1]
    inwards = inwards * np.sign(inwards[0]) if abs(inwards[0]) > 0.7 else np.array([1.0, 0])
    middle = np.percentile(plateau[:, :2] @ inwards, [1, 99]).mean()
    across = points[:, :2] @ inwards - middle

    counts, edges = np.histogram(across, np.arange(-12.5, 13))
    cuts = edges[:-1] + 0.5
    crowding = ndimage.gaussian_filter1d(counts / max(counts.max(), 1), 1.5)
    outer = across < cuts[np.argmin(crowding + 0.01 * np.abs(cuts))]
    # A rim may reach over the cut; only two that have merged are cut through.
    components, sizes = connected_components(both)
    component = components[both]
    share = (np.bincount(component, outer) / np.maximum(sizes, 1))[component]
    labels.array[box][both] = np.where((share > 0.85) | (outer & (share > 0.15)), lateral, medial)


def upright_labels(labels: Volume, side: Side) -> Volume:
    """Turn and mirror labels into an upright right knee, and tell merged tibial plates apart."""
    return with_split_plates(upright(labels, side))
