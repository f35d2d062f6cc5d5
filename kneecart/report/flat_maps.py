"""Flat maps of the plates, with the regions drawn in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from kneecart.image.masks import erode
from kneecart.image.volume import Array, voxels_in
from kneecart.labels.structures import FC, LTC, MTC, PC
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import UNDIVIDED_REGIONS
from kneecart.report.palettes import CHANGE, DENUDED, THICKNESS, Palette
from kneecart.shape.pose import transform_points

PIXELS_PER_MM = 5.0
VIEWS = {"Femur, unrolled": (FC,), "Tibia": (MTC, LTC), "Patella": (PC,)}


@dataclass(frozen=True)
class MapPoint:
    """Where a pixel of a flat map lies in the knee."""

    point: Array
    """`(x, y, z)` in mm: midway through the cartilage, or on the bare bone."""
    plate: int
    region: str
    thickness: float
    value: float
    """What the map is coloured by."""


@dataclass(frozen=True)
class FlatMap:
    """A flat map's picture, and the way from each of its pixels back to the knee."""

    picture: Image.Image
    shown: Array
    """For each pixel `(rows, columns)`, which of the `n` vertices it shows; -1 beside the map."""
    points: Array
    """`(n, 3)`, as in `MapPoint`. The other arrays are `(n,)`."""
    plates: Array
    regions: Array
    thickness: Array
    values: Array

    def point_at(self, column: float, row: float) -> MapPoint | None:
        """What a pixel shows, counted from the top left; `None` beside the map."""
        rows, columns = self.shown.shape
        inside = 0 <= row < rows and 0 <= column < columns
        if not inside or (n := self.shown[int(row), int(column)]) < 0:
            return None
        region = UNDIVIDED_REGIONS[self.regions[n] - 1]
        numbers = float(self.thickness[n]), float(self.values[n])
        return MapPoint(self.points[n], int(self.plates[n]), region, *numbers)

    def moved(self, matrix: Array) -> "FlatMap":
        """With its points carried along by a 4 x 4 transform."""
        return replace(self, points=transform_points(matrix, self.points))


def flatten_plates(
    maps: Mapping[int, PlateMap],
    values: Mapping[int, Array] | None = None,
    palette: Palette = CHANGE,
) -> dict[str, FlatMap]:
    """Lay the femur, the tibia and the patella out flat, and give the maps by their titles.

    `maps` holds each plate by its label. The pictures show its thickness and bare bone, or with
    `values` `(vertices,)` those in `palette`. Medial is to the right; the front, or the patella's
    top, is up.
    """
    flat_maps = {}
    for title, plates in VIEWS.items():
        layers = []
        for plate, plate_map in maps.items():
            if plate in plates and (layout := plate_map.subchondral.layout):
                shown, thickness = (
                    plate_map.subchondral.extent >= 0.5,
                    plate_map.cartilage.thickness,
                )
                colours = palette(values[plate]) if values else THICKNESS(thickness)
                colours[~plate_map.cartilage.covered & (values is None)] = DENUDED
                arrays = (
                    layout.flat, colours, plate_map.middles, np.full(len(shown), plate),
                    layout.regions, thickness, values[plate] if values else thickness,
                )  # fmt: skip
                layers.append([array[shown] for array in arrays])
        if layers and len(layers[0][0]):
            flat, colours, points, labels, regions, *numbers = map(
                np.concatenate, zip(*layers, strict=True)
            )
            flat_maps[title] = FlatMap(
                *_rasterise(flat, colours, regions), points, labels, regions, *numbers
            )
    return flat_maps


def draw_flat_maps(
    maps: Mapping[int, PlateMap],
    values: Mapping[int, Array] | None = None,
    palette: Palette = CHANGE,
) -> dict[str, Image.Image]:
    """Only the pictures of `flatten_plates`."""
    return {title: flat.picture for title, flat in flatten_plates(maps, values, palette).items()}


def _rasterise(points: Array, colours: Array, regions: Array) -> tuple[Image.Image, Array]:
    """Give each pixel the colour of the nearest of the flat `points` `(n, 2)`, in mm.

    The borders between the points' `regions` `(n,)` are drawn in, and each region is named. Also
    returns each pixel's point, or -1.
    """
    places = (points - points.min(0) + 3)[:, ::-1] * PIXELS_PER_MM
    shape = tuple(np.ceil(places.max(0) + 3 * PIXELS_PER_MM).astype(int))
    dots = np.full(shape, -1)
    dots[*places.round().astype(int).T] = np.arange(len(places))
    nearest_dot = ndimage.distance_transform_edt(
        dots < 0, return_distances=False, return_indices=True
    )
    nearest = dots[*nearest_dot]
    down, across = nearest_dot - np.indices(shape, np.int32)
    inside = erode(down**2 + across**2 < (1.2 * PIXELS_PER_MM) ** 2, round(0.8 * PIXELS_PER_MM))
    numbers = np.where(inside, regions.astype(np.uint8)[nearest], np.uint8(0))[::-1]
    picture = np.where(inside[..., None], colours.astype(np.uint8)[nearest], np.uint8(255))[::-1]
    picture[ndimage.maximum_filter(numbers, 2) != ndimage.minimum_filter(numbers, 2)] = 20
    image = Image.fromarray(picture)
    for number in np.flatnonzero(np.bincount(numbers[numbers > 0])):
        row, column = np.median(voxels_in(numbers == number), axis=0)
        ImageDraw.Draw(image).text(
            (column, row),
            UNDIVIDED_REGIONS[number - 1],
            "white",
            anchor="mm",
            font_size=2.3 * PIXELS_PER_MM,
            stroke_width=1,
            stroke_fill="black",
        )
    return image, np.where(inside, nearest, -1)[::-1]
