"""Draw a measured knee: its plates' maps on its bones, and each map such as T2 for the slices."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from kneecart.image.resample import resample
from kneecart.image.volume import Array, Volume, bounding_box, mask_of
from kneecart.labels.structures import MENISCI, PLATES, PLATES_OF, STRUCTURES
from kneecart.report.palettes import CHANGE, DENUDED, THICKNESS
from kneecart.shape.mesh import Mesh
from KneeCartilageSegLib.colourings import UNIT, Colouring
from KneeCartilageSegLib.parts import PREFIX, addPart, partName
from KneeCommon.nodes import models, overlays, volumes
from KneeCommon.nodes.volumes import Node

if TYPE_CHECKING:
    from kneecart.workflows.compare.result import Comparison
    from kneecart.workflows.measure.result import Measurement

Surfaces = Mapping[str, tuple[Mesh, dict[str, Array]]]
"""By name: a surface in the world, and named values at its vertices."""
Quantities = dict[str, tuple[Colouring, Mapping[int, Array] | None]]
"""By the name of a point array: its colours, and each plate's values, unless it is thickness."""
LAYERS = {"": "", "_deep": ", deep half", "_superficial": ", superficial half"}
BONE_COLOUR = (200, 185, 160)
BONE_OPACITY = 0.2  # in a closed joint, opaque bones would hide the maps
UNDER = 0.2  # mm by which a bone is drawn under its maps, or the two would flicker


def quantitiesOf(result: "Measurement") -> Quantities:
    """Thickness, and each map such as T2 with its two layers."""
    quantities: Quantities = {"thickness": (Colouring("Thickness", THICKNESS), None)}
    for one in result.overlays:
        for ending, layer in LAYERS.items():
            values = result.vertex_maps.get(one.name + ending, {})
            if values or not ending:  # without bones, a map still shows on the slices
                colouring = Colouring(one.name + layer, one.palette, f"overlay.{one.name}")
                quantities[one.name + ending] = colouring, values
    return quantities


def changesOf(result: "Comparison") -> Quantities:
    """The change of thickness, and that of each map which both visits have."""
    from kneecart.report.map_views import change_palette  # noqa: PLC0415 - slow to import

    quantities: Quantities = {"change": (Colouring("Change", CHANGE), result.change_maps())}
    changes = result.vertex_changes()
    for one in result.baseline.overlays:
        for ending, layer in LAYERS.items():
            if values := changes.get(one.name + ending):
                colouring = Colouring(f"{one.name} change{layer}", change_palette(one.palette))
                quantities[f"{one.name}{ending}_change"] = colouring, values
    return quantities


def writeMaps(tableNode: Node, surfaces: Surfaces, knee: "Measurement", labelNode: Node) -> None:
    """Add the plates' `surfaces` and the bones of `knee` as parts that follow `labelNode`.

    Their keys are the plates' and the bones' names. Bare bone is apart as `<plate>.denuded`, except
    in a map of change.
    """
    toLocal = np.linalg.inv(volumes.toWorld(labelNode))

    def addModel(key: str) -> Node:
        node = addPart(tableNode, key, "vtkMRMLModelNode")
        node.SetAndObserveTransformNodeID(labelNode.GetTransformNodeID())
        return node

    for plate, (inWorld, values) in surfaces.items():
        mesh = inWorld.moved(toLocal)
        # A triangle is bare if most of its corners are.
        bare = (values["denuded"][mesh.faces].sum(1) > 1) & ("change" not in values)
        writeMap(addModel(plate), Mesh(mesh.vertices, mesh.faces[~bare]), values)
        if bare.any():
            denuded = Mesh(mesh.vertices, mesh.faces[bare])
            models.writeMesh(addModel(f"{plate}.denuded"), denuded, values, DENUDED)
    for bone, plates in PLATES_OF.items():
        if measured := [knee.maps[plate] for plate in plates if plate in knee.maps]:
            mesh = measured[0].subchondral.mesh.moved(toLocal @ knee.to_patient)
            writeBone(addModel(STRUCTURES[bone].key), mesh, BONE_OPACITY)


def writeMap(modelNode: Node, mesh: Mesh, values: Mapping[str, Array]) -> None:
    """Fill a model that `colourings.show` will colour."""
    models.writeMesh(modelNode, mesh, values).SetAttribute(UNIT, "mm")


def writeBone(modelNode: Node, mesh: Mesh, opacity: float) -> None:
    """Fill a model with the bone under some maps. Clicks pass through it."""
    under = mesh.with_vertices(mesh.vertices - UNDER * mesh.normals)
    models.writeMesh(modelNode, under, colour=BONE_COLOUR).SetSelectable(False)
    modelNode.GetDisplayNode().SetOpacity(opacity)
    modelNode.GetDisplayNode().SetAmbient(0.2)
    modelNode.GetDisplayNode().SetBackfaceCulling(opacity < 1)  # so that it tints the maps less


def writeOverlays(tableNode: Node, knee: "Measurement", labelNode: Node) -> None:
    """Add each map as it was measured, in cartilage and menisci, as the part `overlay.<name>`."""
    if not knee.overlays:
        return
    soft = mask_of(knee.labels.array, *PLATES, *MENISCI)
    inside = knee.labels.with_array(soft).crop(bounding_box(soft))
    toLocal = np.linalg.inv(volumes.toWorld(labelNode)) @ knee.to_patient
    for one in knee.overlays:
        key, legend = f"overlay.{one.name}", Colouring(one.name, one.palette).legend
        values = _within(inside, one.values).moved(toLocal)
        node = overlays.addOverlay(partName(tableNode, key), values, one.palette, legend, labelNode)
        tableNode.SetNodeReferenceID(PREFIX + key, node.GetID())


def _within(mask: Volume, values: Volume) -> Volume:
    """A map's voxels on a mask's grid, with NaN outside the mask and outside the map."""
    known = resample(values.with_array(np.nan_to_num(values.array)), mask.grid, nearest=True).array
    return mask.with_array(np.where(mask.array & (known != 0), known, np.float32(np.nan)))
