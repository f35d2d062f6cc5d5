"""KneeFeatureDetect's actions on MRML nodes, for the panel, the console and scripts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import slicer

import kneecart
from kneecart.errors import KneeCartError
from kneecart.filters.corners import Corners, CornerSettings
from kneecart.filters.edges import Edges, EdgeSettings
from kneecart.filters.overlap import Overlap, overlap_of_masks, overlap_of_points
from kneecart.image.volume import Array, Volume
from kneecart.settings import build_settings
from kneecart.workflows.child_process import Call
from KneeCommon.jobs.actions import Logic, Steps, action, stepsOf
from KneeCommon.nodes import segments, volumes
from KneeCommon.nodes.volumes import Node
from KneeFeatureDetectLib import points
from KneeFeatureDetectLib.source import Source

EDGES = segments.Segment(1, "edges", "edges", (255, 217, 26))
OTHER_EDGES = segments.Segment(1, "otherEdges", "edges of the other variant", (0, 200, 255))
Settings = Mapping[str, Any] | None
# By title: the detector, and what `compareVariant` changes in its settings for the second run.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "Edges: separable 3-D": ("edges", {"form": "separable"}),
    "Edges: full 3-D kernel": ("edges", {"form": "full"}),
    "Edges: slice-wise 2-D": ("edges", {"form": "slicewise"}),
    "Edges: Laplacian per voxel": ("edges", {"laplacian": "voxel"}),
    "Corners: Harris": ("corners", {"detector": "harris"}),
    "Corners: standard Harris": ("corners", {"detector": "harris-intensity"}),
    "Corners: LoG points": ("corners", {"detector": "log"}),
    "Corners: slice-wise 2-D": ("corners", {"slicewise": True}),
}


@dataclass(frozen=True)
class Detection:
    """The last result and its nodes, kept so that another threshold needs no new filtering."""

    found: Any
    """`Edges` or `Corners`, in the world."""
    sourceNode: Node
    toLocal: Array
    """4 x 4, from the world to the source node's local space."""
    outputNode: Node

    def inLocalSpace(self, volume: Volume) -> Volume:
        """Carry a volume from the world into the source node's local space."""
        return Volume(volume.array, self.toLocal @ volume.affine)


class KneeFeatureDetectLogic(Logic):
    """Each action blocks until it is done. A refusal raises `KneeCartError` and changes nothing.

    A `source` is a scalar volume node, or a `Source`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.edges: Detection | None = None
        self.corners: Detection | None = None

    @action
    def findEdges(
        self,
        source: Any,
        outputNode: Node = None,
        *,
        settings: Settings = None,
        responseNode: Node = None,
    ) -> Steps[Node]:
        """Find Marr-Hildreth edges, and return the node that shows them.

        `outputNode` is a segmentation, which gets the segment `edges`, or a label map.
        `responseNode`, a scalar volume, receives the Laplacian of Gaussian. The settings are those
        of `kneecart.edges`.
        """
        source = _checkedSource(source, outputNode, responseNode)
        found = yield _edgesCall(source, settings)
        return self._showEdges(found, source, outputNode, responseNode)

    def setEdgeThreshold(self, threshold: float) -> None:
        """Show the last edges under another threshold, without filtering."""
        detection = _checkStillShown(self.edges)
        self.edges = replace(detection, found=detection.found.with_threshold(threshold))
        _writeEdges(self.edges, EDGES)

    def describeEdges(self) -> str:
        """Say how many voxels the last edges have."""
        return f"Found {_checkStillShown(self.edges).found.count:,} edge voxels."

    @action
    def findCorners(
        self, source: Any, tableNode: Node = None, *, settings: Settings = None
    ) -> Steps[Node]:
        """Find Harris corners or LoG interest points, and return their table node.

        `pointLists` gives its markups nodes. The settings are those of `kneecart.corners`.
        """
        source = _checkedSource(source)
        found = yield _cornersCall(source, settings)
        self.corners = _showCorners(found, source, tableNode, "corners")
        return self.corners.outputNode

    def setCornerThresholds(self, **thresholds: Any) -> Corners:
        """Redraw the last corners under another `range_threshold`, `margin` or `most_points`."""
        detection = _checkStillShown(self.corners)
        detection = self.corners = replace(
            detection, found=detection.found.with_thresholds(**thresholds)
        )
        points.showCorners(
            detection.found,
            detection.outputNode,
            detection.toLocal,
            detection.sourceNode.GetTransformNodeID(),
        )
        return detection.found

    def describeCorners(self) -> str:
        """Say how many corners the last detection kept."""
        return _checkStillShown(self.corners).found.describe()

    def pointLists(self, tableNode: Node) -> list[Node]:
        """The markups point lists of a table of corners, one for each scale."""
        return points.pointLists(tableNode)

    def showSurface(self, source: Source) -> None:
        """Show a source's segmentation in the 3-D view, if it has one, to see corners on it."""
        if source.segmentationNode:
            segments.showIn3D(source.segmentationNode, True)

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
        source = _checkedSource(source)
        sigma = max(build_settings(EdgeSettings, settings).sigma for settings in (first, second))
        one = yield _edgesCall(source, first, sigma)
        other = yield _edgesCall(source, second, sigma)
        node = volumes.addNode("vtkMRMLSegmentationNode", f"{source.name} edges compared")
        for found, segment in ((one, EDGES), (other, OTHER_EDGES)):
            _writeEdges(_detection(found, source, node), segment)
        return overlap_of_masks(one.mask.array, other.mask.array)

    @action
    def compareCorners(
        self, source: Any, first: Settings, second: Settings, tolerance: float = 1.5
    ) -> Steps[Overlap]:
        """Find corners under two settings, show both, and count pairs within `tolerance` mm."""
        source = _checkedSource(source)
        one = yield _cornersCall(source, first)
        other = yield _cornersCall(source, second)
        _showCorners(one, source, None, "first variant")
        for node in points.pointLists(
            _showCorners(other, source, None, "second variant").outputNode
        ):
            node.GetDisplayNode().SetGlyphType(slicer.vtkMRMLMarkupsDisplayNode.StarBurst2D)
        return overlap_of_points(one.points, other.points, tolerance)

    @action
    def compareVariant(
        self, source: Any, variant: str, *, edgeSettings: Settings = None,
        cornerSettings: Settings = None, tolerance: float = 1.5,
    ) -> Steps[Overlap]:  # fmt: skip
        """Compare a detector under its settings with one of the `VARIANTS`, named by its title.

        This is `compareEdges` or `compareCorners`, whichever the variant belongs to.
        """
        if variant not in VARIANTS:
            raise KneeCartError(f"The variant is one of {'; '.join(VARIANTS)}; not '{variant}'.")
        detector, change = VARIANTS[variant]
        if detector == "edges":
            first = dict(edgeSettings or {})
            return (yield from stepsOf(self.compareEdges, source, first, first | change))
        first = dict(cornerSettings or {})
        return (yield from stepsOf(self.compareCorners, source, first, first | change, tolerance))

    def _showEdges(
        self, found: Edges, source: Source, outputNode: Node, responseNode: Node
    ) -> Node:
        outputNode = volumes.existingOrNew(
            outputNode, "vtkMRMLSegmentationNode", f"{source.name} edges"
        )
        self.edges = _detection(found, source, outputNode)
        _writeEdges(self.edges, EDGES)
        if responseNode:
            volumes.writeResult(self.edges.inLocalSpace(found.response), responseNode, source.node)
        return outputNode


