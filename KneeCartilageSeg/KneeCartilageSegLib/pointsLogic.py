"""The logic of the correction by points.

It runs in Slicer's own process: a point reads only a crop, and a child would take longer to start.
"""

from dataclasses import dataclass

import numpy as np
import slicer
from numpy.typing import ArrayLike

from kneecart.errors import KneeCartError
from kneecart.labels.correction.correcting import correct_at
from kneecart.labels.correction.points import KINDS, Point, PointKind
from kneecart.shape.pose import transform_points
from KneeCartilageSegLib import staleness
from KneeCartilageSegLib.reviewLogic import checked, startReview
from KneeCommon.nodes import models, volumes
from KneeCommon.nodes.editing import EditableKnee, SegmentEdit
from KneeCommon.nodes.labels import enclosingGrid, segmentLabels
from KneeCommon.nodes.layers import segmentsOf
from KneeCommon.nodes.results import POINTS
from KneeCommon.nodes.volumes import Node

COLOURS = {"surface": (1.0, 0.9, 0.0), "bone": (1.0, 0.5, 0.0), "bare": (1.0, 0.2, 0.8)}
GLYPH_MM = 0.8


@dataclass(frozen=True)
class AppliedPoint:
    """A point in its segmentation's local space, and what it did."""

    point: Point
    edits: list[SegmentEdit]


class PointsLogic:
    """Part of `KneeCartilageSegLogic`. It works on any method's result and on anyone's mask.

    `volumeNode` is the scan of a segmentation that does not refer to one, and `scheme` the
    numbering of segments whose names mean nothing.
    """

    def __init__(self) -> None:
        super().__init__()
        self._applied: dict[str, list[AppliedPoint]] = {}

    def preparePoints(
        self, segmentationNode: Node, *, volumeNode: Node = None, scheme: str | None = None
    ) -> None:
        """Show the scan that points will follow, and do what would slow the first one down."""
        scanNode = _scanFor(segmentationNode, volumeNode)
        _open(segmentationNode, scanNode, scheme)
        slicer.util.setSliceViewerLayers(background=scanNode)

    def addPoint(
        self, segmentationNode: Node, kind: PointKind, position: ArrayLike, *,
        volumeNode: Node = None, scheme: str | None = None,
    ) -> list[str]:  # fmt: skip
        """Correct the outline at a `position` in RAS mm, and return the changed segments' IDs.

        The `kind` says that the cartilage's `surface` passes there, that the surface of the `bone`
        does, or that the bone is `bare`. No voxel more than 12 mm away changes. The points are
        shown in the node references `KneeCartilage.points.<kind>`. The segmentation's 3-D surfaces
        are dropped, and `showIn3D` brings them back.
        """
        if kind not in KINDS:
            raise KneeCartError(f"The `kind` is one of {', '.join(KINDS)}, not '{kind}'.")
        if np.shape(position) != (3,) or not np.isfinite(np.asarray(position, float)).all():
            raise KneeCartError("The `position` must be three numbers.")
        scanNode = _scanFor(segmentationNode, volumeNode)
        knee = _open(segmentationNode, scanNode, scheme)
        toLocal = np.linalg.inv(volumes.toWorld(segmentationNode))
        point = Point(kind, transform_points(toLocal, np.multiply(position, models.TO_RAS)))
        applied, scan = self._history(segmentationNode), volumes.volumeFromNode(scanNode)
        earlier = [each.point for each in applied]
        change = correct_at(knee.read(), scan.moved(toLocal), point, earlier)
        edits = knee.editsFor(change.box, change.old, change.new)
        changed = knee.apply(edits)
        self._applied[segmentationNode.GetID()] = [*applied, AppliedPoint(point, edits)]
        self._showPoints(segmentationNode, kind)
        return changed

    def undoPoint(self, segmentationNode: Node, *, scheme: str | None = None) -> list[str]:
        """Take back the last point, and return the changed segments' IDs. Hand edits stay."""
        if not (applied := self._history(checked(segmentationNode))):
            raise KneeCartError("There is no point to undo.")
        knee = _open(segmentationNode, None, scheme)
        last = applied.pop()
        changed = knee.apply([edit.inverse() for edit in last.edits])
        self._showPoints(segmentationNode, last.point.kind)
        staleness.checkTablesOf(segmentationNode)
        return changed

    def pointCount(self, segmentationNode: Node) -> int:
        """How many points `undoPoint` can take back. They are not kept when the scene is closed."""
        return len(self._history(segmentationNode))

    def _history(self, segmentationNode: Node) -> list[AppliedPoint]:
        """A node's points. Those of segments that have been replaced or removed are forgotten."""
        for nodeID, applied in list(self._applied.items()):
            node = slicer.mrmlScene.GetNodeByID(nodeID)
            present = set(segmentsOf(node).values()) if node else set()
            edited = {edit.segment for each in applied for edit in each.edits}
            shown = node and any(node.GetNodeReference(f"{POINTS}.{kind}") for kind in KINDS)
            if not (shown or edited) or not edited <= present:
                del self._applied[nodeID]
        return self._applied.get(segmentationNode.GetID(), [])

    def _showPoints(self, segmentationNode: Node, kind: PointKind) -> None:
        applied = self._applied.get(segmentationNode.GetID(), [])
        positions = [each.point.position for each in applied if each.point.kind == kind]
        name = f"{segmentationNode.GetName()} {kind} points"
        role = f"{POINTS}.{kind}"
        selection = slicer.app.applicationLogic().GetSelectionNode()
        placing = selection.GetActivePlaceNodeID()
        node = volumes.referencedOrNew(segmentationNode, role, "vtkMRMLMarkupsFiducialNode", name)
        if placing != selection.GetActivePlaceNodeID():  # a new list takes the mouse's clicks
            slicer.modules.markups.logic().SetActiveList(
                slicer.mrmlScene.GetNodeByID(placing or "")
            )
        node.SetAndObserveTransformNodeID(segmentationNode.GetTransformNodeID())
        models.writePoints(node, np.reshape(positions, (-1, 3)), COLOURS[kind], locked=True)
        node.GetDisplayNode().SetGlyphSize(GLYPH_MM)
        node.GetDisplayNode().SetPointLabelsVisibility(False)


def _scanFor(segmentationNode: Node, volumeNode: Node) -> Node:
    if (scanNode := volumes.scanOf(checked(segmentationNode)) or volumeNode) is None:
        raise KneeCartError("Points follow the scan's edges. Choose the scan of this knee.")
    volumes.checkOneSpace(segmentationNode, scanNode)
    parent = segmentationNode.GetParentTransformNode()
    if parent and not parent.IsTransformToWorldLinear():
        raise KneeCartError("Points cannot be placed under a warping transform. Harden it first.")
    return scanNode


def _open(segmentationNode: Node, scanNode: Node, scheme: str | None) -> EditableKnee:
    startReview(segmentationNode, scheme)
    grid = enclosingGrid(segmentationNode, *filter(None, [scanNode]))
    toLocal = np.linalg.inv(volumes.toWorld(segmentationNode))
    labels = segmentLabels(segmentationNode, scheme)
    return EditableKnee(segmentationNode, labels, grid.moved(toLocal))
