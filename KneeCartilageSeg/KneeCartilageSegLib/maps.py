"""Show measures as a table node, and thickness or its change as model nodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kneecart.image.volume import Array
from kneecart.report.palettes import CHANGE, DENUDED, THICKNESS
from kneecart.shape.mesh import Mesh
from KneeCommon.nodes import models, volumes
from KneeCommon.nodes.results import writeSummary
from KneeCommon.nodes.tables import writeTable
from KneeCommon.nodes.volumes import Node

MAP_NAMES = ("FC", "MT", "LT", "P")
RegionValues = Mapping[str, Mapping[str, float | None]]
"""By region, and then by measure."""
Surfaces = Mapping[str, tuple[Mesh, dict[str, Array]]]
"""By plate: its bone surface in the world, and named values at the vertices."""


def showMeasures(
    tableNode: Node, values: RegionValues, surfaces: Surfaces, summary: dict[str, Any],
    labelNode: Node,
) -> Node:  # fmt: skip
    """Fill a table with a row for each region, draw the plates' maps, and return the table.

    The maps are model nodes that the table refers to as `KneeCartilage.<plate>`, with bare bone
    apart as `KneeCartilage.<plate>.denuded`. They follow `labelNode`'s transform, and take its
    place in the 3-D view.
    """
    measurements = summary.pop("measurements")
    units = {row["measure"]: row["unit"] for row in measurements}
    statuses = [column for column in measurements[0] if column.endswith("status")]
    standing = {row["region"]: [row[column] or "" for column in statuses] for row in measurements}
    cut = summary["settings"]["femoral_cut"]
    rows = (
        [region, *(_rounded(measures.get(name)) for name in units), cut, *standing[region]]
        for region, measures in values.items()
    )
    header = ["region", *(f"{name} [{unit}]" for name, unit in units.items()), "femoral cut [%]"]
    writeTable(tableNode, [*header, *statuses], rows)
    writeSummary(tableNode, summary)
    _writeMaps(tableNode, surfaces, labelNode)
    if surfaces and labelNode.IsA("vtkMRMLSegmentationNode") and labelNode.GetDisplayNode():
        labelNode.GetDisplayNode().SetVisibility3D(False)
    return tableNode


def mapsOf(tableNode: Node) -> list[Node]:
    """The model nodes that belong to a table."""
    roles = map(tableNode.GetNthNodeReferenceRole, range(tableNode.GetNumberOfNodeReferenceRoles()))
    nodes = map(tableNode.GetNodeReference, roles)
    return [node for node in nodes if node and node.IsA("vtkMRMLModelNode")]


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value or 0, 3)


def _writeMaps(tableNode: Node, surfaces: Surfaces, labelNode: Node) -> None:
    toLocal = np.linalg.inv(volumes.toWorld(labelNode))

    def writeModel(key: str, mesh: Mesh, **options: Any) -> Node:
        name = f"{tableNode.GetName()} {key.replace('.', ' ')}"
        node = volumes.referencedOrNew(tableNode, f"KneeCartilage.{key}", "vtkMRMLModelNode", name)
        node.SetAndObserveTransformNodeID(labelNode.GetTransformNodeID())
        return models.writeMesh(node, mesh.moved(toLocal), **options)

    for plate in MAP_NAMES:
        volumes.removeReferenced(tableNode, f"KneeCartilage.{plate}")
        volumes.removeReferenced(tableNode, f"KneeCartilage.{plate}.denuded")
    for index, (plate, (mesh, atVertices)) in enumerate(surfaces.items()):
        palette = CHANGE if "change" in atVertices else THICKNESS
        legend = "" if index else f"{palette.name.capitalize()} (mm)"
        # A triangle is bare if most of its corners are.
        bare = (atVertices["denuded"][mesh.faces].sum(1) > 1) & (palette is THICKNESS)
        covered = writeModel(plate, Mesh(mesh.vertices, mesh.faces[~bare]), values=atVertices)
        models.colourBy(covered, palette.name, palette, legend)
        if bare.any():
            bone = Mesh(mesh.vertices, mesh.faces[bare])
            writeModel(f"{plate}.denuded", bone, values=atVertices, colour=DENUDED)