def _checkedSource(given: Any, outputNode: Node = None, responseNode: Node = None) -> Source:
    source = given if isinstance(given, Source) else Source(given)
    if source.volumeNode and source.volumeNode in (outputNode, responseNode):
        raise KneeCartError("The input volume cannot also be an output.")
    if source.node and outputNode and outputNode.IsA("vtkMRMLSegmentationNode"):
        segments.checkCanTake(outputNode, [EDGES.key], source.node)
    return source


def _edgesCall(source: Source, settings: Settings, sigma: float = 0) -> Call[Edges]:
    """A larger `sigma` than the settings' pads a segment more, to give two runs one grid."""
    sigma = max(sigma, build_settings(EdgeSettings, settings).sigma)
    return Call(kneecart.edges, settings=settings, **source.arguments(sigma))


def _cornersCall(source: Source, settings: Settings) -> Call[Corners]:
    sigma = max(build_settings(CornerSettings, settings).scales)
    return Call(kneecart.corners, settings=settings, **source.arguments(sigma))


def _detection(found: Any, source: Source, outputNode: Node) -> Detection:
    return Detection(found, source.node, np.linalg.inv(volumes.toWorld(source.node)), outputNode)


def _checkStillShown(detection: Detection | None) -> Detection:
    if detection is None or not detection.outputNode.GetScene():
        raise KneeCartError("There is no result to change. Run the detection first.")
    return detection


def _writeEdges(detection: Detection, segment: segments.Segment) -> None:
    mask = detection.inLocalSpace(detection.found.mask)
    if detection.outputNode.IsA("vtkMRMLSegmentationNode"):
        segments.writeSegments(mask, [segment], detection.outputNode, detection.sourceNode)
        # Edges are a voxel thick: an outline would only double them.
        detection.outputNode.GetDisplayNode().SetSegmentVisibility2DOutline(segment.key, False)
    else:
        volumes.writeResult(mask, detection.outputNode, detection.sourceNode)


def _showCorners(found: Corners, source: Source, tableNode: Node, title: str) -> Detection:
    detection = _detection(
        found,
        source,
        volumes.existingOrNew(tableNode, "vtkMRMLTableNode", f"{source.name} {title}"),
    )
    points.showCorners(
        found, detection.outputNode, detection.toLocal, source.node.GetTransformNodeID()
    )
    return detection
