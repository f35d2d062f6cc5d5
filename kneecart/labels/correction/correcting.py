"""Correct a label map at one point, or at several in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Box, Volume, mask_of
from kneecart.labels.correction.choice import choose_layers
from kneecart.labels.correction.layers import Layer
from kneecart.labels.correction.moves import Move
from kneecart.labels.correction.points import CARTILAGE, TOLERANCE, Point
from kneecart.labels.correction.rim import lay_bare
from kneecart.labels.correction.signal import Signal
from kneecart.labels.correction.surfaces import THICKEST, move_bone, move_surface
from kneecart.labels.structures import BONES, STRUCTURES
from kneecart.progress import Progress, silent
from kneecart.shape.patch import CENTRE
from kneecart.shape.profiles import inside_grid

CONTEXT = 16.0  # mm around a point that are read
MOVERS = {"surface": move_surface, "bone": move_bone, "bare": lay_bare}


@dataclass(frozen=True)
class Change:
    """What one point does: `labels.array[box] = new` applies it, and `= old` undoes it."""

    box: Box
    old: Array
    new: Array
    moves: tuple[Move, ...]

    @property
    def structures(self) -> tuple[int, ...]:
        """The labels that gain or lose voxels."""
        changed = self.old != self.new
        return tuple(v for v in np.union1d(self.old[changed], self.new[changed]).tolist() if v)


def correct_at(labels: Volume, scan: Volume, point: Point, earlier: Sequence[Point] = ()) -> Change:
    """Work out how the labels change for one point, without changing them.

    Only a crop is read, so the scan's size does not matter, and no voxel further than
    `moves.RADIUS` from the point changes. A point that is out of reach raises a `KneeCartError`.

    Args:
        labels: With the values of `STRUCTURES` or `TC`, in any orientation and of either side.
            Bones may be missing. Voxels of any other value are left alone.
        scan: On any grid and of any contrast.
        point: The new point.
        earlier: Those that were applied before, which keep holding.

    """
    if not inside_grid(scan.grid, point.position, -scan.grid.spacing.max() / 2):
        raise KneeCartError(f"{point.name} is out of reach: it lies outside the scan.")
    box = labels.grid.box_around(point.position[None], CONTEXT)
    old = labels.array[box].copy()
    crop = labels.crop(box).with_array(old.copy())
    layers = _layers_in_reach(labels, crop, point)
    if layers:
        signal = Signal.under(crop, scan)
        layers = choose_layers(point.kind, layers, signal)
    if not layers:
        near = "a bone" if point.kind == "bone" else "the cartilage, or of a bone in the joint"
        raise KneeCartError(
            f"{point.name} is out of reach: it is not within {THICKEST:g} mm of {near}. Place it "
            "nearer, and work outwards with further points."
        )
    moves = []
    for layer in layers:  # they share `crop`, so a second finds the room that the first has made
        plate = layer.plate_here(labels)
        if plate is None and point.kind == "surface":
            raise KneeCartError(
                f"{point.name} is not near a tibial plate, and nothing tells whether it is of the "
                "medial or the lateral one. Place it nearer, or paint a little of that plate."
            )
        moves.append(MOVERS[point.kind](layer, signal, earlier))
        moves[-1].relabel(crop, plate or 0)
    return Change(box, old, crop.array, tuple(moves))


def correct_labels(
    labels: Volume, scan: Volume, points: Sequence[Point], progress: Progress = silent
) -> tuple[Volume, list[Change]]:
    """Apply points in their order to a copy of the labels; see `correct_at`."""
    labels, changes = replace(labels, array=labels.array.copy()), []
    for number, point in enumerate(points):
        progress(number / len(points), f"Following {point.name.lower()}")
        changes.append(correct_at(labels, scan, point, points[:number]))
        labels.array[changes[-1].box] = changes[-1].new
    return labels, changes


def _layers_in_reach(labels: Volume, crop: Volume, point: Point) -> list[Layer]:
    """One for each bone near the point. Far from the joint, only a bone point finds any."""
    bones = sum(bool((crop.array == bone).any()) for bone in BONES)
    if point.kind != "bone" and bones < 2 and not mask_of(crop.array, *CARTILAGE).any():
        return []
    layers = [layer for bone in BONES if (layer := Layer.find(labels, crop, bone, point.position))]
    return [one for one in layers if point.kind != "surface" or _can_have_surface(one, point)]


def _can_have_surface(layer: Layer, point: Point) -> bool:
    """Whether the point lies above the bone, and not too far. One inside the bone is refused."""
    height = -layer.floor[CENTRE]
    above = height > -TOLERANCE - layer.half_voxel
    if not above and (layer.usable if layer.has_bone else layer.covered)[CENTRE]:
        raise KneeCartError(
            f"{point.name} lies inside the {STRUCTURES[layer.bone].name}, as that is outlined. "
            "Correct its outline with a bone point first."
        )
    return bool(above and height < THICKEST)
