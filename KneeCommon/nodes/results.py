"""Show a segmented knee in the scene: its segments, its summary, and a method's extra outputs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kneecart.image.volume import Array, Volume
from kneecart.labels.correction.points import KINDS
from kneecart.labels.structures import BONES, STRUCTURES
from kneecart.methods.extras import LABEL_EXTRAS
from kneecart.workflows.segment.result import Segmentation
from KneeCommon.nodes import models, segments, volumes
from KneeCommon.nodes.layers import segmentsOf
from KneeCommon.nodes.reviews import writeReviews
from KneeCommon.nodes.volumes import Node

SUMMARY = "KneeCartilage.Summary"
PLACES = "KneeCartilage.Places"
POINTS = "KneeCartilage.points"
"""With the kind after a dot, the roles of the point lists that show a reader's corrections."""
BONE_FILL_OPACITY = 0.3


def writeSummary(node: Node, summary: Mapping[str, Any]) -> None:
    """Record on a result's node how it was made. The attribute is saved with the scene."""
    node.SetAttribute(SUMMARY, json.dumps(summary))


def readSummary(node: Node) -> dict[str, Any]:
    """Read what `writeSummary` recorded. It is empty for a node that is not one of our results."""
    return json.loads(node.GetAttribute(SUMMARY) or "{}")


def writeKnee(
    labels: Volume, styles: Sequence[segments.Segment], segmentationNode: Node, volumeNode: Node
) -> None:
    """Replace a segmentation's knee segments with labels in `volumeNode`'s local space."""
    segments.writeSegments(
        labels, styles, segmentationNode, volumeNode, replacing=segments.SEGMENT_IDS
    )
    fillBonesFaintly(segmentationNode)
    forgetReview(segmentationNode)


def fillBonesFaintly(segmentationNode: Node) -> None:
    """Let the cartilage stand out in the slice views."""
    segmentationNode.CreateDefaultDisplayNodes()
    for key in segmentsOf(segmentationNode).keys() & {STRUCTURES[bone].key for bone in BONES}:
        segmentationNode.GetDisplayNode().SetSegmentOpacity2DFill(key, BONE_FILL_OPACITY)


def forgetReview(segmentationNode: Node) -> None:
    """Remove the doubtful places and the reader's points, which were of an earlier outline."""
    segmentationNode.RemoveAttribute(PLACES)
    for kind in KINDS:
        volumes.removeReferenced(segmentationNode, f"{POINTS}.{kind}")


def writeSegmentation(
    result: Segmentation, localAffine: Array, segmentationNode: Node, volumeNode: Node
) -> None:
    """Show a result of `kneecart.segment` for the scan in `volumeNode`.

    The engine worked in the world. The result goes into the scan's local space, whose 4 x 4
    voxel-to-LPS matrix is `localAffine`, and under its parent transform, so that the two move
    together. Extra outputs become nodes that the segmentation refers to as `KneeCartilage.<name>`.
    """
    toLocal = np.linalg.inv(volumes.toWorld(volumeNode))
    doubts = {plate: doubt.moved(toLocal) for plate, doubt in result.doubts.items()}
    styles = segments.kneeSegments(result.structures, result.side, doubts)
    writeKnee(Volume(result.labels.array, localAffine), styles, segmentationNode, volumeNode)
    writeReviews(segmentationNode, result.label_map.reviews)
    writeSummary(segmentationNode, result.summary())

    def extraNode(key: str, className: str) -> Node:
        name = f"{volumeNode.GetName()} {key.replace('_', ' ')}"
        return volumes.referencedOrNew(segmentationNode, f"KneeCartilage.{key}", className, name)

    for key, probability in result.extras.probabilities.items():
        node = extraNode(f"probability_{key}", "vtkMRMLScalarVolumeNode")
        volumes.writeResult(Volume(probability.array, localAffine), node, volumeNode)
    for key in LABEL_EXTRAS:
        if labels := getattr(result.extras, key):
            node = extraNode(key, "vtkMRMLSegmentationNode")
            styles = segments.kneeSegments(result.structures, result.side)
            writeKnee(Volume(labels.array, localAffine), styles, node, volumeNode)
            node.GetDisplayNode().SetVisibility(False)
    for surface in result.extras.surfaces:
        node = extraNode(surface.name, "vtkMRMLModelNode")
        colour = STRUCTURES[surface.structure].colour
        models.writeMesh(node, surface.mesh.moved(toLocal), colour=colour)
        node.SetAndObserveTransformNodeID(volumeNode.GetTransformNodeID())
        node.GetDisplayNode().SetVisibility2D(True)
