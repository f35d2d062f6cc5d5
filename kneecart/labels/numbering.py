"""Give a label map our labels, and refuse a numbering that contradicts the anatomy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume
from kneecart.labels.doubt import Doubts
from kneecart.labels.frame import rotation_to_upright
from kneecart.labels.schemes import OTHER, SCHEMES, TC, name_of, numbering_of, structure_named
from kneecart.labels.structures import BONES, FC, FEMUR, LM, LTC, MM, MTC, PATELLA, PC, TIBIA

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


@dataclass(frozen=True)
class LabelMap:
    """Our labels, with `TC` for merged tibial plates, and those that its source could hold."""

    volume: Volume
    expressible: frozenset[int]
    method: str | None = None
    """Ours that drew it, if its file says so."""
    doubts: Doubts = field(default_factory=dict)
    """As that method left them, whatever has been edited since."""


def from_numbers(values: Volume, scheme: str | None, source: str) -> LabelMap:
    """Renumber by a scheme, by default `kneecart`. A user's own list ignores other values."""
    scheme = scheme or "kneecart"
    present = np.flatnonzero(np.bincount(values.array[values.array > 0])).tolist()
    sparse = values.downsample(1.2)

    def objection(name: str) -> str | None:
        numbering = numbering_of(name)
        if name in SCHEMES and (unknown := set(present) - set(numbering)):
            return f"it has no label {min(unknown)}"
        if name == "oai-uq":
            # Its lesions have the numbers of another scheme's bones, which would pass as bone.
            counts = np.bincount(sparse.array.ravel(), minlength=10)
            if (counts[[7, 8, 9]] > counts[[1, 3, 5]]).any():
                return "a lesion would be larger than the rest of its bone"
        return contradiction(_renumbered(sparse, numbering, present))

    if reason := objection(scheme):
        fitting = [name for name in SCHEMES if not objection(name)]
        advice = f"It fits --scheme {' or '.join(fitting)}." if fitting else (
            "No known numbering fits: check the file's orientation and voxel size, or give "
            "your own, such as --scheme 1=FC,2=MTC,3=LTC,4=PC."
        )  # fmt: skip
        raise KneeCartError(f"{source} is not numbered as '{scheme}': {reason}. {advice}")
    numbering = numbering_of(scheme)
    return LabelMap(
        _renumbered(values, numbering, present), frozenset(numbering.values()) - {OTHER}
    )


def from_names(
    segments: Sequence[tuple[str, Array]], affine: Array, source: str
) -> LabelMap | None:
    """Combine the masks that are named as structures, if any are. Cartilage wins over bone."""
    named = [(label, mask) for name, mask in segments if (label := structure_named(name))]
    if not named:
        return None
    labels = Volume(np.zeros(named[0][1].shape, np.uint8), affine)
    for label, mask in sorted(named, key=lambda item: (item[0] not in BONES, item[0] != TC)):
        labels.array[mask] = label
    if reason := contradiction(labels.downsample(1.2)):
        raise KneeCartError(f"The segments of {source} are misnamed: {reason}.")
    return LabelMap(labels, frozenset(label for label, _ in named))


def _renumbered(values: Volume, numbering: Mapping[int, int], present: list[int]) -> Volume:
    table = np.array(
        [numbering.get(value, OTHER) for value in range(max(present, default=0) + 1)], np.uint8
    )
    return values.with_array(table[values.array])


def contradiction(labels: Volume) -> str | None:
    """Why these labels cannot be a knee's, by their sizes and where they lie; or nothing."""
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
