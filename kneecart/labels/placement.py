"""Lay a mask that has no position on its scan, by what the scan shows.

A shape does not say which way each axis runs, and a knee is so nearly symmetric that a mirrored
mask still looks like a knee. But cartilage is thin: only in its true place is it all brighter, or
all darker, than what lies right beside it. So every order and direction of the axes that fits the
scan's shape is scored by a sign test over such pairs of voxels, and one must stand out.
"""

from collections.abc import Mapping
from itertools import permutations, product

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume
from kneecart.labels.schemes import TC
from kneecart.labels.structures import BONES, PLATES

REACH = 3.0  # mm between the voxels of a pair, at most, along each axis
DRAWS, FEWEST_PAIRS = 40_000, 200
LEAST_AGREEMENT, LEAST_LEAD = 0.45, 0.2
"""Agreement runs from 0 for chance to 1 if all pairs differ the same way."""


def has_no_position(mask: Volume) -> bool:
    """Whether origin and axes are just the defaults of an array saved by ITK or by nibabel."""
    return np.allclose(np.abs(mask.grid.axes), np.eye(3)) and not mask.affine[:3, 3].any()


def axis_orders(mask: Volume, scan: Volume) -> list[tuple[int, ...]]:
    """The transpositions that give the mask the scan's shape, and its voxel size if it has one."""
    sized = not np.allclose(mask.grid.spacing, 1)
    return [
        order
        for order in permutations(range(3))
        if mask.array.transpose(order).shape == scan.array.shape
        and (not sized or np.allclose(mask.grid.spacing[list(order)], scan.grid.spacing, 0.03))
    ]


def place_on_scan(mask: Volume, numbering: Mapping[int, int], scan: Volume, source: str) -> Volume:
    """Transpose and flip a mask onto the scan's grid, or refuse if the scan bears out no way.

    `numbering` gives our label for each of the mask's values. Messages call the mask `source`.
    """
    scored = []
    for order in axis_orders(mask, scan):
        turned = mask.array.transpose(order)
        pairs = _pairs_across_edges(turned, numbering, scan.grid.spacing)
        for flips in product((False, True), repeat=3):
            indices = np.where(flips, np.array(turned.shape) - 1 - pairs, pairs)
            inner, outer = np.nan_to_num(scan.array[tuple(np.moveaxis(indices, -1, 0))] * 1.0)
            agreement = abs(np.sign(inner - outer).sum()) / max(len(inner), FEWEST_PAIRS)
            scored.append((agreement, np.flip(turned, tuple(np.flatnonzero(flips).tolist()))))
    scored.sort(key=lambda entry: -entry[0])
    if not scored or scored[0][0] < max(LEAST_AGREEMENT, scored[1][0] + LEAST_LEAD):
        raise KneeCartError(
            f"{source} has no position, and however its axes are turned, its outlines do not "
            "clearly follow the scan's anatomy. Check that it belongs to this scan and that "
            "`scheme` is right, or save it with the scan's origin and axes."
        )
    return scan.with_array(np.ascontiguousarray(scored[0][1]))


def _pairs_across_edges(values: Array, numbering: Mapping[int, int], spacing: Array) -> Array:
    """Indices `(2, n, 3)` of voxels in a structure, and of others close by that lie outside it.

    Cartilage against bone has the surest contrast. Without one of them, the background serves.
    """
    plates = [value for value, label in numbering.items() if label in (*PLATES, TC)]
    bones = [value for value, label in numbering.items() if label in BONES]
    random, reach = np.random.default_rng(0), np.ceil(REACH / spacing).astype(int)
    for inside, outside in ((plates, bones), (plates, [0]), (bones, [0])):
        voxels = np.argwhere(np.isin(values, inside, kind="sort"))
        if len(voxels) and outside:
            inner = voxels[random.integers(len(voxels), size=DRAWS)]
            outer = inner + random.integers(-reach, reach + 1, inner.shape)
            outer = outer.clip(0, np.array(values.shape) - 1)
            across = np.isin(values[tuple(outer.T)], outside)
            if across.sum() >= FEWEST_PAIRS:
                return np.stack([inner[across], outer[across]])
    return np.zeros((2, 0, 3), int)
