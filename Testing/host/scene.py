"""Put test data into the scene."""

from kneecart.labels.structures import STRUCTURES
from KneeCommon.nodes import segments, volumes


def segmentationOf(labels, volumeNode, structures=tuple(STRUCTURES)):
    node = volumes.addNode("vtkMRMLSegmentationNode", "Truth")
    segments.writeSegments(labels, segments.kneeSegments(structures, "right"), node, volumeNode)
    return node
