"""Figures of maps on the common mesh, side by side under one colour scale."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Any

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import ndimage

from kneecart.image.volume import Array
from kneecart.morphometry.regions import UNDIVIDED_REGIONS
from kneecart.report.common_layout import PIXEL, FlatLayout, flat_layout
from kneecart.report.figures import WIDTH, paper_figure, to_svg
from kneecart.report.palettes import CHANGE, THICKNESS, Palette

BARE = (0.80, 0.80, 0.80)
SMALLEST_NAMED = 10.0  # mm2 of a region
PANEL_WIDTH, SIDE, ABOVE, BELOW, BAR_ROOM = WIDTH / 2, 0.12, 0.25, 0.18, 0.58  # inches
NARROW = re.compile(r"[cei]c[ML]F|[ei][ML]T")  # these regions' names stand upright
PAD = 4  # pixels
CLIPPED = 0.2  # percent of the vertices, at either end of a scale


@dataclass(frozen=True)
class Panel:
    """One map `(vertices,)` in a figure, and the vertices to `outline` in it."""

    title: str
    values: Array
    outline: Array | None = None


def fitted_palette(maps: Sequence[Array], *, signed: bool, from_zero: bool) -> Palette:
    """A palette whose round limits hold nearly all of these maps. A `signed` one is white at 0."""
    values = np.concatenate(maps)
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [CLIPPED, 100 - CLIPPED]) if len(known) else (0, 0)
    if signed or from_zero:
        low, high = 0, max(abs(low), abs(high))
    high = high if high - low > 1e-6 else low + 0.01  # a flat map needs a scale too
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    low, high = (float(f"{tick:.6g}") for tick in (ticks[0], ticks[-1]))
    return (
        replace(CHANGE, low=-high, high=high) if signed else replace(THICKNESS, low=low, high=high)
    )


def draw_maps(panels: Sequence[Panel], regions: Array, palette: Palette, quantity: str) -> str:
    """The `map_figure` as SVG."""
    with map_figure(panels, regions, palette, quantity) as figure:
        return to_svg(figure)


@contextmanager
def map_figure(
    panels: Sequence[Panel], regions: Array, palette: Palette, quantity: str
) -> Iterator[Figure]:
    """Draw maps with the borders and names of `regions` `(vertices,)`. Save it in the block."""
    layout, columns = flat_layout(), min(len(panels), 2)
    rows, across = math.ceil(len(panels) / columns), PANEL_WIDTH * columns
    # Placed by hand, in inches: a layout engine clips the titles of pictures with a fixed aspect.
    size = np.array([1, np.divide(*layout.bone.shape)]) * (PANEL_WIDTH - 2 * SIDE)
    step = size[1] + ABOVE + BELOW
    inches = np.tile([across, rows * step + BAR_ROOM], 2)
    colours = LinearSegmentedColormap.from_list(palette.name, np.divide(palette.colours, 255))
    backdrop = np.where(layout.bone[..., None], (*BARE, 1.0), 0)
    numbers = _region_picture(layout, regions)
    with paper_figure(inches[1], inches[0]) as figure:
        figure.set_layout_engine("none")
        for n, (letter, panel) in enumerate(zip(ascii_lowercase, panels, strict=False)):
            left, bottom = n % columns * PANEL_WIDTH, (rows - 1 - n // columns) * step + BAR_ROOM
            axes = figure.add_axes(tuple([left + SIDE, bottom + BELOW, *size] / inches))
            axes.set_axis_off()
            picture = layout.picture(panel.values)
            axes.imshow(backdrop, origin="lower")
            image = axes.imshow(
                picture, colours, vmin=palette.low, vmax=palette.high, origin="lower"
            )
            _draw_regions(axes, numbers * np.isfinite(picture))
            if panel.outline is not None and panel.outline.any():
                # Well under a half, so that a single vertex gets its outline too.
                _outline(axes, layout.share(panel.outline) - 0.25, np.zeros(2), "black", 1.1)
            axes.set_title(f"({letter}) {panel.title}" if len(panels) > 1 else panel.title)
            for text, x, align in (("lateral", 0, "left"), ("medial", picture.shape[1], "right")):
                axes.text(x, 0, text, ha=align, va="top", size=7, color="0.35")
        place = figure.add_axes(tuple([across / 2 - 1.4, BAR_ROOM - 0.15, 2.8, 0.1] / inches))
        ends = "both" if palette.low else "max"
        bar = figure.colorbar(image, place, orientation="horizontal", label=quantity, extend=ends)
        bar.outline.set_linewidth(0.5)  # type: ignore[operator]
        yield figure


def _region_picture(layout: FlatLayout, regions: Array) -> Array:
    """Each pixel's region number, with borders that do not follow the single vertices."""
    numbers = np.arange(1, len(UNDIVIDED_REGIONS) + 1)
    shares = [ndimage.gaussian_filter(layout.share(regions == number), 4) for number in numbers]
    return numbers[np.argmax(shares, 0)]


def _draw_regions(axes: Axes, numbers: Array) -> None:
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        if box and (mask := np.pad(numbers[box] == number, PAD)).sum() > SMALLEST_NAMED / PIXEL**2:
            corner = np.array([box[1].start, box[0].start]) - PAD
            _outline(axes, ndimage.gaussian_filter(1.0 * mask, 1) - 0.5, corner, "0.25", 0.3)
            x, y = np.median(np.argwhere(mask), 0)[::-1] + corner
            name = UNDIVIDED_REGIONS[number - 1]
            axes.text(
                x, y, name, size=5, ha="center", va="center",
                rotation=90 if NARROW.match(name) else 0,
                bbox={"boxstyle": "round,pad=0.1", "fc": "white", "alpha": 0.55, "lw": 0},
            )  # fmt: skip


def _outline(axes: Axes, picture: Array, corner: Array, colour: str, width: float) -> None:
    """Draw where a picture is 0, with few enough points to keep the file small."""
    lines: Any = contour_generator(z=picture, line_type="Separate").lines(0)
    for line in lines:
        points = np.vstack([line[::4], line[-1:]]) + corner
        axes.plot(*points.T, color=colour, linewidth=width, scalex=False, scaley=False)
