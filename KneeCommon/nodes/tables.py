"""Fill, read and show table nodes."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import slicer
import vtk

from kneecart.io.tables import Cell
from KneeCommon.nodes.volumes import OUTPUT_MARK, Node


def writeTable(tableNode: Node, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Node:
    """Replace a table's contents. Numbers stay numbers, and one that is undefined is NaN."""
    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    with slicer.util.NodeModify(tableNode):
        tableNode.RemoveAllColumns()
        for name, cells in zip(header, columns, strict=True):
            isText = any(isinstance(cell, str) for cell in cells)
            column = vtk.vtkStringArray() if isText else vtk.vtkDoubleArray()
            column.SetName(name)
            for cell in cells:
                column.InsertNextValue(math.nan if cell is None else cell)
            tableNode.AddColumn(column)
        tableNode.SetUseColumnTitleAsColumnHeader(True)
        tableNode.SetAttribute(OUTPUT_MARK, "true")
        tableNode.SetLocked(True)
    return tableNode


def readColumn(tableNode: Node, name: str) -> list[Any]:
    """Read the cells of the column with this name."""
    column = tableNode.GetTable().GetColumnByName(name)
    return [column.GetValue(row) for row in range(column.GetNumberOfValues())]


def showTable(tableNode: Node) -> None:
    """Switch to a layout with a table view, where there is a main window, and show the table."""
    if layoutManager := slicer.app.layoutManager():
        layoutManager.setLayout(
            slicer.modules.tables.logic().GetLayoutWithTable(layoutManager.layout)
        )
        slicer.app.applicationLogic().GetSelectionNode().SetActiveTableID(tableNode.GetID())
        slicer.app.applicationLogic().PropagateTableSelection()
