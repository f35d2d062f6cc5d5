"""From each bone's two surfaces to labels."""

from collections.abc import Collection, Mapping
from typing import TypeVar

import numpy as np

from kneecart.masks import drop_crumbs
from kneecart.methods.base import Drawing, check_support
from kneecart.plates import split_compartments
from kneecart.shape.mesh import Mesh
from kneecart.shape.surfaces import voxelised
from kneecart.structures import BONES_AND_PLATES, FEMUR, PLATES_OF, STRUCTURES, TIBIA
from kneecart.volume import Grid, Volume

T = TypeVar("T")
SMALLEST_PIECE = 15.0  # mm3 of cartilage


def supported(bones: dict[int, T], supports: Mapping[int, float], least: float) -> dict[int, T]:
    """Without a patella that the scan does not bear out; femur and tibia it must."""
    for bone in (FEMUR, TIBIA):
        check_support(STRUCTURES[bone].name, supports[bone], least)
    return {bone: own for bone, own in bones.items() if supports[bone] >= least}


def drawing_of(
    surfaces: Mapping[int, tuple[Mesh, Mesh]], sought: Collection[int], grid: Grid, *, keep: bool
) -> Drawing:
    """Cartilage lies between a bone's inner and outer surface; `keep` makes those extras.

    A voxel that two claim goes to the one whose bone is nearer.
    """
    labels = np.zeros(grid.shape, np.uint8)
    extras: dict[str, Mesh] = {}
    for bone, (inner, outer) in surfaces.items():
        box = grid.box_around(np.vstack([inner.vertices, outer.vertices]))
        own, view = grid.part(box), labels[box]
        if view.size:
            solid = voxelised(inner, own)
            claim = np.where(
                solid, np.uint8(bone), voxelised(outer, own) * np.uint8(PLATES_OF[bone][0])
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
        key = STRUCTURES[bone].key
        extras |= {f"surface_{key}": inner, f"surface_{key}_with_cartilage": outer}
    for bone in surfaces:
        drop_crumbs(Volume(labels, grid.affine), PLATES_OF[bone][0], SMALLEST_PIECE)
    structures = tuple(label for label in BONES_AND_PLATES if STRUCTURES[label].bone in sought)
    return Drawing(
        split_compartments(Volume(labels, grid.affine)), structures, extras if keep else {}
    )
