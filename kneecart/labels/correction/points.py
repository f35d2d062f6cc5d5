"""The three kinds of point, and whether a label map does what one says."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kneecart.image.volume import Array, Volume, mask_of
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.schemes import TC
from kneecart.labels.structures import BONES, PLATES, PLATES_OF, TIBIA

PointKind = Literal["bone", "surface", "bare"]
KINDS: tuple[PointKind, ...] = ("bone", "surface", "bare")
"""In the order in which lists of them are applied: the cartilage rests on the bone."""
CARTILAGE = (*PLATES, TC)
PLATES_ON = PLATES_OF | {TIBIA: (*PLATES_OF[TIBIA], TC)}
TOLERANCE = 0.7  # mm by which an outline may miss a point, or one voxel if that is more


@dataclass(frozen=True, eq=False)
class Point:
    """What a reader says of one place, whose `position` `(3,)` is in LPS mm.

    The cartilage's `surface` passes here, the surface of the `bone` does, or the bone is `bare`.
    """

    kind: PointKind
    position: Array
    name: str = "The point"
    """What messages call it."""


def numbered_points(kind: PointKind, positions: Array | None) -> list[Point]:
    """Make points of one kind from rows `(n, 3)`, each named by its place in the list."""
    rows = np.empty((0, 3)) if positions is None else positions
    return [Point(kind, row, f"{kind.capitalize()} point {n}") for n, row in enumerate(rows, 1)]


def is_met(labels: Volume, point: Point) -> bool:
    """Whether the labels agree with the point, as closely as their voxels can."""
    grid = labels.grid
    if point.kind == "bare":
        return not mask_of(labels.array[grid.box_around(point.position[None])], *CARTILAGE).all()
    margin = np.maximum(TOLERANCE - grid.spacing / 2, 0).min()
    near = set(labels.array[grid.box_around(point.position[None], margin)].ravel().tolist())
    if len(near) < 2 or near.isdisjoint((*BONES, *CARTILAGE)):
        return False
    # An outline passes. For a surface point, it must not be that between a bone and its plate.
    return point.kind == "bone" or not any(near <= {b, *PLATES_ON[b]} for b in BONES)


def report_missed_points(labels: Volume, points: Sequence[Point]) -> tuple[Finding, ...]:
    """Warn of the points that the labels do not agree with."""
    missed = ", ".join(point.name.lower() for point in points if not is_met(labels, point))
    message = (
        f"The outlines miss {missed}. A later point says otherwise there, or another structure "
        "is in the way."
    )
    return (Finding(FindingKind.POINTS_MISSED, message),) if missed else ()
