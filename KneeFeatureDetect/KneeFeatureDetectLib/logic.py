"""KneeFeatureDetect's actions on MRML nodes, for the panel, the console and scripts."""

from dataclasses import replace
from typing import Any

import slicer

import kneecart
from kneecart.errors import KneeCartError
from kneecart.filters.corners import Corners, CornerSettings
from kneecart.filters.edges import EdgeSettings, EdgeVoxels
from kneecart.filters.overlap import Overlap, overlap_of_masks, overlap_of_points
from kneecart.image.volume import Volume
from kneecart.settings import build_settings
from kneecart.workflows.child_process import Call
from kneecart.workflows.edges import edges_to_send
from KneeCommon.jobs.actions import Logic, Steps, action, stepsOf
from KneeCommon.nodes import segments, volumes
from KneeCommon.nodes.volumes import Node
from KneeFeatureDetectLib import points, results
from KneeFeatureDetectLib.results import EDGES, OTHER_EDGES, Detection, outputFor
from KneeFeatureDetectLib.source import Source
from KneeFeatureDetectLib.variants import VARIANTS, Settings, checkDiffer

COMPARED = "edges compared"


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
        found, response = yield _edgesCall(source, settings, withResponse=bool(responseNode))
        outputNode = outputFor(source, "edges", "vtkMRMLSegmentationNode", outputNode)
        self.edges = Detection.of(found, source, outputNode)
        self.edges.showEdges()
        if responseNode:
            responseNode = outputFor(source, "response", "vtkMRMLScalarVolumeNode", responseNode)
            volumes.writeResult(self.edges.inLocalSpace(response), responseNode, source.node)
        return outputNode

    def setEdgeThreshold(self, threshold: float) -> None:
        """Show the last edges under another threshold, without filtering."""
        detection = _checkStillShown(self.edges)
        self.edges = replace(detection, found=detection.found.with_threshold(threshold))
        self.edges.showEdges()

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
        self.corners = replace(detection, found=detection.found.with_thresholds(**thresholds))
        return self.corners.showCorners()

    def describeCorners(self) -> str:
        """Say how many corners the last detection kept."""
        return _checkStillShown(self.corners).found.describe()

    def pointLists(self, tableNode: Node) -> list[Node]:
        """The markups point lists of a table of corners, one for each scale."""
        return points.pointLists(tableNode)

    def resultOf(self, source: Any, kind: str) -> Node:
        """The newest node that holds a source's result of a kind, or `None`.

        The kinds are `edges`, `response` and `corners`; and of a comparison, `edges compared` and
        the tables `first variant` and `second variant`.
        """
        return results.resultOf(_checkedSource(source), kind)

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
        """Find edges under two different settings, show both, and return their overlap.

        They replace those of the source's last comparison.
        """
        source = _checkedSource(source)
        checkDiffer(EdgeSettings, first, second)
        segments.checkCanTake(
            self.resultOf(source, COMPARED), [EDGES.key, OTHER_EDGES.key], source.node
        )
        sigma = max(build_settings(EdgeSettings, settings).sigma for settings in (first, second))
        one, _ = yield _edgesCall(source, first, sigma)
        other, _ = yield _edgesCall(source, second, sigma)
        earlier = self.resultOf(source, COMPARED)
        node = outputFor(source, COMPARED, "vtkMRMLSegmentationNode", earlier)
        for found, segment in ((one, EDGES), (other, OTHER_EDGES)):
            Detection.of(found, source, node).showEdges(segment)
        return overlap_of_masks(one.mask.array, other.mask.array)

    @action
    def compareCorners(
        self, source: Any, first: Settings, second: Settings, tolerance: float = 1.5
    ) -> Steps[Overlap]:
        """Find corners under two different settings, and count pairs within `tolerance` mm.

        Both are shown, the second as stars, in place of those of the source's last comparison.
        """
        source = _checkedSource(source)
        checkDiffer(CornerSettings, first, second)
        one = yield _cornersCall(source, first)
        other = yield _cornersCall(source, second)
        for found, kind in ((one, "first variant"), (other, "second variant")):
            _showCorners(found, source, self.resultOf(source, kind), kind)
        for node in points.pointLists(self.resultOf(source, "second variant")):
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


def _checkedSource(given: Any, outputNode: Node = None, responseNode: Node = None) -> Source:
    source = given if isinstance(given, Source) else Source(given)
    if source.volumeNode and source.volumeNode in (outputNode, responseNode):
        raise KneeCartError("The input volume cannot also be an output.")
    if source.node and outputNode and outputNode.IsA("vtkMRMLSegmentationNode"):
        segments.checkCanTake(outputNode, [EDGES.key], source.node)
    return source


def _edgesCall(
    source: Source, settings: Settings, sigma: float = 0, *, withResponse: bool = False
) -> Call[tuple[EdgeVoxels, Volume | None]]:
    """A larger `sigma` than the settings' pads a segment more, to give two runs one grid."""
    sigma = max(sigma, build_settings(EdgeSettings, settings).sigma)
    return Call(
        edges_to_send, with_response=withResponse, settings=settings, **source.arguments(sigma)
    )


def _cornersCall(source: Source, settings: Settings) -> Call[Corners]:
    sigma = max(build_settings(CornerSettings, settings).scales)
    return Call(kneecart.corners, settings=settings, **source.arguments(sigma))


def _checkStillShown(detection: Detection | None) -> Detection:
    if detection is None or not detection.outputNode.GetScene():
        raise KneeCartError("There is no result to change. Run the detection first.")
    return detection


def _showCorners(found: Corners, source: Source, tableNode: Node, kind: str) -> Detection:
    detection = Detection.of(found, source, outputFor(source, kind, "vtkMRMLTableNode", tableNode))
    detection.showCorners()
    return detection
