"""From each bone's two surfaces to labels."""

from collections.abc import Collection, Mapping
from typing import TypeVar

import numpy as np

from kneecart.image.masks import remove_small_objects
from kneecart.image.volume import Grid, Volume
from kneecart.labels.compartments import split_compartments
from kneecart.labels.structures import BONES_AND_PLATES, FEMUR, PLATES_OF, STRUCTURES, TIBIA
from kneecart.methods.base import Prediction, check_support
from kneecart.methods.extras import Extras, Surface
from kneecart.shape.mesh import Mesh
from kneecart.shape.surfaces import voxelise

T = TypeVar("T")
SMALLEST_PIECE = 15.0  # mm3 of cartilage


def supported(bones: dict[int, T], supports: Mapping[int, float], least: float) -> dict[int, T]:
    """Without a patella that the scan does not bear out; femur and tibia it must."""
    for bone in (FEMUR, TIBIA):
        check_support(STRUCTURES[bone].name, supports[bone], least)
    return {bone: own for bone, own in bones.items() if supports[bone] >= least}


def rasterise_surfaces(
    surfaces: Mapping[int, tuple[Mesh, Mesh]], sought: Collection[int], grid: Grid, *, keep: bool
) -> Prediction:
    """Cartilage lies between a bone's inner and outer surface; `keep` makes those extras.

    A voxel that two claim goes to the one whose bone is nearer.
    """
    labels = np.zeros(grid.shape, np.uint8)
    meshes: list[Surface] = []
    for bone, (inner, outer) in surfaces.items():
        box = grid.box_around(np.vstack([inner.vertices, outer.vertices]))
        own, view = grid.crop(box), labels[box]
        if view.size:
            solid = voxelise(inner, own)
            claim = np.where(
                solid, np.uint8(bone), voxelise(outer, own) * np.uint8(PLATES_OF[bone][0])
            )
            contested = np.nonzero((claim > 0) & (view > 0))
            points, holders = own.points(np.transpose(contested)), view[contested]
            nearer = np.ones(len(points), bool)
            for label in np.unique(holders):
                rival, theirs = STRUCTURES[label].bone, holders == label
                away = [s.distances(points[theirs]) for s in (inner, surfaces[rival][0])]
                inside = solid[contested][theirs]
                nearer[theirs] = np.where(inside == (label == rival), away[0] < away[1], inside)
            claim[tuple(index[~nearer] for index in contested)] = 0
            np.copyto(view, claim, where=claim > 0)
        meshes += [Surface(bone, inner), Surface(bone, outer, with_cartilage=True)]
    for bone in surfaces:
        remove_small_objects(Volume(labels, grid.affine), PLATES_OF[bone][0], SMALLEST_PIECE)
    structures = tuple(label for label in BONES_AND_PLATES if STRUCTURES[label].bone in sought)
    return Prediction(
        split_compartments(Volume(labels, grid.affine)),
        structures,
        Extras(surfaces=tuple(meshes) if keep else ()),
    )
