"""What a result's 3-D maps can be coloured by, and which result and quantity the views show."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import slicer

from kneecart.report.palettes import Palette
from KneeCartilageSegLib import staleness
from KneeCartilageSegLib.parts import MEASURED, partsOf
from KneeCommon.nodes import models, overlays, views, volumes
from KneeCommon.nodes.volumes import Node

COLOURINGS, SHOWN = "KneeCartilage.Colourings", "KneeCartilage.Shown"
UNIT = "KneeCartilage.Unit"
"""The attribute of a model that is coloured. It has the unit of the array that it shows."""


@dataclass(frozen=True)
class Colouring:
    """How to show one point array of the maps."""

    title: str
    palette: Palette
    overlay: str = ""
    """The key of the part that shows the quantity on the slices."""
    quantity: str = ""
    """The legend's title, where `title` is too long for it."""

    @property
    def legend(self) -> str:
        """Such as `Thickness (mm)`."""
        unit = self.palette.unit
        return (self.quantity or self.title) + (f" ({unit})" if unit else "")


def writeColourings(tableNode: Node, colourings: Mapping[str, Colouring]) -> None:
    """Keep them with the table, by the names of their arrays."""
    tableNode.SetAttribute(COLOURINGS, json.dumps({n: asdict(c) for n, c in colourings.items()}))


def readColourings(tableNode: Node) -> dict[str, Colouring]:
    """The inverse. It is empty for a table that is no result of ours."""
    stored = json.loads((tableNode and tableNode.GetAttribute(COLOURINGS)) or "{}")
    return {n: Colouring(**c | {"palette": Palette(**c["palette"])}) for n, c in stored.items()}


def shownName(tableNode: Node) -> str:
    """The array that a table's maps showed last, or else the first."""
    names = readColourings(tableNode)
    shown = tableNode.GetAttribute(SHOWN) if names else ""
    return shown if shown in names else next(iter(names), "")


def show(tableNode: Node, name: str) -> None:
    """Colour a table's maps by one array, and give them the views. Other results would overlap."""
    colouring = readColourings(tableNode).get(name)
    surfaces = list(partsOf(tableNode, "vtkMRMLModelNode").values())
    labelNode = tableNode.GetNodeReference(MEASURED)
    if surfaces and not surfaces[0].GetDisplayNode().GetVisibility():
        views.centreCameras(views.boundsOf(surfaces[:1]).mean(0))
    hideAll()
    for node in surfaces:
        node.SetDisplayVisibility(True)
    for display in slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode"):
        if surfaces and labelNode in (None, display.GetDisplayableNode()):
            display.SetVisibility3D(False)
    if colouring is None:
        return
    legend = colouring.legend + staleness.MARK * staleness.isMarked(tableNode)
    for number, node in enumerate(n for n in surfaces if n.GetAttribute(UNIT) is not None):
        models.colourBy(node, name, colouring.palette, "" if number else legend)
        models.hideUnknown(node)
        node.SetAttribute(UNIT, colouring.palette.unit)
    if overlay := partsOf(tableNode).get(colouring.overlay):
        overlays.showOverlay(overlay, labelNode)
        volumes.showScanOf(labelNode)
    tableNode.SetAttribute(SHOWN, name)


def hideAll() -> None:
    """Take every result's maps out of the views."""
    overlays.hideOverlay()
    for table in slicer.util.getNodesByClass("vtkMRMLTableNode"):
        for node in partsOf(table, "vtkMRMLModelNode").values():
            node.SetDisplayVisibility(False)
