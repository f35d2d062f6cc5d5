"""Put test data into the scene, and read results out of it."""

from kneecart.labels.structures import STRUCTURES
from KneeCommon.nodes import segments
from KneeCommon.nodes import volumes as nodes


def segmentationOf(labels, volumeNode, structures=tuple(STRUCTURES)):
    node = nodes.addNode("vtkMRMLSegmentationNode", "Truth")
    segments.writeSegments(labels, segments.kneeSegments(structures, "right"), node, volumeNode)
    return node


def column(tableNode, name):
    array = tableNode.GetTable().GetColumnByName(name)
    return [array.GetValue(row) for row in range(array.GetNumberOfValues())]
