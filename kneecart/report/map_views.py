"""How a report shows a map such as T2: its colours, and its pictures on the bones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from kneecart.image.volume import Array, Volume
from kneecart.morphometry.map_measures import NAMED_AS_DECAY, map_measures
from kneecart.morphometry.measures import Measure, Values
from kneecart.morphometry.plates import PlateMap
from kneecart.report.bone_views import draw_bones
from kneecart.report.flat_maps import draw_flat_maps
from kneecart.report.palettes import CHANGE, RELAXATION, Palette
from kneecart.report.slice_stack import Overlay

LAYERS = {"": "Whole depth", "_deep": "Deep half", "_superficial": "Superficial half"}
MOST_WITH_LAYERS = 2


@dataclass(frozen=True)
class MapSection:
    """What the report has about one map."""

    name: str
    measures: list[Measure]
    palette: Palette
    flat_maps: dict[str, dict[str, Image.Image]]
    """By the layer's title, and then by the bone's."""
    bones: dict[str, Image.Image]

    @classmethod
    def all(
        cls, palettes: Mapping[str, Palette], maps: Mapping[int, PlateMap],
        vertex_maps: Mapping[str, Mapping[int, Array]],
    ) -> list["MapSection"]:  # fmt: skip
        """A section for each map that has a palette. Many maps' layers would swell the report."""
        layers = len(palettes) <= MOST_WITH_LAYERS
        return [cls.of(*named, maps, vertex_maps, layers=layers) for named in palettes.items()]

    @classmethod
    def of(
        cls, name: str, palette: Palette, maps: Mapping[int, PlateMap],
        vertex_maps: Mapping[str, Mapping[int, Array]], *, layers: bool,
    ) -> "MapSection":  # fmt: skip
        """Draw the map from `vertex_maps`, by measure and plate; with `layers`, each half too."""
        flat_maps = {
            title: draw_flat_maps({plate: maps[plate] for plate in values}, values, palette)
            for ending, title in LAYERS.items()
            if (layers or not ending) and (values := vertex_maps.get(name + ending))
        }
        bones = draw_bones(maps, vertex_maps.get(name, {}), palette)
        small = {title: _few_colours(pictures) for title, pictures in flat_maps.items()}
        return cls(name, map_measures(name), palette, small, _few_colours(bones))


def _few_colours(pictures: Mapping[str, Image.Image]) -> dict[str, Image.Image]:
    """With a table of colours, a PNG is a third of the size."""
    return {title: one.quantize(128, Image.Quantize.FASTOCTREE) for title, one in pictures.items()}


def overlay_of(name: str, volume: Volume, values: Mapping[str, Values]) -> Overlay:
    """A map with its colours: a fixed scale for T2 and T1rho, or else one for its values."""
    unit = map_measures(name)[0].unit
    palette = replace(RELAXATION, name=name, unit=unit)
    spans = [
        (mean - 2 * sd, mean + 2 * sd)
        for row in values.values()
        if (mean := row.get(name)) is not None and (sd := row.get(f"{name}_sd")) is not None
    ]
    if spans and not NAMED_AS_DECAY.search(name):
        low, high = float(np.min(spans)), float(np.max(spans))
        step = 10 ** np.floor(np.log10(max(high - low, abs(high) / 100, 1e-30)))
        low, high = float(step * np.floor(low / step)), float(step * (np.floor(high / step) + 1))
        palette = replace(palette, low=low, high=high)
    return Overlay(name, volume, palette, unit)


def change_palette(palette: Palette) -> Palette:
    """The colours of a change in a map: a quarter of the map's own scale to either side."""
    most = (palette.high - palette.low) / 4
    colours = CHANGE.colours[::-1]  # a time that grows is the bad sign, and red
    return Palette(f"{palette.name} change", -most, most, colours, 5, palette.unit)
