"""The nodes that belong to a result's table: further tables, 3-D maps, bones and overlays.

The table refers to each as `KneeCartilage.<key>`, so a saved scene keeps them together.
"""

import slicer

from KneeCommon.nodes import volumes
from KneeCommon.nodes.volumes import Node

PREFIX = "KneeCartilage."
MEASURED = f"{PREFIX}Measured"
"""The role of the nodes that a table was measured on, which are no parts of it."""


def partsOf(tableNode: Node, className: str = "vtkMRMLNode") -> dict[str, Node]:
    """A table's parts of one class, by their keys."""
    nodes = volumes.referencesOf(tableNode, PREFIX) if tableNode else {}
    return {k: node for k, node in nodes.items() if PREFIX + k != MEASURED and node.IsA(className)}


def partName(tableNode: Node, key: str) -> str:
    """What a part is called in Slicer's lists."""
    return f"{tableNode.GetName()} {key.replace('.', ' ')}"


def addPart(tableNode: Node, key: str, className: str) -> Node:
    """Add an empty node to the scene as a part of the table, and return it."""
    return volumes.referencedOrNew(tableNode, PREFIX + key, className, partName(tableNode, key))


def removeParts(tableNode: Node) -> None:
    """Take an earlier result's parts out of the scene."""
    for node in partsOf(tableNode).values():
        slicer.mrmlScene.RemoveNode(node)
