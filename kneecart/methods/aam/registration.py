"""Correspondences between one plate's atlases (thesis section 6.1.2 and table 6.1)."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Array
from kneecart.io.tables import Cell
from kneecart.labels.structures import FC, STRUCTURES
from kneecart.methods.aam.atlases import Atlas
from kneecart.methods.aam.landmarks import candidates, picked, snapped
from kneecart.progress import Progress, silent
from kneecart.shape.correspondence import Correspondence, correspond, most_typical
from kneecart.shape.mesh import Mesh, mean_surface_distance
from kneecart.shape.surfaces import extract_surface

WORN = 0.4
"""A plate with less than this share of the median volume is too worn to be an atlas."""
SMALLEST_PLATE = 100.0  # mm3
COLUMNS = (
    "atlas", "surface_distance_mm", "landmark_distance_mm", "landmark_sd_mm", "least_jacobian",
    "seconds", "vertices",
)  # fmt: skip


@dataclass(frozen=True)
class Match:
    """The reference on one atlas."""

    correspondence: Correspondence
    surface_distance: float
    landmarks: Array
    """The atlas's own."""
    propagated: Array
    """The reference's, carried here."""
    seconds: float


@dataclass(frozen=True)
class Registration:
    """One plate's reference, and its match with every atlas, itself included."""

    reference: str
    mesh: Mesh
    matches: dict[str, Match]
    left_out: tuple[str, ...]

    @property
    def landmark_vertices(self) -> Array:
        """The vertices that carry the reference's landmarks."""
        own = self.matches[self.reference]
        return own.correspondence.mesh.tree.query(own.landmarks)[1]

    def rows(self) -> list[list[Cell]]:
        """One for each atlas, with `COLUMNS`."""
        rows: list[list[Cell]] = []
        for name, match in self.matches.items():
            errors = np.linalg.norm(match.propagated - match.landmarks, axis=1)
            least = match.correspondence.warp.jacobians(self.mesh.vertices[::7]).min()
            numbers = match.surface_distance, errors.mean(), errors.std(), least, match.seconds
            rows.append([name, *(round(float(n), 3) for n in numbers), len(self.mesh.vertices)])
        return rows


def register(
    atlases: Mapping[str, Atlas], plate: int, reference: str | None = None,
    landmarks: Mapping[str, Array] | None = None, progress: Progress = silent,
) -> Registration:  # fmt: skip
    """Match a reference, by default the most typical atlas, with all that are not badly worn.

    Atlases without `landmarks` of the user's get automatic ones.
    """
    title = STRUCTURES[plate].name
    if reference and reference not in atlases:
        raise UsageError(f"There is no atlas '{reference}'. There are: {', '.join(atlases)}.")
    least = max(WORN * np.median([atlas.volume for atlas in atlases.values()]), SMALLEST_PLATE)
    usable = {name: atlas for name, atlas in atlases.items() if atlas.volume >= least}
    left_out = tuple(name for name in atlases if name not in usable)
    if len(usable) < 2 or reference in left_out:
        worn = f" In {', '.join(left_out)} it is too worn to be one." if left_out else ""
        raise KneeCartError(f"The {title} needs a reference and at least one more atlas.{worn}")
    progress(0, f"Choosing the reference for the {title}")
    surfaces = {name: atlas.surface() for name, atlas in usable.items()}
    reference = reference or list(usable)[most_typical(list(surfaces.values()))]
    marks = _landmarks(usable, plate, reference, landmarks or {})
    # A little too large, so that thin parts get no holes; the matching takes that back.
    mesh = extract_surface(usable[reference].binary, 1.4 if plate == FC else 1.1, 0.7, level=0.3)
    matches = {}
    for number, (name, surface) in enumerate(surfaces.items()):
        progress((number + 1) / (len(surfaces) + 1), f"Matching the {title} of {name}")
        start = time.perf_counter()
        found = correspond(mesh, surface)
        seconds = time.perf_counter() - start
        distance = mean_surface_distance(found.mesh, surface)
        matches[name] = Match(found, distance, marks[name], found.warp(marks[reference]), seconds)
    return Registration(reference, mesh, matches, left_out)


def _landmarks(
    atlases: Mapping[str, Atlas], plate: int, reference: str, given: Mapping[str, Array]
) -> dict[str, Array]:
    marks = {}
    for name, atlas in atlases.items():
        found = candidates(atlas)
        marks[name] = snapped(given[name], found) if name in given else picked(found, plate)
    count = len(marks[reference])
    if odd := [f"{name} has {len(own)}" for name, own in marks.items() if len(own) != count]:
        raise KneeCartError(
            f"Every atlas needs the reference's {count} landmarks, in the same order; "
            f"{', '.join(odd)}."
        )
    return marks
