"""Flat maps of the plates, with the regions drawn in."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import KDTree

from kneecart.image.volume import Array
from kneecart.labels.structures import FC, LTC, MTC, PC
from kneecart.morphometry.plates import PlateMap
from kneecart.morphometry.regions import UNDIVIDED_REGIONS
from kneecart.report.palettes import CHANGE, DENUDED, THICKNESS

PIXELS_PER_MM = 5.0
VIEWS = {"Femur, unrolled": (FC,), "Tibia": (MTC, LTC), "Patella": (PC,)}


def draw_flat_maps(
    maps: Mapping[int, PlateMap],
    values: Mapping[int, Array] | None = None,
) -> dict[str, Image.Image]:
    """Draw the femur, the tibia and the patella flat, and give the pictures by their titles.

    `maps` holds each plate by its label. The pictures show its thickness and bare bone, or with
    `values` a change in mm `(vertices,)`. Medial is to the right; the front, or the patella's top,
    is up.
    """
    pictures = {}
    for title, plates in VIEWS.items():
        layers = []
        for plate, plate_map in maps.items():
            if plate in plates and (layout := plate_map.subchondral.layout):
                shown = plate_map.subchondral.extent >= 0.5
                colours = (
                    CHANGE(values[plate]) if values else THICKNESS(plate_map.cartilage.thickness)
                )
                colours[~plate_map.cartilage.covered & (values is None)] = DENUDED
                layers.append((layout.flat[shown], colours[shown], layout.regions[shown]))
        if layers and len(layers[0][0]):
            pictures[title] = _rasterise(*map(np.concatenate, zip(*layers, strict=True)))
    return pictures


def _rasterise(points: Array, colours: Array, regions: Array) -> Image.Image:
    """Give each pixel the colour of the nearest of the flat `points` `(n, 2)`, in mm.

    The borders between the points' `regions` `(n,)` are drawn in, and each region is named.
    """
    places = (points - points.min(0) + 3)[:, ::-1] * PIXELS_PER_MM
    shape = tuple(np.ceil(places.max(0) + 3 * PIXELS_PER_MM).astype(int))
    away, nearest = KDTree(places).query(
        np.argwhere(np.ones(shape, bool)), distance_upper_bound=1.2 * PIXELS_PER_MM
    )
    inside = ndimage.binary_erosion(
        np.isfinite(away).reshape(shape), iterations=max(round(0.8 * PIXELS_PER_MM), 1)
    )
    nearest = np.minimum(nearest, len(places) - 1).reshape(shape)
    numbers = np.where(inside, regions[nearest], 0)[::-1]
    picture = np.where(inside[..., None], colours[nearest], 255)[::-1].astype(np.uint8)
    picture[ndimage.maximum_filter(numbers, 2) != ndimage.minimum_filter(numbers, 2)] = 20
    image = Image.fromarray(picture)
    for number in np.unique(numbers[numbers > 0]):
        row, column = np.median(np.argwhere(numbers == number), axis=0)
        ImageDraw.Draw(image).text(
            (column, row),
            UNDIVIDED_REGIONS[number - 1],
            "white",
            anchor="mm",
            font_size=2.3 * PIXELS_PER_MM,
            stroke_width=1,
            stroke_fill="black",
        )
    return image
