"""The menisci seen from above, on the tibial plates."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import KDTree

from kneecart.image.masks import erode
from kneecart.image.volume import Array
from kneecart.labels.structures import STRUCTURES
from kneecart.morphometry.menisci.mapping import MeniscusMap
from kneecart.morphometry.menisci.plateau import STEP
from kneecart.report.palettes import HEIGHT
from kneecart.shape.pose import transform_points

PIXELS_PER_MM = 6.0
BORDER = 3.0  # mm
PLATE, LINE, EDGE = (222, 214, 200), (20, 20, 20), (230, 30, 140)


def draw_menisci(maps: Mapping[int, MeniscusMap]) -> Image.Image | None:
    """Draw each meniscus, coloured by its height, over its plate; `None` if there is none.

    `maps` holds them by label. Medial is to the right and the front is up, as in the flat maps. The
    plate's outline shows through the meniscus, and the edge at which extrusion is read is marked.
    """
    if not maps:
        return None
    view = next(iter(maps.values())).plate.frame.copy()
    view[:3, 0] = np.cross(view[:3, 1], view[:3, 2])  # medial, also for the lateral plate
    to_view = {label: np.linalg.inv(view) @ one.plate.frame for label, one in maps.items()}
    shown = np.vstack([transform_points(to_view[label], _extent(maps[label])) for label in maps])
    low, high = shown.min(0) - BORDER, shown.max(0) + BORDER
    shape = tuple(np.ceil((high - low)[1::-1] * PIXELS_PER_MM).astype(int))
    to_pixels = np.diag([PIXELS_PER_MM] * 3 + [1])
    to_pixels[:3, 3] = -low * PIXELS_PER_MM

    picture, outlines = np.full((*shape, 3), 255, np.uint8), np.zeros(shape, bool)
    pixels = np.indices((1, *shape)).reshape(3, -1)[::-1].T
    for label, one in maps.items():
        places = transform_points(np.linalg.inv(to_pixels @ to_view[label]), pixels)
        plate = _plate_pixels(one, places.reshape(*shape, 3))
        over = (one.at(one.shadow, places) > 0.5).reshape(shape)
        picture[plate & (picture == 255).all(-1)] = PLATE
        picture[over] = HEIGHT(one.at(one.heights, places[over.ravel()]))
        outlines |= plate & ~erode(plate)
    picture[outlines] = LINE
    image = Image.fromarray(picture)
    for label, one in maps.items():
        _annotate(ImageDraw.Draw(image), one, STRUCTURES[label].key, to_pixels @ to_view[label])
    return image


def _extent(meniscus: MeniscusMap) -> Array:
    """Points `(n, 3)` in the plate's coordinates that span the plate and the meniscus."""
    over = np.argwhere(meniscus.shadow > 0.5)[:, ::-1] * STEP + meniscus.origin
    return np.vstack([meniscus.plate.points, np.pad(over, ((0, 0), (0, 1)))])


def _plate_pixels(meniscus: MeniscusMap, places: Array) -> Array:
    """Which of the pixels' places `(rows, columns, 3)` lie over the plate, with a smooth rim."""
    plate, some = meniscus.plate, places[::2, ::2, :2]  # the blur hides the others
    points = plate.points[plate.areas > 0.4 * np.median(plate.areas), :2]
    near = ((some > points.min(0) - 1) & (some < points.max(0) + 1)).all(-1)
    near[near] = np.isfinite(KDTree(points).query(some[near], distance_upper_bound=0.5)[0])
    shares = np.zeros(places.shape[:2], np.float32)
    shares[::2, ::2] = 4 * near
    return ndimage.gaussian_filter(shares, 0.5 * PIXELS_PER_MM) > 0.5


def _annotate(
    draw: ImageDraw.ImageDraw, meniscus: MeniscusMap, name: str, to_pixels: Array
) -> None:
    """Name a meniscus, and draw the plate's margin and its own edge in the middle fifth."""
    rows = meniscus.plate.rows
    for outwards, colour in ((meniscus.plate.margin, LINE), (meniscus.edge, EDGE)):
        line = transform_points(to_pixels, np.column_stack([outwards, rows, 0 * rows]))[:, :2]
        for start, end in pairwise(line):
            if np.isfinite([start, end]).all():
                draw.line([*start, *end], colour, 3)
    middle = tuple(transform_points(to_pixels, np.array([-3.0, 0, 0]))[:2])
    draw.text(middle, name, LINE, anchor="mm", font_size=2.8 * PIXELS_PER_MM)
