"""Change a few voxels of a segmentation in place, fast enough to follow a click.

Slicer's own calls copy the whole label map for each segment that they change.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Box, Grid, Volume
from kneecart.labels.naming import PRECEDENCE
from kneecart.labels.schemes import name_of
from KneeCommon.nodes.layers import LABELMAP, layersOf, segmentsOf
from KneeCommon.nodes.segments import markCorrected, showIn3D
from KneeCommon.nodes.volumes import Node

FOREIGN = 255
"""The label of a user's own segments, which must keep their voxels."""


@dataclass(frozen=True)
class SegmentEdit:
    """The voxels that one segment gains and loses, as `(n, 3)` in the node's local LPS mm."""

    segment: Any
    gained: Array
    lost: Array

    def inverse(self) -> "SegmentEdit":
        """The edit that undoes this one."""
        return SegmentEdit(self.segment, self.lost, self.gained)


class EditableKnee:
    """A segmentation's layers on one grid in its local space, and what its segments mean."""

    def __init__(self, segmentationNode: Node, labels: Mapping[str, int], grid: Grid) -> None:
        """`labels` has the label of each segment that is part of the knee, by its ID.

        The 3-D surfaces are dropped, since Slicer would take seconds to follow each change.
        """
        if segmentationNode.GetSegmentation().GetSourceRepresentationName() != LABELMAP:
            raise KneeCartError(
                f"'{segmentationNode.GetName()}' holds surfaces. Make its label maps the source "
                "representation in the Segmentations module."
            )
        showIn3D(segmentationNode, False)
        self._labels, self._grid, self._segments = labels, grid, segmentsOf(segmentationNode)
        self._layers = [
            (layer, layer.widenTo(grid).array)
            for layer in layersOf(segmentationNode)
            if layer.values.keys() & labels.keys()
        ]
        self._stored = {
            key: (array, value)
            for layer, array in self._layers
            for key, value in layer.values.items()
            if key in labels
        }

    def read(self) -> Volume:
        """A copy in our numbering. Where segments overlap, cartilage wins, as in measuring."""
        rank = np.zeros(FOREIGN + 1, np.uint8)
        rank[[FOREIGN, *PRECEDENCE]] = [1, *(2 + order for order in PRECEDENCE.values())]
        merged = None
        for layer, array in self._layers:
            table = np.zeros(max(int(array.max()), *layer.values.values()) + 1, np.uint8)
            for key, value in layer.values.items():
                table[value] = self._labels.get(key, FOREIGN)
            own = table[array]
            merged = own if merged is None else np.where(rank[own] > rank[merged], own, merged)
        return Volume(np.asarray(merged), self._grid.affine)

    def editsFor(self, box: Box, old: Array, new: Array) -> list[SegmentEdit]:
        """What each segment must do, for `read().array[box]` to go from `old` to `new`.

        Of several segments that make up one structure, the largest in the box gains.
        """
        masks = {key: array[box] == value for key, (array, value) in self._stored.items()}
        changed, gainers = old != new, set()
        for label in np.unique(new[changed & (new > 0)]).tolist():
            if not (parts := [key for key in masks if self._labels[key] == label]):
                raise KneeCartError(f"There is no segment for the {name_of(label)}. Add one.")
            gainers.add(max(parts, key=lambda key: np.count_nonzero(masks[key])))
        edits, points = [], self._grid.crop(box).points
        for key, mask in masks.items():
            becomes = new == self._labels[key]
            gained, lost = changed & becomes & ~mask & (key in gainers), changed & ~becomes & mask
            if gained.any() or lost.any():
                positions = points(np.argwhere(gained)), points(np.argwhere(lost))
                edits.append(SegmentEdit(self._segments[key], *positions))
        return edits

    def apply(self, edits: list[SegmentEdit]) -> list[str]:
        """Make edits, and return the IDs of their segments.

        A segment loses only voxels that it still has, and gains only those that are free in its
        layer. So undoing an edit spares what was painted over it since.
        """
        keys = {self._segments[key]: key for key in self._stored}
        made = {keys[edit.segment]: edit for edit in edits if edit.segment in keys}
        for key, edit in made.items():
            self._replace(key, edit.lost, gain=False)
        for key, edit in made.items():
            self._replace(key, edit.gained, gain=True)
        for layer in (layer for layer, _ in self._layers if layer.values.keys() & made.keys()):
            layer.image.GetPointData().GetScalars().Modified()
            layer.image.Modified()
        for edit in made.values():
            markCorrected(edit.segment)
        return list(made)

    def _replace(self, key: str, points: Array, *, gain: bool) -> None:
        array, value = self._stored[key]
        old, new = (0, value) if gain else (value, 0)
        indices = self._grid.indices(points).round().astype(int)
        voxels = tuple(indices[((indices >= 0) & (indices < array.shape)).all(1)].T)
        array[voxels] = np.where(array[voxels] == old, new, array[voxels])
