"""Hold labels against what every knee is like, to catch a wrong numbering or wrong names."""

import numpy as np

from kneecart.image.orientation import Side
from kneecart.image.volume import Array, Volume, contiguous
from kneecart.labels.frame import rotation_to_upright
from kneecart.labels.schemes import TC, name_of
from kneecart.labels.structures import FC, FEMUR, LM, LTC, MM, MTC, PATELLA, PC, TIBIA

# Wide enough for children, giants, worn plates and a patella that the scan only grazes, in cm3.
POSSIBLE_VOLUME = {
    FEMUR: (25, 900), TIBIA: (12, 900), PATELLA: (0, 60), FC: (0, 60), MTC: (0, 10), LTC: (0, 11),
    TC: (0, 21), PC: (0, 15), MM: (0, 9), LM: (0, 9),
}  # fmt: skip
WIDEST_SINGLE_PLATE = 52.0  # mm; both tibial plates together span about 70
DEEPEST_PC = 40.0  # mm from front to back; it has about 15, and the femoral cartilage 60
OFF_CENTRE = 12.0  # mm; a tibial plate's centre lies about 20 from the joint's
PATELLA_AHEAD = 15.0  # mm; its cartilage's centre lies about 35 before the femoral cartilage's
LOWER_THAN = {
    TIBIA: (FEMUR, FC, PATELLA, PC),
    **dict.fromkeys((MTC, LTC, TC, MM, LM), (FEMUR, FC, PATELLA, PC)),
}
FURTHER_BACK_THAN = dict.fromkeys((FEMUR, FC, TIBIA, MTC, LTC, TC, MM, LM), (PATELLA, PC))
MEDIAL, LATERAL = (MTC, MM), (LTC, LM)

Clouds = dict[int, Array]
"""The voxels' positions `(n, 3)` of each structure that has any, in the upright knee."""


def _clouds(labels: Volume) -> Clouds:
    labels = labels.with_array(contiguous(labels.array)).moved(rotation_to_upright(labels))
    return {label: points for label in POSSIBLE_VOLUME if len(points := labels.points_of(label))}


def _span(points: Array, axis: int) -> float:
    return float(np.ptp(np.percentile(points[:, axis], [2, 98])))


def find_contradiction(labels: Volume) -> str | None:
    """Say why these labels cannot be a knee's, or give `None` if they can.

    Each structure's size must be possible, and the centroids must lie in order: the tibia below
    the femur, the patella in front, and all that is medial on one side.
    """
    clouds = _clouds(labels)
    for label, points in clouds.items():
        volume, (low, high) = len(points) * labels.grid.voxel_volume / 1000, POSSIBLE_VOLUME[label]
        if not low <= volume <= high:
            return f"the {name_of(label)} would have {volume:.1f} cm3"
        if label in MEDIAL + LATERAL and _span(points, 0) > WIDEST_SINGLE_PLATE:
            return f"the {name_of(label)} would span both sides of the tibia"
        if label == PC and min(_span(points, axis) for axis in range(2)) > DEEPEST_PC:
            return f"the {name_of(label)} would be {_span(points, 1):.0f} mm deep"
    centres = {label: points.mean(0) for label, points in clouds.items()}
    for rules, direction, word in (
        (LOWER_THAN, [0, 0, 1], "above"),
        (FURTHER_BACK_THAN, [0, -1, 0], "in front of"),
    ):
        for label in rules.keys() & centres.keys():
            for other in centres.keys() & rules[label]:
                if (centres[label] - centres[other]) @ direction > 0:
                    return f"the {name_of(label)} would lie {word} the {name_of(other)}"
    witnesses = {side: name_of(label) for label, side in _sides(clouds).items()}
    if len(witnesses) > 1:
        return (
            f"the {witnesses['left']} lies as in a left knee and the {witnesses['right']} as in a "
            "right one, so medial and lateral are swapped"
        )
    return None


def side_by_compartments(labels: Volume) -> Side | None:
    """The side that follows from where the medial and the lateral structures lie, even just one."""
    sides = set(_sides(_clouds(labels.downsample(1.5))).values())
    return sides.pop() if len(sides) == 1 else None


def _sides(clouds: Clouds) -> dict[int, Side]:
    """Each medial or lateral structure's vote. Part of a joint does not show its middle."""
    if not clouds.keys() & {*MEDIAL, *LATERAL}:
        return {}
    joint = clouds[TIBIA] if TIBIA in clouds else np.vstack(list(clouds.values()))
    if _span(joint, 0) < WIDEST_SINGLE_PLATE:
        return {}
    middle = np.percentile(joint[:, 0], [2, 98]).mean()
    # x runs to the patient's left, which is medial in a right knee.
    return {
        label: "right" if (offset > 0) == (label in MEDIAL) else "left"
        for label in MEDIAL + LATERAL
        if label in clouds and abs(offset := clouds[label][:, 0].mean() - middle) > OFF_CENTRE
    }


def is_recognisable(labels: Volume) -> bool:
    """Whether labels without a contradiction also show that they are what they are called.

    A lone small plate contradicts nothing under any plate's name. So advice asks for more: the
    femoral cartilage with its unmistakable size, or femur and tibia, and the rest in their places.
    """
    clouds = _clouds(labels)
    if FC not in clouds:
        return {FEMUR, TIBIA} <= clouds.keys()
    centre = clouds[FC].mean(0)
    return (
        min(_span(clouds[FC], 0), _span(clouds[FC], 1)) > DEEPEST_PC
        and _span(clouds[FC], 2) > PATELLA_AHEAD
        and (TC not in clouds or _span(clouds[TC], 0) > WIDEST_SINGLE_PLATE)
        and all(
            centre[1] - clouds[label][:, 1].mean() > PATELLA_AHEAD
            for label in clouds.keys() & {PATELLA, PC}
        )
    )
