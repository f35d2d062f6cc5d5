"""Put one plate's atlases in correspondence (thesis section 6.1.2).

One atlas is the reference. Its mesh is warped onto every atlas, so that the same vertex lies at the
same anatomical place on each, which a shape model needs.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Array
from kneecart.io.tables import Cell
from kneecart.labels.structures import FC, STRUCTURES
from kneecart.methods.aam.atlases import Atlas
from kneecart.methods.aam.landmarks import find_candidates, pick_landmarks, snap_to_candidates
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
    """The reference's mesh, warped onto one atlas."""

    correspondence: Correspondence
    surface_distance: float
    """The mean distance between the warped mesh and the atlas's surface, in mm."""
    landmarks: Array
    """The atlas's own landmarks, `(n, 3)` in mm."""
    propagated: Array
    """The reference's landmarks after the warp. Ideally they are the same points."""
    seconds: float


@dataclass(frozen=True)
class Registration:
    """One plate's reference, and its match with every atlas, itself included."""

    reference: str
    mesh: Mesh
    matches: dict[str, Match]
    left_out: tuple[str, ...]
    """The names of the atlases that were too worn."""

    @property
    def landmark_vertices(self) -> Array:
        """The vertices that carry the reference's landmarks."""
        match = self.matches[self.reference]
        return match.correspondence.mesh.tree.query(match.landmarks)[1]

    def vertices_of(self, given: Mapping[str, Array]) -> Array:
        """The vertices that carry a user's landmarks `(n, 3)`, which are `given` by the knee.

        The reference's count, or else those of the first matched knee that has some: a vertex is
        the same place on all. Without any, these are the automatic `landmark_vertices`.
        """
        for name in (self.reference, *self.matches):
            if name in given:
                return self.matches[name].correspondence.mesh.tree.query(given[name])[1]
        return self.landmark_vertices

    def rows(self) -> list[list[Cell]]:
        """Tabulate each atlas's errors under `COLUMNS`, after the thesis's table 6.1.

        A least Jacobian above 0 means that the warp does not fold at the vertices sampled.
        """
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
    """Warp a reference's mesh onto each of a plate's atlases that is not badly worn.

    `atlases` are by the knee's name, and `reference` is one of those names; by default it is the
    atlas that lies nearest to the others. `landmarks` are a user's points `(n, 3)` in mm, by the
    same names. Atlases without any get automatic ones.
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
    atlas_landmarks = _choose_landmarks(usable, plate, reference, landmarks or {})
    # A little too large, so that thin parts get no holes; the matching takes that back.
    mesh = extract_surface(usable[reference].binary, 1.4 if plate == FC else 1.1, 0.7, level=0.3)
    matches = {}
    for number, (name, surface) in enumerate(surfaces.items()):
        progress((number + 1) / (len(surfaces) + 1), f"Matching the {title} of {name}")
        start = time.perf_counter()
        correspondence = correspond(mesh, surface)
        seconds = time.perf_counter() - start
        distance = mean_surface_distance(correspondence.mesh, surface)
        matches[name] = Match(
            correspondence,
            distance,
            atlas_landmarks[name],
            correspondence.warp(atlas_landmarks[reference]),
            seconds,
        )
    return Registration(reference, mesh, matches, left_out)


def _choose_landmarks(
    atlases: Mapping[str, Atlas], plate: int, reference: str, given: Mapping[str, Array]
) -> dict[str, Array]:
    landmarks = {}
    for name, atlas in atlases.items():
        corners = find_candidates(atlas)
        landmarks[name] = (
            snap_to_candidates(given[name], corners)
            if name in given
            else pick_landmarks(corners, plate)
        )
    count = len(landmarks[reference])
    if odd := [
        f"{name} has {len(points)}" for name, points in landmarks.items() if len(points) != count
    ]:
        raise KneeCartError(
            f"Every atlas needs the reference's {count} landmarks, in the same order; "
            f"{', '.join(odd)}."
        )
    return landmarks
