"""Each plate on its bone: tAB, regions and cartilage at every vertex."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.labels.structures import FC, FEMUR, PC, TIBIA
from kneecart.morphometry.bone import Bone
from kneecart.morphometry.extent import extent_of
from kneecart.morphometry.regions import Layout, femoral_layout, patellar_layout, tibial_layouts
from kneecart.morphometry.thickness import Cartilage
from kneecart.shape.mesh import Mesh


@dataclass(frozen=True)
class SubchondralArea:
    """Where a plate is measured. Visits that are compared share one."""

    mesh: Mesh
    extent: Array
    """Each vertex's share in tAB, or without a `layout` in cAB."""
    layout: Layout | None
    """`None` where the shape model could not say where cartilage belongs."""


@dataclass(frozen=True)
class PlateMap:
    """One visit's cartilage on a ground."""

    ground: SubchondralArea
    cartilage: Cartilage

    def surface(self, **more: Array) -> tuple[Mesh, dict[str, Array]]:
        """The part of the bone in tAB, and the named values at its vertices."""
        mesh, old = self.ground.mesh.submesh(self.ground.extent >= 0.5)
        values: dict[str, Array] = more | {
            "thickness": self.cartilage.thickness.astype(np.float32),
            "denuded": (~self.cartilage.covered).astype(np.uint8),
        }
        if self.ground.layout:
            values["region"] = self.ground.layout.regions.astype(np.uint8)
        return mesh, {name: own[old] for name, own in values.items()}


def find_subchondral_areas(
    bone: Bone, covered: Mapping[int, Array], femoral_cut: float
) -> dict[int, SubchondralArea]:
    """Of a bone's plates, given the vertices that each one covers."""
    if not bone.has_its_shape:
        return {
            plate: SubchondralArea(bone.mesh, own.astype(float), None)
            for plate, own in covered.items()
        }
    extents = {
        plate: extent_of(bone.mesh, own, *bone.expectation(plate)) for plate, own in covered.items()
    }
    if not all(own.any() for own in extents.values()):
        return {
            plate: SubchondralArea(bone.mesh, own.astype(float), None)
            for plate, own in covered.items()
        }
    if bone.label == FEMUR:
        layouts = {FC: femoral_layout(bone, extents[FC], femoral_cut / 100)}
    else:
        layouts = (
            tibial_layouts(bone, extents) if bone.label == TIBIA else {PC: patellar_layout(bone)}
        )
    return {
        plate: SubchondralArea(bone.mesh, own, layouts[plate]) for plate, own in extents.items()
    }
