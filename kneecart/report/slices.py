"""A picture of a segmentation for checking it by eye."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from kneecart.image.orientation import Turn
from kneecart.image.resample import interpolate, resample
from kneecart.image.volume import Array, Grid, Volume, voxels_in
from kneecart.io.atomic import atomic_write
from kneecart.labels.structures import FC, LTC, MTC, PATELLA, PC, PLATES, STRUCTURES, TIBIA

PIXELS, VIEW = 520, 130.0  # along a tile's side, and the mm that they show
GREYS = (np.linspace(0, 1, 2048) ** 0.8 * 255).astype(np.uint8)
SIDES = ("lateral", LTC), ("medial", MTC)


def write_picture(image: Volume, labels: Volume, path: Path) -> None:
    """Write `draw_slices` as a PNG."""
    with atomic_write(path) as draft:
        draw_slices(image, labels).save(draft, "PNG")


def draw_slices(image: Volume, labels: Volume) -> Image.Image:
    """Draw six slices with the labels' outlines: three sagittal, two coronal, one axial.

    The slices run through the tibial plates, the middle of the joint and the patella. Both volumes
    are in the patient's space, on any grids.
    """
    image, labels = (Turn.of(volume.grid).view(volume.array) for volume in (image, labels))
    sparse = labels.downsample(1.5)
    centre = _centroid(sparse, PLATES, _top_of_tibia(sparse))
    plateau = (_centroid(sparse, (LTC,), centre) + _centroid(sparse, (MTC,), centre)) / 2
    sides = [(f"Sagittal, {name}", 0, _centroid(sparse, (plate,), centre)) for name, plate in SIDES]
    if not all(plate in sparse.array for _, plate in SIDES):
        plateau = _top_of_tibia(sparse) if TIBIA in sparse.array else centre
        sides = [("Sagittal", 0, plateau + np.array([offset, 0, 0])) for offset in (-20, 20)]
    views = [
        sides[0],
        ("Sagittal, central", 0, plateau),
        sides[1],
        ("Coronal", 1, plateau),
        ("Coronal, posterior", 1, plateau + np.array([0, 16, 0])),
        ("Axial", 2, _centroid(sparse, (PC, PATELLA), _centroid(sparse, (FC,), centre))),
    ]
    window = grey_window(image.array)
    sheet = Image.new("RGB", (3 * PIXELS, 2 * PIXELS))
    for index, (title, normal, through) in enumerate(views):
        grid = _plane(image.grid, normal, centre, through)
        grey = to_greys(_slice_at(image, grid), window)
        tile = Image.fromarray(_draw_outlines(grey, _slice_at(labels, grid, nearest=True)))
        ImageDraw.Draw(tile).text((8, 6), title, font_size=15)
        sheet.paste(tile, (index % 3 * PIXELS, index // 3 * PIXELS))
    return sheet


def grey_window(signal: Array) -> Array:
    """The signals of a 3-D scan that are shown as black and as white."""
    some = signal[::3, ::3, ::3].astype(np.float32)
    return np.percentile(np.nan_to_num(some, copy=False, posinf=0, neginf=0), [0.5, 99.5])


def to_greys(signal: Array, window: Array) -> Array:
    """Bytes from black to white, with the dark tissues a little brightened. NaN is black."""
    low, high = window.astype(np.float32)
    last, greys = len(GREYS) - 1, np.empty(signal.shape, np.uint8)
    scale = last / (high - low or np.float32(1))
    # A slice at a time stays in the processor's cache.
    for index in np.ndindex(signal.shape[:-2]):
        steps = np.fmin(np.fmax((signal[index].astype(np.float32) - low) * scale, 0), last)
        greys[index] = GREYS.take(steps.astype(np.intp))
    return greys


def _centroid(labels: Volume, values: tuple[int, ...], otherwise: Array) -> Array:
    points = labels.points_of(*values)
    return points.mean(0) if len(points) else otherwise


def _top_of_tibia(labels: Volume) -> Array:
    points = labels.points_of(TIBIA)
    if not len(points):
        return labels.grid.corners.mean(0)
    return points[points[:, 2] > points[:, 2].max() - 15].mean(0) + np.array([0, 0, 8])


def _plane(scan: Grid, normal: int, centre: Array, through: Array) -> Grid:
    """One of the scan's own slices, about the centre, as radiologists hang it."""
    index = scan.indices(centre)
    index[2 - normal] = np.round(scan.indices(through)[2 - normal])
    x, y, z = scan.axes.T
    axes = np.column_stack([(y, -z, x), (x, -z, y), (x, y, z)][normal])
    return Grid.around(scan.points(index), (1, PIXELS, PIXELS), VIEW / PIXELS, axes)


def _slice_at(volume: Volume, plane: Grid, *, nearest: bool = False) -> Array:
    """A volume's values in a plane. Only the voxels beside the plane are converted for that."""
    beside = volume.crop(volume.grid.box_around(plane.corners))
    if not beside.array.size:
        return np.zeros(plane.shape[1:], np.uint8)
    if nearest:
        return resample(beside, plane, nearest=True).array[0]
    finite = np.nan_to_num(beside.array.astype(np.float32), posinf=0, neginf=0)
    hanging = np.eye(4)
    hanging[:3, :3] = np.linalg.inv(plane.axes)
    parallel = Turn.of(beside.grid, rotation=hanging).apply(finite)
    return interpolate(parallel, plane.moved(hanging))[0]


def _draw_outlines(grey: Array, labels: Array) -> Array:
    colours = np.repeat(grey[..., None], 3, 2).astype(np.uint8)
    around = np.pad(labels, 1)
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    outline = np.any([neighbour != labels for neighbour in neighbours], 0)
    for structure in STRUCTURES.values():
        colours[*voxels_in(outline & (labels == structure.label)).T] = structure.colour
    return colours
