"""Meshes, points and warps to model, markups and transform nodes."""

from collections.abc import Mapping

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from kneecart.image.volume import Array, Volume
from kneecart.io.meshes import poly_data
from kneecart.report.palettes import Palette
from kneecart.shape.mesh import Mesh
from KneeCommon.nodes.volumes import RAS_TO_LPS, Node, existingOrNew

COLOURS = 256
TO_RAS = np.diag(RAS_TO_LPS)[:3]


def referenced(owner: Node, role: str, className: str, name: str) -> Node:
    """The node that an earlier run left under this role, or a new one."""
    node = existingOrNew(owner.GetNodeReference(role), className, name)
    owner.SetNodeReferenceID(role, node.GetID())
    return node


def removeReferenced(owner: Node, role: str) -> None:
    """Drop what an earlier run left, if this one has nothing in its place."""
    if node := owner.GetNodeReference(role):
        slicer.mrmlScene.RemoveNode(node)


def writeMesh(
    modelNode: Node, mesh: Mesh, values: Mapping[str, Array] | None = None,
    colour: tuple[int, int, int] | None = None,
) -> Node:  # fmt: skip
    """Fill a model node with a mesh in LPS, and with named values at its vertices."""
    mesh = mesh.moved(RAS_TO_LPS)
    data = poly_data(mesh, values)
    data.GetPointData().SetNormals(
        numpy_support.numpy_to_vtk(mesh.normals.astype(np.float32), True)
    )
    modelNode.SetAndObservePolyData(data)
    modelNode.CreateDefaultDisplayNodes()
    modelNode.GetDisplayNode().SetBackfaceCulling(False)
    if colour:
        modelNode.GetDisplayNode().SetColor([channel / 255 for channel in colour])
    return modelNode


def colourBy(modelNode: Node, name: str, palette: Palette | None = None, legend: str = "") -> None:
    """Show named values through a palette, with a legend of this title; or else as RGB."""
    display = modelNode.GetDisplayNode()
    display.SetActiveScalar(name, vtk.vtkAssignAttribute.POINT_DATA)
    display.SetScalarVisibility(True)
    display.SetAmbient(0.3)
    display.SetDiffuse(0.7)
    if palette is None:
        display.SetScalarRangeFlag(display.UseDirectMapping)
        return
    display.SetAndObserveColorNodeID(_colourNode(palette).GetID())
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(palette.low, palette.high)
    if legend:
        node = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(display)
        node.SetTitleText(legend)
        node.SetLabelFormat("%.1f")
        node.SetNumberOfLabels(palette.labels)
        node.SetVisibility(True)


def _colourNode(palette: Palette) -> Node:
    name = f"KneeCartilage {palette.name}"
    if found := slicer.mrmlScene.GetFirstNode(name, "vtkMRMLColorTableNode"):
        return found
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLColorTableNode", name)
    node.SetTypeToUser()
    node.SetHideFromEditors(False)  # or else a saved scene would lack it
    node.SetNumberOfColors(COLOURS)
    for index, colour in enumerate(palette(np.linspace(palette.low, palette.high, COLOURS)) / 255):
        node.SetColor(index, str(index), *colour.tolist(), 1.0)
    return node


def pointsFromNode(markupsNode: Node) -> Array:
    """The placed points, in the world and in LPS."""
    placed = (
        index
        for index in range(markupsNode.GetNumberOfControlPoints())
        if markupsNode.GetNthControlPointPositionStatus(index) == markupsNode.PositionDefined
    )
    points = [tuple(markupsNode.GetNthControlPointPositionWorld(index)) for index in placed]
    return np.reshape(points, (-1, 3)) * TO_RAS


def writePoints(
    markupsNode: Node, points: Array, colour: tuple[float, float, float], *, locked: bool
) -> Node:
    """Replace a point list's points with these in LPS, numbered from 1."""
    markupsNode.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(markupsNode):
        markupsNode.RemoveAllControlPoints()
        for number, point in enumerate((points * TO_RAS).tolist(), 1):
            markupsNode.AddControlPoint(point, str(number))
        markupsNode.SetLocked(locked)
    display = markupsNode.GetDisplayNode()
    display.SetSelectedColor(colour)
    display.SetPropertiesLabelVisibility(False)
    display.SetUseGlyphScale(False)
    display.SetGlyphSize(2.5)
    return markupsNode


def writeWarp(transformNode: Node, moves: Volume) -> Node:
    """Make displacements `(z, y, x, 3)` on a grid along LPS a node's transform to its parent."""
    inRAS = np.ascontiguousarray(moves.array[:, ::-1, ::-1] * TO_RAS)
    image = vtk.vtkImageData()
    image.SetDimensions(moves.grid.shape[::-1])
    image.SetSpacing(moves.grid.spacing[::-1].tolist())
    image.SetOrigin((moves.grid.corners * TO_RAS).min(0).tolist())
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(inRAS.reshape(-1, 3), True))
    transform = slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(image)
    transform.SetInterpolationModeToCubic()
    transformNode.SetAndObserveTransformToParent(transform)
    return transformNode
