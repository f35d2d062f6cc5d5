"""The error in thickness, of which Dice says little."""

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Volume, mask_of
from kneecart.labels.compartments import upright_labels
from kneecart.labels.frame import rotation_to_upright
from kneecart.labels.structures import BONES, PLATES, STRUCTURES
from kneecart.localise.side import side_of_labels
from kneecart.morphometry.cuts import with_standard_margin
from kneecart.morphometry.knee import MeasurableKnee, map_plates
from kneecart.morphometry.regions import PLATE_REGION
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import silent


def thickness_errors(found: Volume, truth: Volume) -> dict[str, float]:
    """Each plate's mean thickness (ThCtAB) less the reference's, in mm, by the plate's key.

    Both label maps lie on one grid, and are measured as `measure` would. One without bones borrows
    the other's. If neither has any, there is no thickness, and the result is empty.
    """
    bones = [labels.array * mask_of(labels.array, *BONES) for labels in (found, truth)]
    if not any(its_bones.any() for its_bones in bones):
        return {}
    both = [
        labels
        if its_bones.any()
        else labels.with_array(np.where(labels.array > 0, labels.array, other_bones))
        for labels, its_bones, other_bones in zip((found, truth), bones, bones[::-1], strict=True)
    ]
    both = [with_standard_margin(labels) for labels in both]
    both = [labels.moved(rotation_to_upright(labels)) for labels in both]
    try:
        side = side_of_labels(both[1], None)
    except KneeCartError:
        return {}
    tables = []
    for labels in both:
        knee = MeasurableKnee.of(upright_labels(labels, side), silent)
        tables.append(knee.values(map_plates(knee, MeasureSettings(), silent)))
    pairs = {
        STRUCTURES[p].key: [table[PLATE_REGION[p]]["ThCtAB"] for table in tables] for p in PLATES
    }
    return {key: a - b for key, (a, b) in pairs.items() if a is not None and b is not None}
