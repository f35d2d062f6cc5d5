"""The first steps of training one at a time, in the patient's space, so that they can be seen."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.image.orientation import Side, mirroring, upright
from kneecart.image.volume import Array, Grid, Volume, bounding_box
from kneecart.io.tables import Cell
from kneecart.methods.aam.atlases import CLOSING_RADIUS, Atlas, combine_atlases, make_plate_atlases
from kneecart.methods.aam.landmarks import find_candidates, pick_landmarks
from kneecart.methods.aam.registration import COLUMNS, register
from kneecart.progress import Progress, silent, subprogress
from kneecart.shape.mesh import Mesh
from kneecart.shape.pose import transform_points
from kneecart.workflows.train.cases import Pair, read_training_cases

FIELD_SPACING, FIELD_MARGIN = 3.0, 6.0  # mm
Masks = Mapping[str, tuple[Volume, Side]]
"""One plate's binary atlases by name."""


def build_atlases(
    pairs: Mapping[str, Pair], plate: int | None = None, closing: float = CLOSING_RADIUS,
    progress: Progress = silent,
) -> list[tuple[Volume, Volume, Side]]:  # fmt: skip
    """Each knee's binary atlas of all plates, its intensity atlas of one or all, and its side."""
    examples, result = read_training_cases(pairs, None, None, subprogress(progress, 0, 0.3)), []
    for number, example in enumerate(examples):
        progress(0.3 + 0.7 * number / len(examples), f"Building the atlases of {example.name}")
        image, labels = example.load()
        binary, intensity = combine_atlases(make_plate_atlases(image, labels, closing), image.grid)
        if plate:
            intensity.array[binary.array != plate] = 0
        box, turn = bounding_box(binary.array > 0, 4), mirroring(example.side)
        binary, intensity = (
            Volume(v.array[box], turn @ v.grid.crop(box).affine) for v in (binary, intensity)
        )
        result.append((binary, intensity, example.side))
    return result


def find_landmarks(
    masks: Masks, plate: int, progress: Progress = silent
) -> list[tuple[Array, Array]]:
    """Each atlas's candidates, and those picked from them."""
    result = []
    for number, (name, (mask, side)) in enumerate(masks.items()):
        progress(number / len(masks), f"Finding corners in {name}")
        found = find_candidates(_atlas(mask, side))
        result.append((_mirrored(found, side), _mirrored(pick_landmarks(found, plate), side)))
    return result


@dataclass(frozen=True)
class Correspondences:
    """By the name of each atlas that was not too worn."""

    reference: str
    rows: list[list[Cell]]
    colours: Array
    """RGB of each vertex, the same on every surface."""
    surfaces: dict[str, Mesh]
    propagated: dict[str, Array]
    warps: dict[str, Volume]
    """Displacements from the reference onto the atlas."""
    columns: tuple[str, ...] = COLUMNS
    """Of the rows."""


def find_correspondences(
    masks: Masks, plate: int, reference: str | None = None,
    landmarks: Mapping[str, Array] | None = None, progress: Progress = silent,
) -> Correspondences:  # fmt: skip
    """See `register`."""
    sides = {name: side for name, (_, side) in masks.items()}
    given = {name: _mirrored(points, sides[name]) for name, points in (landmarks or {}).items()}
    atlases = {name: _atlas(*own) for name, own in masks.items()}
    found = register(atlases, plate, reference, given, subprogress(progress, 0, 0.7))
    home = sides[found.reference]
    grid = Grid.covering(_mirrored(found.mesh.vertices, home), FIELD_SPACING, margin=FIELD_MARGIN)
    points = grid.points(np.argwhere(np.ones(grid.shape, bool)))
    result = Correspondences(
        found.reference, found.rows(), _colours(found.mesh.vertices), {}, {}, {}
    )
    for number, (name, match) in enumerate(found.matches.items()):
        progress(0.7 + 0.3 * number / len(masks), f"Sampling the warp onto {name}")
        result.surfaces[name] = match.correspondence.mesh.moved(mirroring(sides[name]))
        result.propagated[name] = _mirrored(match.propagated, sides[name])
        moved = _mirrored(match.correspondence.warp(_mirrored(points, home)), sides[name])
        result.warps[name] = Volume((moved - points).reshape(*grid.shape, 3), grid.affine)
    return result


def _atlas(mask: Volume, side: Side) -> Atlas:
    mask = upright(mask, side)
    return Atlas.of(mask.with_array(mask.array.astype(np.float32)), mask.array > 0)


def _colours(vertices: Array) -> Array:
    """By position, with a faint chequer that shows any slip."""
    shares = (vertices - vertices.min(0)) / np.ptp(vertices, axis=0)
    dark = (vertices // 8).sum(1, keepdims=True) % 2
    return ((60 + 195 * shares) * (1 - 0.25 * dark)).astype(np.uint8)


def _mirrored(points: Array, side: Side) -> Array:
    """From the patient to the right knee that the methods see, or back."""
    return transform_points(mirroring(side), points)
