"""What the report's slice viewer is given: the slices, and where on them places and maps lie."""

from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kneecart.io.atomic import write_text
from kneecart.morphometry.places import Place
from kneecart.report.flat_maps import PIXELS_PER_MM, FlatMap
from kneecart.report.pages import from_data_url, render_page, to_data_url
from kneecart.report.slice_stack import QUALITY, SliceStack

CELL = round(PIXELS_PER_MM)  # pixels of a flat map that lead to one point
LARGEST_PAGE = 5_000_000  # bytes
REDUCTIONS = (1.3, 1.7, 2.5, 4, 16)


def write_with_viewer(
    template: str, path: Path, viewer: dict[str, Any] | None, overview: Image.Image, **values: Any
) -> None:
    """Write a page that shows the `viewer_data` and an `overview` of slices, within `LARGEST_PAGE`.

    The slices leave room for what a page usually holds beside them. If it holds more, as with
    many maps of a noisy scan, their greys and the overview get coarser; the outlines do not.
    """
    values["script"] = "viewer.js" if viewer else None
    page = render_page(template, viewer=viewer, overview=overview, **values)
    for factor in REDUCTIONS:
        if len(page.encode(errors="replace")) < LARGEST_PAGE - 100:  # room for the seal
            break
        coarser = viewer and viewer | {"greys": [_coarser(url, factor) for url in viewer["greys"]]}
        page = render_page(template, viewer=coarser, overview=_reduced(overview, factor), **values)
    write_text(path, page)


def _coarser(url: str, factor: float) -> str:
    return to_data_url(_reduced(from_data_url(url), factor), "jpeg", QUALITY)


def _reduced(picture: Image.Image, factor: float) -> Image.Image:
    return picture.resize((ceil(picture.width / factor), ceil(picture.height / factor)))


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
