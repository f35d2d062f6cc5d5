"""Put detections into the scene, and remember which source each result is of."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer

from kneecart.filters.corners import Corners
from kneecart.image.volume import Array, Volume
from KneeCommon.nodes import segments, volumes
from KneeCommon.nodes.volumes import Node
from KneeFeatureDetectLib import points
from KneeFeatureDetectLib.source import Source

EDGES = segments.Segment(1, "edges", "edges", (255, 217, 26))
OTHER_EDGES = segments.Segment(1, "otherEdges", "edges of the other variant", (0, 200, 255))
KIND, INPUT, VOLUME, SEGMENTATION = (
    f"KneeFeatureDetect.{name}" for name in ("kind", "input", "volume", "segmentation")
)


@dataclass(frozen=True)
class Detection:
    """A result and its nodes, kept so that another threshold needs no new filtering."""

    found: Any
    """`EdgeVoxels` or `Corners`, in the world."""
    sourceNode: Node
    toLocal: Array
    """4 x 4, from the world to the source node's local space."""
    outputNode: Node

    @classmethod
    def of(cls, found: Any, source: Source, outputNode: Node) -> "Detection":
        """Join a result with its source as that now lies."""
        return cls(found, source.node, np.linalg.inv(volumes.toWorld(source.node)), outputNode)

    def inLocalSpace(self, volume: Volume) -> Volume:
        """Carry a volume from the world into the source node's local space."""
        return Volume(volume.array, self.toLocal @ volume.affine)

    def showEdges(self, segment: segments.Segment = EDGES) -> None:
        """Write the edges as a segment, or as a label map if the output is one."""
        mask = self.inLocalSpace(self.found.mask)
        if self.outputNode.IsA("vtkMRMLSegmentationNode"):
            segments.writeSegments(mask, [segment], self.outputNode, self.sourceNode)
            # Edges are a voxel thick: an outline would only double them.
            self.outputNode.GetDisplayNode().SetSegmentVisibility2DOutline(segment.key, False)
        else:
            volumes.writeResult(mask, self.outputNode, self.sourceNode)

    def showCorners(self) -> Corners:
        """Write the corners as a table with its point lists, and return them."""
        transformID = self.sourceNode.GetTransformNodeID()
        points.showCorners(self.found, self.outputNode, self.toLocal, transformID)
        return self.found


def outputFor(source: Source, kind: str, className: str, chosen: Node) -> Node:
    """The `chosen` node or else a new one, marked as the source's result of a kind."""
    node = volumes.existingOrNew(chosen, className, f"{source.name} {kind}")
    node.SetAttribute(KIND, kind)
    node.SetAttribute(INPUT, _inputText(source))
    for role, referenced in ((VOLUME, source.volumeNode), (SEGMENTATION, source.segmentationNode)):
        node.SetNodeReferenceID(role, referenced.GetID() if referenced else None)
    return node


def resultOf(source: Source, kind: str) -> Node:
    """The newest node that `outputFor` marked with this source and kind, or `None`."""
    marked = [node for node in slicer.mrmlScene.GetNodes() if node.GetAttribute(KIND) == kind]
    return next((node for node in reversed(marked) if isResultOf(source, node)), None)


def isResultOf(source: Source, node: Node) -> bool:
    """Whether a node was made from this volume and segment, in whatever ROI."""
    return (
        node.GetAttribute(INPUT) == _inputText(source)
        and node.GetNodeReference(VOLUME) is source.volumeNode
        and node.GetNodeReference(SEGMENTATION) is source.segmentationNode
    )


def holdsResult(node: Node) -> bool:
    """Whether a detection has been written into a node."""
    if node.IsA("vtkMRMLSegmentationNode"):
        return node.GetSegmentation().GetSegment(EDGES.key) is not None
    return bool(node.GetAttribute(volumes.OUTPUT_MARK))


def _inputText(source: Source) -> str:
    """It tells sources apart even after their nodes were deleted, when the references are gone."""
    return json.dumps([bool(source.volumeNode), source.segmentationNode and source.segmentID])
