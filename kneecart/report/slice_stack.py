"""Every slice that holds cartilage, packed small enough for one page.

Each slice of the scan is a JPEG, cut to the joint. The labels and any overlays are one byte a pixel
and compressed; the page's script draws the outlines from them, sharp at any zoom. If all that would
exceed `MOST_BYTES`, the pixels are made larger. No slice is ever left out.
"""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from kneecart.image.orientation import Side, Turn
from kneecart.image.resample import interpolate, resample
from kneecart.image.volume import Array, Grid, Volume, bounding_box, mask_of
from kneecart.labels.structures import MENISCI, PLATES, STRUCTURES
from kneecart.report.pages import to_data_url
from kneecart.report.palettes import Palette
from kneecart.report.slices import grey_window, to_greys

MOST_BYTES = 3_600_000  # as text; the rest of a report of 5 MB is its other pictures and tables
MOST_PIXELS = 12_000_000  # a 0.36 x 0.36 x 0.7 mm scan has about 8 million around the joint
MARGIN = 8.0  # mm around the cartilage
QUALITY = 72
PLANES = {
    "Sagittal": ((0, 1, 0), (0, 0, -1), (1, 0, 0)),
    "Coronal": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "Axial": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
}
"""In LPS, the directions to the right, down and to the next slice, as radiologists hang them."""


@dataclass(frozen=True)
class Overlay:
    """A map, such as T2, that the reader can lay in colour over the cartilage and the menisci."""

    name: str
    values: Volume
    """On any grid; NaN where there is no value."""
    palette: Palette
    unit: str


@dataclass(frozen=True)
class SliceStack:
    """The slices as a page embeds them."""

    grid: Grid
    """Of their pixels, `[slice, row, column]`, in the patient's space."""
    packed: dict[str, Any]
    """What `viewer.js` reads."""

    def pixels_of(self, points: Array) -> Array:
        """The nearest `[slice, row, column]` of each point `(..., 3)` in LPS mm."""
        return self.grid.indices(points).round().clip(0, np.array(self.grid.shape) - 1).astype(int)


def stack_slices(
    image: Volume, labels: Volume, side: Side, overlays: Sequence[Overlay] = ()
) -> SliceStack | None:
    """Pack the scan's own slices through the cartilage, if there is any.

    All volumes are in the patient's space, with the knee about upright, on any grids.
    """
    cartilage = mask_of(labels.array, *PLATES)
    if not cartilage.any():
        return None
    joint = labels.grid.crop(bounding_box(cartilage)).corners
    plane, around = _plane_of(image.grid), image.crop(image.grid.box_around(joint, MARGIN))
    hanging = np.eye(4)
    hanging[:3, :3] = PLANES[plane]
    around = Turn.of(around.grid, rotation=hanging).apply(around.array).moved(hanging.T)
    used = around.grid.box_around(joint)[0]
    around = around.crop((used, slice(None), slice(None)))
    greys = around.with_array(to_greys(around.array, grey_window(around.array)))
    ends = {
        "Sagittal": ("lateral", "medial") if side == "right" else ("medial", "lateral"),
        "Coronal": ("anterior", "posterior"),
        "Axial": ("inferior", "superior"),
    }[plane]
    shrink = max(np.sqrt(greys.array.size / MOST_PIXELS), 1)
    while True:
        grid = _with_larger_pixels(greys.grid, shrink)
        packed = _pack(greys, labels, overlays, grid)
        size = sum(map(len, [*packed["greys"], packed["labels"]]))
        size += sum(len(overlay["values"]) for overlay in packed["overlays"])
        if size <= MOST_BYTES or max(grid.shape[1:]) == 1:
            return SliceStack(grid, packed | {"plane": plane, "ends": ends})
        shrink *= 1.05 * np.sqrt(size / MOST_BYTES)


def _plane_of(grid: Grid) -> str:
    """That of the scan's own slices. If its voxels are nearly cubes, sagittal."""
    spacing = grid.spacing[list(Turn.of(grid).order)][::-1]  # along x, y and z
    return list(PLANES)[int(np.argmax(spacing * [1.1, 1, 1]))]


def _with_larger_pixels(grid: Grid, factor: float) -> Grid:
    shape = np.ceil(np.divide(grid.shape, [1, factor, factor]))
    return Grid.around(grid.corners.mean(0), shape, grid.spacing * grid.shape / shape, grid.axes)


def _pack(greys: Volume, labels: Volume, overlays: Sequence[Overlay], grid: Grid) -> dict[str, Any]:
    slices = greys.array if grid.shape == greys.grid.shape else interpolate(greys, grid).round()
    on_grid = resample(labels.crop(labels.grid.box_around(grid.corners)), grid, nearest=True)
    drawn = on_grid.array.astype(np.uint8, copy=False)
    return {
        "shape": grid.shape,
        "spacing": grid.spacing.tolist(),
        "greys": [
            to_data_url(Image.fromarray(one.astype(np.uint8)), "jpeg", QUALITY) for one in slices
        ],
        "labels": _compressed(drawn),
        "colours": {label: structure.colour for label, structure in STRUCTURES.items()},
        "overlays": [_pack_overlay(overlay, drawn, grid) for overlay in overlays],
    }


def _pack_overlay(overlay: Overlay, labels: Array, grid: Grid) -> dict[str, Any]:
    """Values become steps from 1 to 255 of the palette, and 0 stands for none."""
    palette, values = overlay.palette, overlay.values.array
    steps = np.interp(values, [palette.low, palette.high], [1.5, 255.5])
    steps = np.where(np.isfinite(values), steps, 0).astype(np.uint8)
    shown = resample(overlay.values.with_array(steps), grid, nearest=True).array
    colours = palette(np.linspace(palette.low, palette.high, 255)).round().astype(int)
    return {
        "name": overlay.name,
        "scale": [palette.low, palette.high, overlay.unit],
        "colours": colours.tolist(),
        "values": _compressed(shown * mask_of(labels, *PLATES, *MENISCI)),
    }


def _compressed(array: Array) -> str:
    return base64.b64encode(zlib.compress(array.tobytes(), 2)).decode()
