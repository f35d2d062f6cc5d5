"""KneeFeatureDetect's actions on MRML nodes, for the panel, the console and scripts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import slicer

from kneecart.errors import KneeCartError
from kneecart.filters.corners import Corners, CornerSettings
from kneecart.filters.edges import Edges, EdgeSettings
from kneecart.filters.overlap import Overlap, overlap_of_masks, overlap_of_points
from kneecart.image.volume import Array, Volume
from kneecart.settings import build_settings
from KneeCommon.jobs.actions import Logic, Steps, action
from KneeCommon.jobs.job import Call
from KneeCommon.nodes import segments
from KneeCommon.nodes import volumes as nodes
from KneeCommon.nodes.volumes import Node
from KneeFeatureDetectLib import points
from KneeFeatureDetectLib.source import Source

EDGES = segments.Segment(1, "edges", "edges", (255, 217, 26))
OTHER_EDGES = segments.Segment(1, "otherEdges", "edges of the other variant", (0, 200, 255))
Settings = Mapping[str, Any] | None


@dataclass(frozen=True)
class Shown:
    """The last detection and where it is shown, kept so that a threshold needs no new filtering."""

    found: Any
    sourceNode: Node
    toLocal: Array
    outputNode: Node

    def local(self, volume: Volume) -> Volume:
        """A result in its source node's own space."""
        return Volume(volume.array, self.toLocal @ volume.affine)


class KneeFeatureDetectLogic(Logic):
    """Each action blocks until it is done. A refusal raises `KneeCartError` and changes nothing.

    A `source` is a scalar volume node, or a `Source`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.edges: Shown | None = None
        self.corners: Shown | None = None

    @action
    def findEdges(
        self,
        source: Any,
        outputNode: Node = None,
        *,
        settings: Settings = None,
        responseNode: Node = None,
    ) -> Steps[Node]:
        """Find edges, and return the segmentation (segment `edges`) or label map that shows them.

        `responseNode`, a scalar volume, receives the Laplacian of Gaussian.
        """
        source = _checked(source, outputNode, responseNode)
        found = yield _edgesCall(source, settings)
        return self._showEdges(found, source, outputNode, responseNode)

    def setEdgeThreshold(self, threshold: float) -> None:
        """Show the last edges under another threshold, without filtering."""
        shown = _stillShown(self.edges)
        self.edges = replace(shown, found=shown.found.with_threshold(threshold))
        _writeEdges(self.edges, EDGES)

    @action
    def findCorners(
        self, source: Any, tableNode: Node = None, *, settings: Settings = None
    ) -> Steps[Node]:
        """Find corners, and return their table. `pointLists` gives its markups nodes."""
        source = _checked(source)
        found = yield _cornersCall(source, settings)
        self.corners = _showCorners(found, source, tableNode, "corners")
        return self.corners.outputNode

    def setCornerThresholds(self, **thresholds: Any) -> Corners:
        """Redraw the last corners under another `range_threshold`, `margin` or `most_points`."""
        shown = _stillShown(self.corners)
        shown = self.corners = replace(shown, found=shown.found.with_thresholds(**thresholds))
        points.showCorners(
            shown.found, shown.outputNode, shown.toLocal, shown.sourceNode.GetTransformNodeID()
        )
        return shown.found

    def pointLists(self, tableNode: Node) -> list[Node]:
        """A table's markups point lists, one a scale."""
        return points.pointLists(tableNode)

    def jumpToCorner(self, tableNode: Node, row: int) -> None:
        """Centre the slice views on the point in a row of the table."""
        for node in points.pointLists(tableNode):
            for index in range(node.GetNumberOfControlPoints()):
                if node.GetNthControlPointLabel(index) == str(row + 1):
                    slicer.modules.markups.logic().JumpSlicesToNthPointInMarkup(
                        node.GetID(), index, True
                    )

    @action
    def compareEdges(self, source: Any, first: Settings, second: Settings) -> Steps[Overlap]:
        """Find edges under two settings, show both, and return their overlap."""
        source = _checked(source)
        sigma = max(build_settings(EdgeSettings, settings).sigma for settings in (first, second))
        one = yield _edgesCall(source, first, sigma)
        other = yield _edgesCall(source, second, sigma)
        node = nodes.addNode("vtkMRMLSegmentationNode", f"{source.name} edges compared")
        for found, segment in ((one, EDGES), (other, OTHER_EDGES)):
            _writeEdges(_shown(found, source, node), segment)
        return overlap_of_masks(one.mask.array, other.mask.array)

    @action
    def compareCorners(
        self, source: Any, first: Settings, second: Settings, tolerance: float = 1.5
    ) -> Steps[Overlap]:
        """Find corners under two settings, show both, and count pairs within `tolerance` mm."""
        source = _checked(source)
        one = yield _cornersCall(source, first)
        other = yield _cornersCall(source, second)
        _showCorners(one, source, None, "first variant")
        for node in points.pointLists(
            _showCorners(other, source, None, "second variant").outputNode
        ):
            node.GetDisplayNode().SetGlyphType(slicer.vtkMRMLMarkupsDisplayNode.StarBurst2D)
        return overlap_of_points(one.points, other.points, tolerance)

    def _showEdges(
        self, found: Edges, source: Source, outputNode: Node, responseNode: Node
    ) -> Node:
        outputNode = nodes.existingOrNew(
            outputNode, "vtkMRMLSegmentationNode", f"{source.name} edges"
        )
        self.edges = _shown(found, source, outputNode)
        _writeEdges(self.edges, EDGES)
        if responseNode:
            nodes.writeResult(self.edges.local(found.response), responseNode, source.node)
        return outputNode


