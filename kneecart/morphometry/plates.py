"""Each plate on its bone: tAB, regions and cartilage at every vertex."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from kneecart.image.threads import in_threads
from kneecart.image.volume import Array
from kneecart.labels.structures import FC, FEMUR, PC, STRUCTURES, TIBIA
from kneecart.morphometry.bone import Bone
from kneecart.morphometry.extent import subchondral_shares
from kneecart.morphometry.regions import Layout, femoral_layout, patellar_layout, tibial_layouts
from kneecart.morphometry.thickness import Cartilage
from kneecart.shape.mesh import Mesh


@dataclass(frozen=True)
class SubchondralArea:
    """The bone under a plate (tAB) and its regions. Visits that are compared share one."""

    mesh: Mesh
    extent: Array
    """Each vertex's share in tAB, or without a `layout` in cAB."""
    layout: Layout | None
    """`None` where the shape model could not say where cartilage belongs."""
    common: Mesh | None = None
    """The bone's common mesh, laid onto `mesh`; see `with_common_meshes`."""


@dataclass(frozen=True)
class PlateMap:
    """One visit's cartilage, vertex by vertex, on the subchondral area that it is measured on."""

    subchondral: SubchondralArea
    cartilage: Cartilage

    @property
    def middles(self) -> Array:
        """The points `(n, 3)` midway through the cartilage at each vertex, or on the bare bone."""
        depths = self.cartilage.thickness[:, None] / 2
        return self.cartilage.positions + depths * self.subchondral.mesh.normals

    def surface(self, **more: Array) -> tuple[Mesh, dict[str, Array]]:
        """Cut tAB out of the bone's mesh, for display or export, with its vertices' values.

        They are `thickness` in mm, `denuded`, `region` if known, and any arrays `(n,)` in `more`.
        """
        mesh, kept = self.subchondral.mesh.submesh(self.subchondral.extent >= 0.5)
        values: dict[str, Array] = more | {
            "thickness": self.cartilage.thickness.astype(np.float32),
            "denuded": (~self.cartilage.covered).astype(np.uint8),
        }
        if self.subchondral.layout:
            values["region"] = self.subchondral.layout.regions.astype(np.uint8)
        return mesh, {name: array[kept] for name, array in values.items()}


def find_subchondral_areas(
    bone: Bone, covered: Mapping[int, Array], femoral_cut: float
) -> dict[int, SubchondralArea]:
    """Find tAB and the regions of each plate on one bone.

    `covered` marks, by plate, the vertices of `bone.mesh` that have cartilage. `femoral_cut` is in
    percent. Where the shape model cannot tell tAB, the area is the covered bone and has no regions.
    """
    extents = {
        plate: subchondral_shares(bone.mesh, vertices, *bone.compare_with_model(plate))
        for plate, vertices in covered.items()
        if bone.has_its_shape
    }
    if not bone.has_its_shape or not all(extent.any() for extent in extents.values()):
        return {
            plate: SubchondralArea(bone.mesh, vertices.astype(float), None)
            for plate, vertices in covered.items()
        }
    if bone.label == FEMUR:
        layouts = {FC: femoral_layout(bone, extents[FC], femoral_cut / 100)}
    else:
        layouts = (
            tibial_layouts(bone, extents) if bone.label == TIBIA else {PC: patellar_layout(bone)}
        )
    return {
        plate: SubchondralArea(bone.mesh, extent, layouts[plate])
        for plate, extent in extents.items()
    }


def with_common_meshes(
    maps: Mapping[int, PlateMap], bones: Mapping[int, Bone]
) -> dict[int, PlateMap]:
    """The maps, with the common mesh laid onto each that has a layout and does not have it yet."""
    lacking = {
        plate: STRUCTURES[plate].bone
        for plate, plate_map in maps.items()
        if plate_map.subchondral.layout and not plate_map.subchondral.common
    }
    needed = sorted(set(lacking.values()))
    meshes = dict(
        zip(needed, in_threads(lambda b: bones[b].fit_common_mesh(), needed), strict=True)
    )
    return dict(maps) | {
        plate: replace(maps[plate], subchondral=replace(maps[plate].subchondral, common=meshes[b]))
        for plate, b in lacking.items()
    }
