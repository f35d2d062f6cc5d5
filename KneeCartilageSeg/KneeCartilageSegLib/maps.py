"""Show measures as a table node, and thickness or its change as model nodes."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from kneecart.image.volume import Array
from kneecart.report.palettes import CHANGE, DENUDED, THICKNESS
from kneecart.shape.mesh import Mesh
from KneeCommon.kneeLogic import SUMMARY
from KneeCommon.nodes import models
from KneeCommon.nodes import volumes as nodes
from KneeCommon.nodes.tables import writeTable
from KneeCommon.nodes.volumes import Node

PLATES = ("FC", "MT", "LT", "P")


def showMeasures(
    tableNode: Node, values: Mapping[str, Mapping[str, float | None]],
    surfaces: Mapping[str, tuple[Mesh, dict[str, Array]]], summary: dict[str, Any], labelNode: Node,
) -> Node:  # fmt: skip
    """The maps follow the labels' transform, and take their place in the 3-D view."""
    units = {row["measure"]: row["unit"] for row in summary.pop("measurements")}
    cut = summary["settings"]["femoral_cut"]
    rows = (
        [region, *(None if own.get(m) is None else round(own[m] or 0, 3) for m in units), cut]
        for region, own in values.items()
    )
    header = ["region", *(f"{name} [{unit}]" for name, unit in units.items()), "femoral cut [%]"]
    writeTable(tableNode, header, rows)
    tableNode.SetAttribute(SUMMARY, json.dumps(summary))
    toLocal = np.linalg.inv(nodes.toWorld(labelNode))

    def model(key: str, mesh: Mesh, **options: Any) -> Node:
        name = f"{tableNode.GetName()} {key.replace('.', ' ')}"
        node = models.referenced(tableNode, f"KneeCartilage.{key}", "vtkMRMLModelNode", name)
        node.SetAndObserveTransformNodeID(labelNode.GetTransformNodeID())
        return models.writeMesh(node, mesh.moved(toLocal), **options)

    for plate in PLATES:
        models.removeReferenced(tableNode, f"KneeCartilage.{plate}")
        models.removeReferenced(tableNode, f"KneeCartilage.{plate}.denuded")
    for number, (plate, (mesh, own)) in enumerate(surfaces.items()):
        palette = CHANGE if "change" in own else THICKNESS
        legend = "" if number else f"{palette.name.capitalize()} (mm)"
        bare = (own["denuded"][mesh.faces].sum(1) > 1) & (palette is THICKNESS)
        covered = model(plate, Mesh(mesh.vertices, mesh.faces[~bare]), values=own)
        models.colourBy(covered, palette.name, palette, legend)
        if bare.any():
            model(f"{plate}.denuded", Mesh(mesh.vertices, mesh.faces[bare]), colour=DENUDED)
    if surfaces and labelNode.IsA("vtkMRMLSegmentationNode") and labelNode.GetDisplayNode():
        labelNode.GetDisplayNode().SetVisibility3D(False)
    return tableNode
