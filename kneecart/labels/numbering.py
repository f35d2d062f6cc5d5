"""Give a label map our labels, and refuse a numbering that contradicts the anatomy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume
from kneecart.labels.doubt import Doubts
from kneecart.labels.frame import rotation_to_upright
from kneecart.labels.schemes import OTHER, SCHEMES, TC, name_of, numbering_of, structure_named
from kneecart.labels.structures import (
    BONES,
    FC,
    FEMUR,
    LM,
    LTC,
    MENISCI,
    MM,
    MTC,
    PATELLA,
    PC,
    PLATES,
    TIBIA,
)

# Wide enough for children, giants, worn plates and a patella that the scan only grazes, in cm3.
POSSIBLE_VOLUME = {
    FEMUR: (25, 900), TIBIA: (12, 900), PATELLA: (0, 60), FC: (0, 60), MTC: (0, 10), LTC: (0, 11),
    TC: (0, 21), PC: (0, 15), MM: (0, 9), LM: (0, 9),
}  # fmt: skip
WIDEST_SINGLE_PLATE = 52.0  # mm; both tibial plates together span about 70
LOWER_THAN = {
    TIBIA: (FEMUR, FC, PATELLA, PC),
    **dict.fromkeys((MTC, LTC, TC, MM, LM), (FEMUR, FC, PATELLA, PC)),
}
FURTHER_BACK_THAN = dict.fromkeys((FEMUR, FC, TIBIA, MTC, LTC, TC, MM, LM), (PATELLA, PC))
# Where segments overlap, the higher number wins: plates are measured on the bone's surface.
PRECEDENCE = (
    dict.fromkeys(MENISCI, 0) | dict.fromkeys(BONES, 1) | {TC: 2} | dict.fromkeys(PLATES, 3)
)


@dataclass(frozen=True)
class LabelMap:
    """A knee's labels with our values, and `TC` where the tibial plates are merged."""

    volume: Volume
    expressible: frozenset[int]
    """The labels that its scheme or its segments' names provide for, even if they are empty."""
    method: str | None = None
    """The method that made it, if its file says so."""
    doubts: Doubts = field(default_factory=dict)
    """As that method left them, whatever has been edited since."""


def from_numbers(values: Volume, scheme: str | None, source: str) -> LabelMap:
    """Renumber a label map by a scheme, by default `kneecart`.

    A wrong scheme would silently measure one structure as another. So the result is checked against
    the anatomy, and a refusal names the schemes that would fit. A user's own list ignores the
    values that it does not name. Messages call the label map `source`.
    """
    scheme = scheme or "kneecart"
    present = np.flatnonzero(np.bincount(values.array[values.array > 0])).tolist()
    sparse = values.downsample(1.2)

    def find_objection(name: str) -> str | None:
        numbering = numbering_of(name)
        if name in SCHEMES and (unknown := set(present) - set(numbering)):
            return f"it has no label {min(unknown)}"
        if name == "oai-uq":
            # Its lesions have the numbers of another scheme's bones, which would pass as bone.
            counts = np.bincount(sparse.array.ravel(), minlength=10)
            if (counts[[7, 8, 9]] > counts[[1, 3, 5]]).any():
                return "a lesion would be larger than the rest of its bone"
        return find_contradiction(_renumber(sparse, numbering, present))

    if reason := find_objection(scheme):
        fitting = [name for name in SCHEMES if not find_objection(name)]
        advice = f"It fits `scheme` {' or '.join(fitting)}." if fitting else (
            "No known numbering fits: check the file's orientation and voxel size, or give "
            "your own, such as `scheme` 1=FC,2=MTC,3=LTC,4=PC."
        )  # fmt: skip
        raise KneeCartError(f"{source} is not numbered as '{scheme}': {reason}. {advice}")
    numbering = numbering_of(scheme)
    return LabelMap(_renumber(values, numbering, present), frozenset(numbering.values()) - {OTHER})


def from_names(
    segments: Sequence[tuple[str, Array]], affine: Array, source: str
) -> LabelMap | None:
    """Combine the segments that are named as structures, or give `None` if none is.

    Each segment is a name and a mask `(z, y, x)` on the grid of `affine`. Where they overlap,
    cartilage wins over bone, and both over a meniscus.
    """
    named = [(label, mask) for name, mask in segments if (label := structure_named(name))]
    if not named:
        return None
    labels = Volume(np.zeros(named[0][1].shape, np.uint8), affine)
    for label, mask in sorted(named, key=lambda segment: PRECEDENCE[segment[0]]):
        labels.array[mask] = label
    if reason := find_contradiction(labels.downsample(1.2)):
        raise KneeCartError(f"The segments of {source} are misnamed: {reason}.")
    return LabelMap(labels, frozenset(label for label, _ in named))


def _renumber(values: Volume, numbering: Mapping[int, int], present: list[int]) -> Volume:
    table = np.array(
        [numbering.get(value, OTHER) for value in range(max(present, default=0) + 1)], np.uint8
    )
    return values.with_array(table[values.array])


def find_contradiction(labels: Volume) -> str | None:
    """Say why these labels cannot be a knee's, or give `None` if they can.

    Each structure's volume must be possible, a single tibial plate must not span the plateau, and
    the centroids must lie in order: the tibia below the femur, and the patella in front.
    """
    labels = labels.moved(rotation_to_upright(labels))
    clouds = {label: points for label in POSSIBLE_VOLUME if len(points := labels.points_of(label))}
    for label, points in clouds.items():
        volume, (low, high) = len(points) * labels.grid.voxel_volume / 1000, POSSIBLE_VOLUME[label]
        if not low <= volume <= high:
            return f"the {name_of(label)} would have {volume:.1f} cm3"
        if (
            label in (MTC, LTC)
            and np.ptp(np.percentile(points[:, 0], [2, 98])) > WIDEST_SINGLE_PLATE
        ):
            return f"the {name_of(label)} would span both sides of the tibia"
    centres = {label: points.mean(0) for label, points in clouds.items()}
    for rules, direction, word in (
        (LOWER_THAN, [0, 0, 1], "above"),
        (FURTHER_BACK_THAN, [0, -1, 0], "in front of"),
    ):
        for label in rules.keys() & centres.keys():
            for other in centres.keys() & rules[label]:
                if (centres[label] - centres[other]) @ direction > 0:
                    return f"the {name_of(label)} would lie {word} the {name_of(other)}"
    return None
