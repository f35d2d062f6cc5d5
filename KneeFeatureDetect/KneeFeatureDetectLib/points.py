"""Show corners as a coloured point list for each scale, and a table of all."""

import colorsys

import numpy as np
import slicer

from kneecart.filters.corners import Corners
from kneecart.image.volume import Array
from kneecart.io.markups import point_description
from kneecart.shape.pose import transform_points
from KneeCommon.nodes import volumes
from KneeCommon.nodes.tables import writeTable
from KneeCommon.nodes.volumes import Node

LISTS = "KneeFeatureDetect.points"
COLUMNS = ("scale_mm", "strength", "R", "A", "S")
HUES = (0, 0.14, 0.33, 0.83, 0.5, 0.07, 0.67, 0.93)  # of the scales, from the first


def pointLists(tableNode: Node) -> list[Node]:
    """The markups nodes that belong to a table of corners."""
    return volumes.listedReferences(tableNode, LISTS)


def showCorners(corners: Corners, tableNode: Node, toLocal: Array, transformID: str | None) -> None:
    """Fill a table with the corners, and its point lists with those of each scale.

    `toLocal` is the 4 x 4 matrix from the world to the source's local space. The lists lie there,
    under its transform `transformID`, and so follow it; the table gives RAS mm in the world. A
    point's label is its row, counted from 1.
    """
    lists = pointLists(tableNode)
    for surplus in lists[len(corners.settings.scales) :]:
        slicer.mrmlScene.RemoveNode(surplus)
    points = transform_points(volumes.RAS_TO_LPS @ toLocal, corners.points)
    rows: list[list[float]] = []
    for number, scale in enumerate(corners.settings.scales):
        node = lists[number] if number < len(lists) else _addPointList(tableNode, number)
        atScale = corners.scales == scale
        with slicer.util.NodeModify(node):
            node.SetName(f"{tableNode.GetName()} {scale:g} mm")
            node.SetAndObserveTransformNodeID(transformID)
            node.RemoveAllControlPoints()
            for point, strength in zip(
                points[atScale].tolist(), corners.strengths[atScale], strict=True
            ):
                index = node.AddControlPoint(point, str(len(rows) + 1))
                node.SetNthControlPointDescription(
                    index, point_description({"scale": scale, "strength": strength})
                )
                world = node.GetNthControlPointPositionWorld(index)
                rows.append([scale, float(f"{strength:.4g}"), *np.round(tuple(world), 3)])
    writeTable(tableNode, COLUMNS, rows)


def _addPointList(tableNode: Node, number: int) -> Node:
    node = volumes.addNode("vtkMRMLMarkupsFiducialNode", "Corners")
    node.CreateDefaultDisplayNodes()
    node.SetLocked(True)
    display = node.GetDisplayNode()
    colour = colorsys.hsv_to_rgb(HUES[number], 0.9, 1)
    display.SetSelectedColor(colour)
    display.SetColor(colour)
    display.SetGlyphScale(1.8)
    display.SetPointLabelsVisibility(False)
    display.SetPropertiesLabelVisibility(False)
    # A point may lie just under the surface that it belongs to.
    display.SetOccludedVisibility(True)
    display.SetOccludedOpacity(0.6)
    tableNode.AddNodeReferenceID(LISTS, node.GetID())
    return node
