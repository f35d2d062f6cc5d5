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
from KneeCommon.nodes.volumes import RAS_TO_LPS, Node

COLOUR_TABLE_SIZE = 256
ANY_NUMBER = 1e30
TO_RAS = np.diag(RAS_TO_LPS)[:3]


def writeMesh(
    modelNode: Node, mesh: Mesh, values: Mapping[str, Array] | None = None,
    colour: tuple[int, int, int] | None = None,
) -> Node:  # fmt: skip
    """Fill a model node with a mesh in LPS mm, and return the node.

    `values` are named arrays with a row for each vertex, which `colourBy` can show. `colour` is RGB
    from 0 to 255.
    """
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
    """Colour a model by the values of this name at its vertices.

    With a `palette` they are numbers, and a `legend` adds a colour bar with that title. Without one
    they are RGB colours themselves.
    """
    display = modelNode.GetDisplayNode()
    display.SetActiveScalar(name, vtk.vtkAssignAttribute.POINT_DATA)
    display.SetScalarVisibility(True)
    display.SetAmbient(0.3)
    display.SetDiffuse(0.7)
    if palette is None:
        display.SetScalarRangeFlag(display.UseDirectMapping)
        return
    display.SetAndObserveColorNodeID(colourNode(palette).GetID())
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(palette.low, palette.high)
    if legend:
        addLegend(display, palette, legend)


def hideUnknown(modelNode: Node) -> None:
    """Leave gaps where the values that a model is coloured by are NaN.

    A colour for NaN would not outlast saving the scene, and VTK's own looks like a high value.
    """
    modelNode.GetDisplayNode().SetThresholdRange(-ANY_NUMBER, ANY_NUMBER)
    modelNode.GetDisplayNode().SetThresholdEnabled(True)


def addLegend(display: Node, palette: Palette, title: str) -> Node:
    """Give a model's or a volume's display node its colour bar, and return that."""
    step = (palette.high - palette.low) / (palette.labels - 1)
    decimals = next((n for n in range(1, 9) if abs(round(step, n) - step) < step / 100), 9)
    node = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(display)
    node.SetTitleText(title)
    node.SetLabelFormat(f"%.{decimals}f")
    node.SetNumberOfLabels(palette.labels)
    node.SetVisibility(True)
    return node


def colourNode(palette: Palette) -> Node:
    """The scene's colour table of a palette's colours, which the first call adds."""
    name = f"KneeCartilage {palette.name}"
    if existing := slicer.mrmlScene.GetFirstNode(name, "vtkMRMLColorTableNode"):
        return existing
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLColorTableNode", name)
    node.SetTypeToUser()
    node.SetHideFromEditors(False)  # or else a saved scene would lack it
    node.SetNumberOfColors(COLOUR_TABLE_SIZE)
    for index, colour in enumerate(
        palette(np.linspace(palette.low, palette.high, COLOUR_TABLE_SIZE)) / 255
    ):
        node.SetColor(index, str(index), *colour.tolist(), 1.0)
    return node


def pointsFromNode(markupsNode: Node) -> Array:
    """Read a markups node's placed points, as `(n, 3)` in the world, in LPS mm."""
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
    """Replace a point list's points, numbering them from 1, and return the node.

    `points` is `(n, 3)` in LPS mm, and `colour` RGB from 0 to 1.
    """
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


def writeWarp(transformNode: Node, displacements: Volume) -> Node:
    """Make a displacement field a grid transform node's transform to its parent.

    The field is `(z, y, x, 3)` in LPS mm, on a grid whose axes run along LPS. It is flipped along x
    and y here, because the node's grid runs along RAS.
    """
    inRAS = np.ascontiguousarray(displacements.array[:, ::-1, ::-1] * TO_RAS)
    image = vtk.vtkImageData()
    image.SetDimensions(displacements.grid.shape[::-1])
    image.SetSpacing(displacements.grid.spacing[::-1].tolist())
    image.SetOrigin((displacements.grid.corners * TO_RAS).min(0).tolist())
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(inRAS.reshape(-1, 3), True))
    transform = slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(image)
    transform.SetInterpolationModeToCubic()
    transformNode.SetAndObserveTransformToParent(transform)
    return transformNode
