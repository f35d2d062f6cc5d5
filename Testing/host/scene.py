"""Put test data into the scene, and take it out again."""

import slicer

from kneecart.labels.structures import STRUCTURES
from KneeCommon.nodes import segments, volumes


def segmentationOf(labels, volumeNode, structures=tuple(STRUCTURES)):
    node = volumes.addNode("vtkMRMLSegmentationNode", "Truth")
    segments.writeSegments(labels, segments.kneeSegments(structures, "right"), node, volumeNode)
    return node


def voxelsOf(segmentationNode, key, volumeNode):
    """A segment's mask, as Slicer's own export gives it."""
    return slicer.util.arrayFromSegmentBinaryLabelmap(segmentationNode, key, volumeNode) > 0


def paint(segmentationNode, key, mask, volumeNode):
    """Replace a segment's voxels through Slicer, as an edit by hand does."""
    array = mask.astype("uint8")
    slicer.util.updateSegmentBinaryLabelmapFromArray(array, segmentationNode, key, volumeNode)


def saveSegmentation(node, path):
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(path))
    assert storage.WriteData(node)
    return path