def _checked(given: Any, outputNode: Node = None, responseNode: Node = None) -> Source:
    source = given if isinstance(given, Source) else Source(given)
    if source.volumeNode and source.volumeNode in (outputNode, responseNode):
        raise KneeCartError("The input volume cannot also be an output.")
    if source.node and outputNode and outputNode.IsA("vtkMRMLSegmentationNode"):
        segments.checkCanTake(outputNode, [EDGES.key], source.node)
    return source


def _edgesCall(source: Source, settings: Settings, sigma: float = 0) -> Call:
    sigma = max(sigma, build_settings(EdgeSettings, settings).sigma)
    return Call("kneecart.edges", settings=settings, **source.arguments(sigma))


def _cornersCall(source: Source, settings: Settings) -> Call:
    sigma = max(build_settings(CornerSettings, settings).scales)
    return Call("kneecart.corners", settings=settings, **source.arguments(sigma))


def _shown(found: Any, source: Source, outputNode: Node) -> Shown:
    return Shown(found, source.node, np.linalg.inv(nodes.toWorld(source.node)), outputNode)


def _stillShown(shown: Shown | None) -> Shown:
    if shown is None or not shown.outputNode.GetScene():
        raise KneeCartError("There is no result to change. Run the detection first.")
    return shown


def _writeEdges(shown: Shown, segment: segments.Segment) -> None:
    mask = shown.local(shown.found.mask)
    if shown.outputNode.IsA("vtkMRMLSegmentationNode"):
        segments.writeSegments(mask, [segment], shown.outputNode, shown.sourceNode)
        # Edges are a voxel thick: an outline would only double them.
        shown.outputNode.GetDisplayNode().SetSegmentVisibility2DOutline(segment.key, False)
    else:
        nodes.writeResult(mask, shown.outputNode, shown.sourceNode)


def _showCorners(found: Corners, source: Source, tableNode: Node, title: str) -> Shown:
    shown = _shown(
        found, source, nodes.existingOrNew(tableNode, "vtkMRMLTableNode", f"{source.name} {title}")
    )
    points.showCorners(found, shown.outputNode, shown.toLocal, source.node.GetTransformNodeID())
    return shown
