"""The error in thickness, of which Dice says little."""

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Volume, mask_of
from kneecart.labels.compartments import upright_labels
from kneecart.labels.structures import BONES, PLATES, STRUCTURES
from kneecart.localise.side import side_of_labels
from kneecart.morphometry.knee import MeasurableKnee, map_plates
from kneecart.morphometry.regions import WHOLE
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import silent


def thickness_errors(found: Volume, truth: Volume) -> dict[str, float]:
    """Each plate's ThCtAB less the reference's, as `measure` gives them, on one grid.

    A label map without bones borrows the other's. If neither has any, there is no thickness.
    """
    bones = [labels.array * mask_of(labels.array, *BONES) for labels in (found, truth)]
    if not any(own.any() for own in bones):
        return {}
    both = [
        labels if own.any() else labels.with_array(np.where(labels.array > 0, labels.array, other))
        for labels, own, other in zip((found, truth), bones, bones[::-1], strict=True)
    ]
    try:
        side = side_of_labels(both[1], None)
    except KneeCartError:
        return {}
    tables = []
    for labels in both:
        survey = MeasurableKnee.of(upright_labels(labels, side), silent)
        tables.append(survey.values(map_plates(survey, MeasureSettings(), silent)))
    pairs = {STRUCTURES[p].key: [table[WHOLE[p]]["ThCtAB"] for table in tables] for p in PLATES}
    return {key: a - b for key, (a, b) in pairs.items() if a is not None and b is not None}
