"""Mark a table of measures and its maps as stale when the labels behind them change.

A table refers to the nodes that were measured, and keeps their fingerprints. Slicer announces a
change also when it only saves, crops or recolours, so an announcement just makes us compare. That
way an edit that is undone leaves the table fresh, and one that was made unwatched shows later.
"""

import functools
import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import slicer
from scipy import ndimage

from kneecart.image.volume import Array
from KneeCartilageSegLib.parts import MEASURED, partsOf
from KneeCommon.nodes.layers import LABELMAP, Layer, layersOf, segmentsOf
from KneeCommon.nodes.reviews import verdictTexts
from KneeCommon.nodes.volumes import Node, listedReferences

FINGERPRINTS = "KneeCartilage.Fingerprints"
STALE, MARK = "KneeCartilage.Stale", " (stale)"
FADED = 0.4  # opacity; a reader may still want to click on a stale map
MOST_KNOWN = 100
_known: dict[tuple[Any, ...], dict[str, str]] = {}
"""Layers' checksums by their state, since most of Slicer's announcements change no voxel."""


def fingerprint(labelNode: Node) -> int:
    """A checksum of what the measures rest on: the voxels, the segments' names, the verdicts."""
    if labelNode.IsA("vtkMRMLVolumeNode"):
        return zlib.crc32(slicer.util.arrayFromVolume(labelNode)) if labelNode.GetImageData() else 0
    segments = segmentsOf(labelNode)
    parts = [
        f"{segments[key].GetName()} {checksum}"
        for layer in layersOf(labelNode)
        for key, checksum in _checksums(layer).items()
    ]
    parts += (text for _, text in verdictTexts(labelNode))
    return zlib.crc32("\n".join(sorted(parts)).encode())


def track(tableNode: Node, fingerprints: Mapping[Node, int]) -> None:
    """Record what a table was measured on, with the fingerprints from before the work began."""
    tableNode.RemoveNodeReferenceIDs(MEASURED)
    for node in (node for node in fingerprints if node.GetScene()):
        tableNode.AddNodeReferenceID(MEASURED, node.GetID())
    tableNode.SetAttribute(FINGERPRINTS, json.dumps(list(fingerprints.values())))
    watcher().restart()
    check(tableNode)


def check(tableNode: Node) -> bool:
    """Mark or unmark a table and its maps, and say whether they are stale.

    If its labels have left the scene, the table stays as it is.
    """
    nodes, stored = _measuredNodes(tableNode), tableNode.GetAttribute(FINGERPRINTS)
    if stored and len(nodes) == len(json.loads(stored)):
        mark(tableNode, [fingerprint(node) for node in nodes] != json.loads(stored))
    return isMarked(tableNode)


def checkTablesOf(labelNode: Node) -> None:
    """`check` every table that was measured on a node."""
    for tableNode in tablesOf(labelNode):
        check(tableNode)


def isMarked(tableNode: Node) -> bool:
    """Whether a table was found stale when it was last checked."""
    return tableNode.GetAttribute(STALE) == "true"


def mark(tableNode: Node, stale: bool) -> None:
    """Put the mark into the names, where lists and saved files show it, and fade the maps."""
    if stale == isMarked(tableNode):
        return
    suffix = MARK if stale else ""
    for node in (tableNode, *partsOf(tableNode).values()):
        node.SetName(node.GetName().replace(MARK, "") + suffix)
    for node in partsOf(tableNode, "vtkMRMLDisplayableNode").values():
        if (display := node.GetDisplayNode()) is None:
            continue
        if node.IsA("vtkMRMLModelNode") and node.GetSelectable():  # not the bones
            display.SetOpacity(FADED if stale else 1)
        if legend := slicer.modules.colors.logic().GetColorLegendDisplayNode(display):
            legend.SetTitleText(legend.GetTitleText().replace(MARK, "") + suffix)
    tableNode.SetAttribute(STALE, "true" if stale else None)


class _Watcher(slicer.util.VTKObservationMixin):  # type: ignore[misc]
    """Observes every node that a table was measured on."""

    def restart(self, *_event: Any) -> None:
        """Follow the tables that are in the scene now, and let go of nodes that have left it."""
        self.removeObservers()
        scene, kind = slicer.mrmlScene, slicer.vtkSegmentation
        self.addObserver(scene, scene.NodeRemovedEvent, self._onNodeRemoved)
        self.addObserver(scene, scene.EndCloseEvent, self.restart)
        self.addObserver(scene, scene.EndImportEvent, self.checkAll)
        edits = (
            kind.SourceRepresentationModified, kind.SegmentModified, kind.SegmentAdded,
            kind.SegmentRemoved,
        )  # fmt: skip
        for node in {node for table in _tables() for node in _measuredNodes(table)}:
            for event in [node.ImageDataModifiedEvent] if node.IsA("vtkMRMLVolumeNode") else edits:
                self.addObserver(node, event, self._onChanged)

    def checkAll(self, *_event: Any) -> None:
        """Catch up on a scene that was edited unwatched."""
        self.restart()
        for tableNode in _tables():
            check(tableNode)

    def _onNodeRemoved(self, scene: Any, _event: str) -> None:
        if not scene.IsBatchProcessing():
            self.restart()

    def _onChanged(self, labelNode: Node, _event: str) -> None:
        """Only the first stroke of a brush pays for a fingerprint."""
        converting = labelNode.IsA("vtkMRMLSegmentationNode") and not (
            labelNode.GetSegmentation().ContainsRepresentation(LABELMAP)
        )
        for tableNode in tablesOf(labelNode):
            if converting:
                mark(tableNode, True)
            elif not isMarked(tableNode):
                check(tableNode)


@functools.cache
def watcher() -> _Watcher:
    """The one observer, which the first call starts."""
    started = _Watcher()
    started.checkAll()
    return started


def _checksums(layer: Layer) -> dict[str, str]:
    """Of each segment within its own bounds, so that cropping or sharing the layer changes none."""
    if (volume := layer.volume()) is None:
        return {}
    state = layer.image.GetMTime(), tuple(layer.values.items())  # no two images have one time
    if state not in _known:
        if len(_known) >= MOST_KNOWN:
            _known.clear()
        boxes, _known[state] = dict(enumerate(ndimage.find_objects(volume.array), 1)), {}
        for key, value in layer.values.items():
            if box := boxes.get(value):
                corner = _inHundredths(volume.grid.points([cut.start for cut in box]))
                voxels = zlib.crc32(np.packbits(volume.array[box] == value).data)
                _known[state][key] = f"{corner} {voxels}"
    return _known[state]


def _tables() -> list[Node]:
    tables = slicer.util.getNodesByClass("vtkMRMLTableNode")
    return [table for table in tables if table.GetAttribute(FINGERPRINTS)]


def tablesOf(labelNode: Node) -> list[Node]:
    """The tables that were measured on a node."""
    return [table for table in _tables() if labelNode in _measuredNodes(table)]


def _measuredNodes(tableNode: Node) -> list[Node]:
    return listedReferences(tableNode, MEASURED)


def _inHundredths(position: Array) -> list[int]:
    """The offset keeps round positions clear of where a saved file's last digit tips them over."""
    return np.floor(100 * position + 0.3183).astype(int).tolist()
