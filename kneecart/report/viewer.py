"""What the report's slice viewer is given: the slices, and where on them places and maps lie."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kneecart.morphometry.places import Place
from kneecart.report.flat_maps import PIXELS_PER_MM, FlatMap
from kneecart.report.slice_stack import SliceStack

CELL = round(PIXELS_PER_MM)  # pixels of a flat map that lead to one point


def viewer_data(
    stack: SliceStack | None, places: Sequence[Place], maps: Mapping[str, FlatMap]
) -> dict[str, Any] | None:
    """What `viewer.js` reads. All three arguments are in the patient's space."""
    if stack is None:
        return None
    cells = {}
    for title, flat in maps.items():
        shown = flat.shown[CELL // 2 :: CELL, CELL // 2 :: CELL]
        pixels = np.ravel_multi_index(tuple(stack.pixels_of(flat.points).T), stack.grid.shape)
        cells[title] = np.where(shown >= 0, pixels[shown], -1).tolist()
    at_places = [stack.pixels_of(place.point).tolist() for place in places]
    return stack.packed | {"places": at_places, "maps": cells}
