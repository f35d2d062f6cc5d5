"""Put test data into the scene, and take it out again."""

import slicer

from kneecart.image.volume import Volume
from kneecart.labels.structures import STRUCTURES
from KneeCommon.nodes import segments, volumes
from KneeCommon.nodes.layers import orientedImage


def segmentationOf(labels, volumeNode, structures=tuple(STRUCTURES)):
    node = volumes.addNode("vtkMRMLSegmentationNode", "Truth")
    segments.writeSegments(labels, segments.kneeSegments(structures, "right"), node, volumeNode)
    return node


def voxelsOf(segmentationNode, key, volumeNode):
    """A segment's mask, as Slicer's own export gives it."""
    return slicer.util.arrayFromSegmentBinaryLabelmap(segmentationNode, key, volumeNode) > 0


def paint(segmentationNode, key, mask, volumeNode):
    """Replace a segment's voxels by the call that Segment Editor's tools end in."""
    image = orientedImage(Volume(mask.astype("uint8"), volumes.localGrid(volumeNode).affine))
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    assert logic.SetBinaryLabelmapToSegment(image, segmentationNode, key, logic.MODE_REPLACE)


def saveSegmentation(node, path):
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(path))
    assert storage.WriteData(node)
    return path
