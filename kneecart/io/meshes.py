"""Meshes as VTK data, and as VTP and STL files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util import numpy_support
from vtkmodules.vtkCommonCore import vtkPoints, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from kneecart.image.volume import Array
from kneecart.io.atomic import atomic_write, for_library
from kneecart.shape.mesh import Mesh


def poly_data(mesh: Mesh, values: Mapping[str, Array] | None = None) -> Any:
    """Convert a mesh to `vtkPolyData`, with named `values` `(vertices,)` at its points.

    The first of them become the active scalars, by which a viewer colours it.
    """
    data, points, cells = vtkPolyData(), vtkPoints(), vtkCellArray()
    points.SetData(numpy_support.numpy_to_vtk(mesh.vertices.astype(np.float32), True))
    corners = np.ascontiguousarray(mesh.faces, np.int64).ravel()
    cells.SetData(3, numpy_support.numpy_to_vtkIdTypeArray(corners, True))
    data.SetPoints(points)
    data.SetPolys(cells)
    for number, (name, array) in enumerate((values or {}).items()):
        column = numpy_support.numpy_to_vtk(np.ascontiguousarray(array), True)
        column.SetName(name)
        (data.GetPointData().AddArray if number else data.GetPointData().SetScalars)(column)
    return data


def write_mesh(
    mesh: Mesh,
    path: Path,
    values: Mapping[str, Array] | None = None,
    texts: Mapping[str, str] | None = None,
) -> None:
    """Write a mesh as STL if the path ends so, or else as VTP with its `values` and `texts`.

    Both formats state that they are in LPS, in the way that Slicer reads.
    """
    data = poly_data(mesh, values)
    with atomic_write(path) as draft, for_library(draft) as name:
        if path.suffix == ".stl":
            from vtkmodules.vtkIOGeometry import vtkSTLWriter  # noqa: PLC0415 - slow to import

            writer: Any = vtkSTLWriter()
            writer.SetFileTypeToBinary()
            writer.SetHeader("KneeCartilage output. SPACE=LPS")
        else:
            writer = vtkXMLPolyDataWriter()
            writer.SetCompressionLevel(1)  # several times faster than the default level
            for title, text in {"SPACE": "LPS", **(texts or {})}.items():
                field = vtkStringArray()
                field.SetName(title)
                field.InsertNextValue(text)
                data.GetFieldData().AddArray(field)
        writer.SetInputData(data)
        writer.SetFileName(name)
        if not writer.Write() or writer.GetErrorCode():
            raise OSError("the disk may be full")
