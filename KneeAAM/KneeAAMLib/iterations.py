"""The iterations of a fit in the scene.

The fitted segmentation refers to a table of them, and to a model node for each plate. That holds
every iteration's vertices as point arrays, so a saved scene can still play them.
"""

from collections.abc import Sequence

import numpy as np
import slicer

from kneecart.errors import KneeCartError
from kneecart.labels.structures import STRUCTURES
from kneecart.methods.extras import Surface
from KneeCommon.nodes import models, volumes
from KneeCommon.nodes.tables import readColumn, writeTable
from KneeCommon.nodes.volumes import Node
from KneeCommon.plates import PLATE_LABELS

TABLE = "KneeAAM.iterations"
COLUMNS = ("plate", "iteration", "blur_mm", "texture_error")


def write(surfaces: Sequence[Surface], fittedNode: Node, volumeNode: Node) -> None:
    """Replace a segmentation's iterations by those of the surfaces, which lie in the world."""
    toLocal = np.linalg.inv(volumes.toWorld(volumeNode))
    fitted = {surface.structure: surface.moved(toLocal) for surface in surfaces if surface.steps}
    rows: list[tuple[str, int, float, float]] = []
    for key, label in PLATE_LABELS.items():
        if label not in fitted:
            volumes.removeReferenced(fittedNode, f"{TABLE}.{key}")
            continue
        steps = dict(enumerate(fitted[label].steps, 1))
        vertices = {f"iteration_{n}": s.mesh.vertices * models.TO_RAS for n, s in steps.items()}
        name = f"{volumeNode.GetName()} iteration {key}"
        node = volumes.referencedOrNew(fittedNode, f"{TABLE}.{key}", "vtkMRMLModelNode", name)
        models.writeMesh(node, fitted[label].mesh, vertices, STRUCTURES[label].colour)
        node.SetAndObserveTransformNodeID(volumeNode.GetTransformNodeID())
        display = node.GetDisplayNode()
        display.SetScalarVisibility(False)  # Slicer would colour it by the first array
        display.SetVisibility2D(True)
        display.SetVisibility(False)
        rows += [(key, n, step.sigma, round(step.error, 4)) for n, step in steps.items()]
    if rows:
        name = f"{volumeNode.GetName()} iterations"
        table = volumes.referencedOrNew(fittedNode, TABLE, "vtkMRMLTableNode", name)
        writeTable(table, COLUMNS, rows)
    else:
        volumes.removeReferenced(fittedNode, TABLE)


def count(fittedNode: Node) -> int:
    """How many iterations a segmentation has kept; 0 if it is not a fit."""
    table = fittedNode.GetNodeReference(TABLE)
    hasColumn = table and table.GetTable().GetColumnByName("iteration")
    return int(max(readColumn(table, "iteration"), default=0)) if hasColumn else 0


def nodesOf(fittedNode: Node) -> list[Node]:
    """The model nodes that show an iteration."""
    nodes = (fittedNode.GetNodeReference(f"{TABLE}.{key}") for key in PLATE_LABELS)
    return [node for node in nodes if node]


def moveTo(fittedNode: Node, number: int) -> str:
    """Give the model nodes their shapes after an iteration, and describe that."""
    if not 1 <= number <= (last := count(fittedNode)):
        raise KneeCartError(f"'{fittedNode.GetName()}' has {last} iterations, and no {number}.")
    for node in nodesOf(fittedNode):
        vertices = slicer.util.arrayFromModelPointData(node, f"iteration_{number}")
        slicer.util.arrayFromModelPoints(node)[:] = vertices
        slicer.util.arrayFromModelPointsModified(node)
    columns = (readColumn(fittedNode.GetNodeReference(TABLE), name) for name in COLUMNS)
    rows = [row for row in zip(*columns, strict=True) if int(row[1]) == number]
    errors = ", ".join(f"{plate} {float(error):.3f}" for plate, _, _, error in rows)
    return f"{number} of {last}, at a blur of {float(rows[0][2]):g} mm. Texture error: {errors}."
