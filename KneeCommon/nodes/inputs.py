"""Read the engine's inputs from the scene: scans, training pairs, and settings that are nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import slicer

from kneecart.image.orientation import Side
from kneecart.io.scan import Scan, side_in_header
from kneecart.labels.numbering import LabelMap
from KneeCommon.nodes.labels import enclosingGrid, labelsFromNode
from KneeCommon.nodes.models import pointsFromNode
from KneeCommon.nodes.volumes import Node, checkOneSpace, volumeFromNode

LATERALITY, IMAGE_LATERALITY, SERIES_DESCRIPTION = "0020,0060", "0020,0062", "0008,103E"
NodePairs = Sequence[tuple[Node, Node]]


def scanFromNode(volumeNode: Node) -> Scan:
    """Read a scalar volume as a scan, with the side that its DICOM header gives, if any."""
    return Scan(volumeFromNode(volumeNode), _headerSide(volumeNode))


def pairName(index: int, volumeNode: Node) -> str:
    """The name of the training pair at an index, in messages and in the setting `reference`."""
    return f"{volumeNode.GetName()} (pair {index + 1})"


def pairsFromNodes(pairs: NodePairs, scheme: str | None) -> dict[str, tuple[Scan, LabelMap]]:
    """Read scalar volumes with their segmentations or label maps, as training pairs by name.

    The labels are put on their scan's grid. `scheme` is the numbering of labels without names.
    """
    named = {}
    for index, (volumeNode, labelNode) in enumerate(pairs):
        checkOneSpace(volumeNode, labelNode)
        scan = scanFromNode(volumeNode)
        labels = labelsFromNode(labelNode, scheme, scan.volume.grid)
        named[pairName(index, volumeNode)] = scan, labels
    return named


def readNodeSettings(settings: Mapping[str, Any], volumeNode: Node = None) -> dict[str, Any]:
    """Copy settings, with each node among them replaced by its points, labels or scan.

    Nodes cannot cross to a child process. `volumeNode` is the scan on which points were placed.
    """
    result = dict(settings)
    for name, node in settings.items():
        if not isinstance(node, slicer.vtkMRMLNode):
            continue
        if node.IsA("vtkMRMLMarkupsNode"):
            checkOneSpace(volumeNode, node)
            result[name] = pointsFromNode(node)
        elif node.IsA("vtkMRMLSegmentationNode") or node.IsA("vtkMRMLLabelMapVolumeNode"):
            scheme = settings.get("atlas_scheme") or None
            result[name] = labelsFromNode(node, scheme, enclosingGrid(node))
        else:
            result[name] = scanFromNode(node)
    return result


def _headerSide(volumeNode: Node) -> Side | None:
    uids = (volumeNode.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    if not uids or database is None or not database.isOpen:
        return None
    image, series, description = (
        database.instanceValue(uids[0], tag)
        for tag in (IMAGE_LATERALITY, LATERALITY, SERIES_DESCRIPTION)
    )
    return side_in_header(image or series, description)
