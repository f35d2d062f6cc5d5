"""Turn each bone's two surfaces, without and with its cartilage, into labels."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from kneecart.image.masks import remove_small_objects
from kneecart.image.volume import Grid, Volume, mask_of
from kneecart.labels.compartments import split_compartments
from kneecart.labels.structures import FEMUR, PLATES_OF, STRUCTURES, TIBIA
from kneecart.methods.base import Prediction, check_support
from kneecart.methods.extras import Extras, Surface
from kneecart.shape.mesh import Mesh
from kneecart.shape.surfaces import voxelise

T = TypeVar("T")
SMALLEST_PIECE = 15.0  # mm3 of cartilage


def keep_supported_bones(
    bones: dict[int, T], supports: Mapping[int, float], least: float
) -> dict[int, T]:
    """Drop a patella whose support by the scan is under `least`; refuse such a femur or tibia."""
    for bone in (FEMUR, TIBIA):
        check_support(STRUCTURES[bone].name, supports[bone], least)
    return {bone: value for bone, value in bones.items() if supports[bone] >= least}


def rasterise_surfaces(
    surfaces: Mapping[int, tuple[Mesh, Mesh]],
    structures: tuple[int, ...],
    grid: Grid,
    *,
    keep: bool,
) -> Prediction:
    """Label the inside of each bone's inner mesh as bone, and the layer over it as cartilage.

    `surfaces` has each bone's inner and outer mesh. Where two overlap, bone wins over cartilage,
    and otherwise the voxel goes to the nearer bone (as in Fripp et al. 2007, section 2.2). Specks
    of cartilage are removed, and the tibia's is split into its medial and lateral plate.

    Only the `structures` that the model knows are labelled. They are the prediction's, even if one
    has no surface here. With `keep`, the meshes are among its extras.
    """
    labels = np.zeros(grid.shape, np.uint8)
    meshes: list[Surface] = []
    for bone, (inner, outer) in surfaces.items():
        box = grid.box_around(np.vstack([inner.vertices, outer.vertices]))
        box_grid, view = grid.crop(box), labels[box]
        if view.size:
            solid = voxelise(inner, box_grid)
            claim = np.where(
                solid, np.uint8(bone), voxelise(outer, box_grid) * np.uint8(PLATES_OF[bone][0])
            )
            contested = (claim > 0) & (view > 0)
            for holder in np.unique(view[contested]):
                rival, voxels = STRUCTURES[holder].bone, np.nonzero(contested & (view == holder))
                points, is_bone = box_grid.points(np.transpose(voxels)), solid[voxels]
                nearer = inner.distances(points) < surfaces[rival][0].distances(points)
                claim[voxels] *= np.where(is_bone == (holder == rival), nearer, is_bone)
            np.copyto(view, claim, where=claim > 0)
        meshes += [Surface(bone, inner), Surface(bone, outer, with_cartilage=True)]
    for bone in surfaces:
        remove_small_objects(Volume(labels, grid.affine), PLATES_OF[bone][0], SMALLEST_PIECE)
    labels = split_compartments(Volume(labels, grid.affine))
    labels *= mask_of(labels, *structures)
    return Prediction(labels, structures, Extras(surfaces=tuple(meshes) if keep else ()))
