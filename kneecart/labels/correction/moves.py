"""Move one face of a layer through the point, and relabel the voxels that it passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.image.volume import Array, Volume, mask_of
from kneecart.labels.correction.layers import Layer
from kneecart.labels.correction.points import TOLERANCE, Point, PointKind
from kneecart.labels.correction.signal import Signal
from kneecart.labels.structures import MENISCI
from kneecart.shape.guided_surface import guess_surface, search_surface
from kneecart.shape.mesh import Mesh
from kneecart.shape.patch import CENTRE, RADII, between_columns, distances_from, fit_quadric

RADIUS = 12.0  # mm from a point, beyond which no voxel changes
HELD = 1.0  # mm around an earlier point in which its surface stays; twice that for a bare one
THICKEST = 8.0  # mm of cartilage
FILM = 0.8  # mm; new cartilage on bare bone ends where it would get thinner
STRAY = 1.5  # mm beyond a face in which loose voxels go with it


@dataclass(frozen=True)
class Move:
    """The bone's surface, or the cartilage's if `outer`, before and after a correction."""

    layer: Layer
    outer: bool
    old: Array
    new: Array
    share: Array
    """For each column, 1 if it moves and 0 if not. Voxels change where it is over a half."""

    def relabel(self, labels: Volume, plate: int) -> None:
        """Change the voxels between the old and the new surface, in place."""
        layer = self.layer
        labels = labels.crop(labels.grid.box_around(layer.patch.origin[None], RADIUS))
        voxels = np.argwhere(np.ones(labels.array.shape, bool))
        places, heights = layer.patch.coordinates(labels.grid.points(voxels))
        near = (places**2).sum(1) + heights**2 < RADIUS**2
        near[near] = between_columns(self.share, places[near]) >= 0.5
        index, places, heights = tuple(voxels[near].T), places[near], heights[near]
        old, new, inner, outer = (
            between_columns(face, places) for face in (self.old, self.new, layer.inner, layer.outer)
        )
        values, rises = labels.array[index], bool((self.new > self.old).any())
        cartilage = mask_of(values, *layer.plates)
        if self.outer and rises:
            # A meniscus gives way only to a point that was placed inside it.
            free = mask_of(values, 0, *(MENISCI if _passes(layer, layer.ceiling) else ()))
            values[
                free & (heights > inner - layer.half_voxel * layer.has_bone) & (heights < new)
            ] = plate
        elif self.outer:
            gone = between_columns(self.new <= layer.inner, places) >= 0.5
            lowest = np.where(gone, inner - STRAY, new)
            values[cartilage & (heights > lowest) & (heights < old + STRAY)] = 0
        elif rises:
            passed = (cartilage | (values == 0)) & (heights > old - STRAY) & (heights < new)
            values[passed] = layer.bone * layer.has_bone
        else:
            covered = between_columns(layer.covered, places) >= 0.5
            passed = (values == layer.bone) & (heights < old + STRAY)
            passed |= (values == 0) & covered & (heights < (inner + outer) / 2)
            passed &= heights > new
            values[passed] = plate * covered[passed]
        labels.array[index] = values

    def carry(self, mesh: Mesh, *, with_cartilage: bool) -> Mesh:
        """Take the mesh of this bone along, or the one that encloses its cartilage too."""
        share = self.share
        if self.outer != with_cartilage:  # a bare bone's surface is in both meshes
            share = share * ~self.layer.covered * with_cartilage
        places, heights = self.layer.patch.coordinates(mesh.vertices)
        moved = between_columns(share, places) >= 0.5
        moved &= np.abs(heights - between_columns(self.old, places)) < STRAY
        rise = moved * (between_columns(self.new, places) - heights)
        return mesh.with_vertices(mesh.vertices + rise[:, None] * self.layer.patch.axes[2])


def move_surface(layer: Layer, signal: Signal, earlier: Sequence[Point]) -> Move:
    """Move the cartilage's surface. It stays between its bone and the next other structure."""
    held = held_columns(layer, layer.outer, earlier, "surface", HELD)
    held |= held_columns(layer, layer.outer, earlier, "bare", 2 * HELD)
    known = np.where(layer.usable | layer.covered, layer.outer, np.nan)
    guess = guess_surface(known, layer.smooth_floor, held)
    highest = np.minimum(_room_under(layer, layer.ceiling, guess), layer.inner + THICKEST)
    highest = np.where(layer.usable, np.maximum(highest, layer.outer), layer.outer)
    move = _search(layer, signal, guess, (layer.inner, highest), held, outer=True)
    film = ~layer.covered & (move.new - layer.inner < min(FILM, -layer.inner[CENTRE] / 2))
    return replace(move, share=move.share * ~film)


def move_bone(layer: Layer, signal: Signal, earlier: Sequence[Point]) -> Move:
    """Move the bone's surface. The cartilage on it keeps its own, and gets thicker or thinner."""
    held = held_columns(layer, layer.floor, earlier, "bone", HELD)
    known = np.where(layer.usable, layer.floor, np.nan)
    guess = guess_surface(known, fit_quadric(np.where(RADII > 4, layer.floor, np.nan)), held)
    ceiling = np.where(layer.covered, layer.outer - 2 * layer.half_voxel, layer.ceiling)
    highest = np.maximum(_room_under(layer, ceiling, guess), layer.floor)
    limits = layer.floor - RADIUS, highest
    return _search(layer, signal, guess, limits, held, outer=False)


def held_columns(
    layer: Layer, face: Array, earlier: Sequence[Point], kind: PointKind, radius: float
) -> Array:
    """The columns within `radius` mm of the earlier points of one kind that lie on a face.

    The central ones are never held: a reader who clicks the same place again has thought better.
    """
    held = np.zeros(RADII.shape, bool)
    positions = np.reshape([point.position for point in earlier if point.kind == kind], (-1, 3))
    places, heights = layer.patch.coordinates(positions)
    # A bare point may lie anywhere in the layer that it removed.
    leeway = 3.0 if kind == "bare" else TOLERANCE + layer.half_voxel
    for place in places[np.abs(between_columns(face, places) - heights) < leeway]:
        held |= distances_from(place) <= radius
    return held & (RADII > HELD)


def _passes(layer: Layer, ceiling: Array) -> bool:
    """Whether the point itself lies clearly beyond a ceiling."""
    return bool(ceiling[CENTRE] < -2 * layer.half_voxel)


def _room_under(layer: Layer, ceiling: Array, guess: Array) -> Array:
    """A ceiling that the point passes is wrong there, and gives way as far as the guess."""
    return np.maximum(ceiling, guess) if _passes(layer, ceiling) else ceiling + layer.half_voxel


def _search(
    layer: Layer, signal: Signal, guess: Array, limits: tuple[Array, Array], held: Array, *,
    outer: bool,
) -> Move:  # fmt: skip
    old = layer.outer if outer else layer.floor
    # A column may move only as far as it stays within `RADIUS`, so that no cliff is left there.
    extent = np.sqrt(np.maximum((RADIUS - 1) ** 2 - RADII**2, 0))
    outside = np.abs(old) >= extent
    low, high = (np.where(outside, old, np.clip(limit, -extent, extent)) for limit in limits)
    new = search_surface(layer.patch, signal.image, old, guess, (low, high), held)
    return Move(layer, outer, old, new, (new != old) * 1.0)
