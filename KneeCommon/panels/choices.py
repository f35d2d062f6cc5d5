"""Fill lists of choices, and the choices that several panels offer."""

from collections.abc import Mapping
from typing import Any

import slicer

from kneecart.labels.schemes import SCHEMES
from KneeCommon.nodes.volumes import Node

SIDES = {"": "From the anatomy", "left": "Left", "right": "Right"}
SCHEME_HINT = f"{', '.join(SCHEMES)}, or 1=FC,2=TC"
"""What an empty field for a numbering shows."""


def fillList(comboBox: Any, titles: Mapping[str, str]) -> None:
    """Give a combo box these titles with their keys as data. It keeps its choice if it can."""
    entries = [(comboBox.itemData(n), comboBox.itemText(n)) for n in range(comboBox.count)]
    if entries != list(titles.items()):
        chosen = comboBox.currentData
        comboBox.clear()
        for key, title in titles.items():
            comboBox.addItem(title, key)
        comboBox.setCurrentIndex(max(comboBox.findData(chosen), 0))


def nodesIn(selector: Any) -> list[Node]:
    """What a node selector without child types lists. Older Slicers hide that from Python."""
    nodes = (node for node in slicer.mrmlScene.GetNodes() if not node.GetHideFromEditors())
    return [node for node in nodes if node.GetClassName() in selector.nodeTypes]
