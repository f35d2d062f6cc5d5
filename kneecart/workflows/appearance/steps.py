"""The first steps of training an appearance model, one at a time, so that they can be seen.

The method works on upright right knees. These functions take and return each knee where it lies in
its patient, in LPS mm, so that Slicer can show the results on the scans.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.image.orientation import Side, mirroring, upright
from kneecart.image.volume import Array, Grid, Volume, bounding_box
from kneecart.io.tables import Cell
from kneecart.methods.aam.atlases import Atlas, combine_atlases, make_plate_atlases
from kneecart.methods.aam.landmarks import find_candidates, pick_landmarks
from kneecart.methods.aam.registration import COLUMNS, register
from kneecart.methods.aam.settings import CLOSING_RADIUS
from kneecart.progress import Progress, silent, subprogress
from kneecart.shape.mesh import Mesh
from kneecart.shape.pose import transform_points
from kneecart.workflows.train.cases import Pair, read_training_cases

WARP_SPACING, WARP_MARGIN = 3.0, 6.0  # mm
Masks = Mapping[str, tuple[Volume, Side]]
"""One plate's binary atlases by name, each with its knee's side."""


def build_atlases(
    pairs: Mapping[str, Pair], plate: int | None = None, closing: float = CLOSING_RADIUS,
    progress: Progress = silent,
) -> list[tuple[Volume, Volume, Side]]:  # fmt: skip
    """Turn labelled scans into atlases, by closing each plate (thesis section 6.1.1).

    `closing` is the radius of the closing's ball in mm, which fills small holes. For each pair this
    returns the binary atlas (a label map of all closed plates), the intensity atlas (the scan
    inside `plate`, or inside all plates, and 0 elsewhere) and the side. Both volumes are cropped to
    the plates. A knee may lack some of them.
    """
    cases = read_training_cases(pairs, None, None, subprogress(progress, 0, 0.3), same_plates=False)
    result = []
    for index, case in enumerate(cases):
        progress(0.3 + 0.7 * index / len(cases), f"Building the atlases of {case.name}")
        image, labels = case.load()
        binary, intensity = combine_atlases(make_plate_atlases(image, labels, closing), image.grid)
        if plate:
            intensity.array[binary.array != plate] = 0
        box, to_patient = bounding_box(binary.array > 0, 4), mirroring(case.side)
        binary, intensity = (
            Volume(atlas.array[box], to_patient @ atlas.grid.crop(box).affine)
            for atlas in (binary, intensity)
        )
        result.append((binary, intensity, case.side))
    return result


def find_landmarks(
    masks: Masks, plate: int, progress: Progress = silent
) -> list[tuple[Array, Array]]:
    """Pick matching landmarks on each atlas of a plate (thesis section 6.1.1.1).

    The candidates are the Harris corners of an atlas's sagittal slices, and the landmarks are those
    nearest to fixed places on the plate. For each atlas this returns the candidates `(n, 3)` and
    the landmarks `(m, 3)`, whose number and order are the same on every atlas.
    """
    result = []
    for index, (name, (mask, side)) in enumerate(masks.items()):
        progress(index / len(masks), f"Finding corners in {name}")
        corners = find_candidates(_upright_atlas(mask, side))
        result.append((_mirror(corners, side), _mirror(pick_landmarks(corners, plate), side)))
    return result


@dataclass(frozen=True)
class Correspondences:
    """A reference atlas matched with the others, in mm and in each knee's own patient space.

    The dictionaries are by the atlas's name. They include the reference, and lack atlases that were
    too worn.
    """

    reference: str
    rows: list[list[Cell]]
    """The quality of the match with each atlas, under `columns`."""
    colours: Array
    """RGB of each vertex, `(n, 3)` from 0 to 255, the same on every surface."""
    surfaces: dict[str, Mesh]
    """The reference's mesh, warped onto each atlas."""
    propagated: dict[str, Array]
    """The reference's landmarks, warped onto each atlas, `(m, 3)`."""
    warps: dict[str, Volume]
    """Displacements from the reference onto each atlas, `(z, y, x, 3)`, on a grid along LPS."""
    columns: tuple[str, ...] = COLUMNS


def find_correspondences(
    masks: Masks, plate: int, reference: str | None = None,
    landmarks: Mapping[str, Array] | None = None, progress: Progress = silent,
) -> Correspondences:  # fmt: skip
    """Warp one atlas's surface onto all atlases of a plate (thesis section 6.1.2).

    `reference` names that atlas; by default it is the most typical. `landmarks` are a user's points
    `(m, 3)` by atlas, in place of the automatic ones; they only measure the match's accuracy.
    `register` does the matching. This adds what a viewer needs: colours that show which points
    correspond, and each warp sampled on a grid.
    """
    sides = {name: side for name, (_, side) in masks.items()}
    given = {name: _mirror(points, sides[name]) for name, points in (landmarks or {}).items()}
    atlases = {name: _upright_atlas(mask, side) for name, (mask, side) in masks.items()}
    registration = register(atlases, plate, reference, given, subprogress(progress, 0, 0.7))
    reference_side, vertices = sides[registration.reference], registration.mesh.vertices
    grid = Grid.covering(_mirror(vertices, reference_side), WARP_SPACING, margin=WARP_MARGIN)
    points = grid.centres
    result = Correspondences(
        registration.reference, registration.rows(), _colour_by_position(vertices), {}, {}, {}
    )
    for index, (name, match) in enumerate(registration.matches.items()):
        progress(0.7 + 0.3 * index / len(masks), f"Sampling the warp onto {name}")
        result.surfaces[name] = match.correspondence.mesh.moved(mirroring(sides[name]))
        result.propagated[name] = _mirror(match.propagated, sides[name])
        warped = _mirror(match.correspondence.warp(_mirror(points, reference_side)), sides[name])
        result.warps[name] = Volume((warped - points).reshape(*grid.shape, 3), grid.affine)
    return result


def _upright_atlas(mask: Volume, side: Side) -> Atlas:
    mask = upright(mask, side)
    return Atlas.of(mask.with_array(mask.array.astype(np.float32)), mask.array > 0)


def _colour_by_position(vertices: Array) -> Array:
    """A gradient along each axis, with a faint 8 mm chequer that shows any slip."""
    shares = (vertices - vertices.min(0)) / np.ptp(vertices, axis=0)
    dark = (vertices // 8).sum(1, keepdims=True) % 2
    return ((60 + 195 * shares) * (1 - 0.25 * dark)).astype(np.uint8)


def _mirror(points: Array, side: Side) -> Array:
    """From the patient to the right knee that the methods see, or back."""
    return transform_points(mirroring(side), points)
