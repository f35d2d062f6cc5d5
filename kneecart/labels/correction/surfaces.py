"""Move the cartilage's surface or the bone's through the point, within what the anatomy allows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kneecart.image.volume import Array
from kneecart.labels.correction.layers import Layer
from kneecart.labels.correction.moves import RADIUS, Move
from kneecart.labels.correction.points import TOLERANCE, Point, PointKind
from kneecart.labels.correction.signal import Signal
from kneecart.shape.guided_surface import DOUBTED, guess_surface, search_surface
from kneecart.shape.patch import CENTRE, RADII, between_columns, distances_from, fit_quadric

HELD = 1.0  # mm around an earlier point in which its surface stays; twice that for a bare one
THICKEST = 8.0  # mm of cartilage
SLIT = 0.8  # mm
FILM = 0.8  # mm; new cartilage on bare bone ends where it would get thinner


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
    new = move.new
    if abs(layer.ceiling[CENTRE]) < layer.half_voxel:
        # The plate touches its neighbour at the point, so no slit is left between them nearby.
        slit = (RADII < DOUBTED) & (new > move.old) & (highest - new < SLIT)
        new = np.where(slit, np.maximum(highest, new), new)
    return replace(move, new=new, share=move.share * ~film)


def move_bone(layer: Layer, signal: Signal, earlier: Sequence[Point]) -> Move:
    """Move the bone's surface. The cartilage on it keeps its own, and gets thicker or thinner."""
    held = held_columns(layer, layer.floor, earlier, "bone", HELD)
    known = np.where(layer.usable, layer.floor, np.nan)
    guess = guess_surface(known, fit_quadric(np.where(RADII > DOUBTED, layer.floor, np.nan)), held)
    ceiling = np.where(layer.covered, layer.outer - 2 * layer.half_voxel, layer.ceiling)
    highest = np.maximum(_room_under(layer, ceiling, guess), layer.floor)
    limits = layer.floor - RADIUS, highest
    return _search(layer, signal, guess, limits, held, outer=False)


def held_columns(
    layer: Layer, face: Array, earlier: Sequence[Point], kind: PointKind, radius: float
) -> Array:
    """The columns within `radius` mm of the earlier points of one kind that lie on a face.

    A point at the centre is dropped: a reader who clicks the same place again has thought better.
    """
    held = np.zeros(RADII.shape, bool)
    positions = np.reshape([point.position for point in earlier if point.kind == kind], (-1, 3))
    places, heights = layer.patch.coordinates(positions)
    # A bare point may lie anywhere in the layer that it removed.
    leeway = 3.0 if kind == "bare" else TOLERANCE + layer.half_voxel
    on_face = np.abs(between_columns(face, places) - heights) < leeway
    for place in places[on_face & (np.linalg.norm(places, axis=1) > HELD)]:
        held |= distances_from(place) <= radius
    return held & (RADII > HELD)


def _room_under(layer: Layer, ceiling: Array, guess: Array) -> Array:
    """A ceiling that the point passes is wrong there, and gives way as far as the guess."""
    return np.maximum(ceiling, guess) if layer.is_passed(ceiling) else ceiling + layer.half_voxel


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
