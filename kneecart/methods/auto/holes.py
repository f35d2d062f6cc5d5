"""Decide where the cartilage has holes.

Voxel by voxel, a bright patch of healthy cartilage can pass for fluid, and cutting it out would
invent bare bone. So holes are judged patch by patch, by two witnesses. The network marks the fluid
over bare bone as a class of its own, which finds wide and plain holes. `rims` finds the patches
that a sharp rim sets off, which finds faint ones. What neither is sure of stays cartilage, and is
reported as suspected.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kneecart.image.masks import connected_components, dilate
from kneecart.image.resample import values_at
from kneecart.image.threads import in_threads
from kneecart.image.volume import Array, Box, Volume, bounding_box, voxels_in
from kneecart.labels.classes import CERTAIN, DEFECT, ClassMaps
from kneecart.labels.doubt import SuspectedHole
from kneecart.labels.structures import BONES, PLATES_OF
from kneecart.methods.auto.rims import BrightPatch, PlateLayers

FAINTEST = 0.15  # the probability of a defect from which a voxel belongs to a patch
SURE_SHARE, SUSPECTED_SHARE = 0.65, 0.45
"""Of fluid in a patch of fluid and cartilage, from which it is a hole or may be one."""
SMALLEST = 15.0  # mm3 of fluid, about a hole of 3 mm across
SURE_RIM, SUSPECTED_RIM = 0.19, 0.13
"""The `evidence` from which a bright patch is a hole or may be one."""


def settle_defects(maps: ClassMaps, signal: Array) -> list[SuspectedHole]:
    """Open the holes and make other defects cartilage, in place, and list the undecided ones.

    `signal` lies on the grid of the `maps`, and is about 1 in cartilage.
    """
    channel = maps.classes.channel(DEFECT)
    if channel is None:
        return []
    defect = maps.values[channel]
    plates = in_threads(partial(_survey_plate, maps, defect, signal), BONES)
    suspected = [
        hole for plate in plates if plate for hole in _open_rimmed_holes(maps, defect, plate)
    ]
    suspected += _open_marked_holes(maps, defect)

    def is_outlined(hole: SuspectedHole) -> bool:
        plate = Volume(maps[PLATES_OF[hole.bone][0]], maps.affine)
        return bool(values_at(plate, hole.voxels).mean() > 0.3 * CERTAIN)

    return [hole for hole in suspected if is_outlined(hole)]


@dataclass(frozen=True)
class PlateSurvey:
    """One bone's cartilage and defects within a box of the maps, and their bright patches."""

    bone: int
    box: Box
    shares: Volume
    layers: PlateLayers
    patches: list[BrightPatch]


def _survey_plate(maps: ClassMaps, defect: Array, signal: Array, bone: int) -> PlateSurvey | None:
    cartilage = maps[PLATES_OF[bone][0]]
    if not (likely := cartilage > 0.4 * CERTAIN).any():
        return None
    box = bounding_box(likely, 3 / maps.grid.spacing)
    solid = Volume(maps[bone][box] / np.float32(CERTAIN), maps.grid.crop(box).affine)
    shares = np.add(cartilage[box], defect[box], dtype=np.float32) / CERTAIN
    layers = PlateLayers(solid, shares, signal[box])
    return PlateSurvey(bone, box, solid.with_array(shares), layers, [*layers.bright_patches()])


def _open_rimmed_holes(maps: ClassMaps, defect: Array, plate: PlateSurvey) -> list[SuspectedHole]:
    bone, box, layers, suspected = plate.bone, plate.box, plate.layers, []
    cartilage, judged = maps[PLATES_OF[bone][0]], np.zeros(len(layers.points), bool)

    def rank(patch: BrightPatch) -> tuple[bool, float]:
        # One hole shows at several levels. Of equally good ones the widest leaves no ring behind.
        return patch.evidence >= SURE_RIM, patch.evidence + 0.08 * np.log(len(patch.members))

    for patch in sorted(plate.patches, key=rank, reverse=True):
        if patch.evidence < SUSPECTED_RIM or judged[patch.members].any():
            continue
        judged[patch.members] = True
        if patch.evidence >= SURE_RIM:
            voxels = voxels_in(plate.shares.array > 0)
            over = tuple(voxels[layers.lie_over(patch, plate.shares.grid.points(voxels))].T)
            maps.values[0][box][over] += cartilage[box][over] + defect[box][over]
            cartilage[box][over] = defect[box][over] = 0
        else:
            suspected.append(_suspected(bone, layers, patch.members))
    pools = (pool for pool in layers.pools() if judged[pool].mean() < 0.5)
    return suspected + [_suspected(bone, layers, pool) for pool in pools]


def _suspected(bone: int, layers: PlateLayers, members: Array) -> SuspectedHole:
    thickness = layers.thickness[members]
    middles = layers.points[members] + layers.normals[members] * thickness[:, None] / 2
    return SuspectedHole(bone, middles, float(thickness.sum()) * layers.point_area)


def _open_marked_holes(maps: ClassMaps, defect: Array) -> list[SuspectedHole]:
    """Also shares out what is left of the defect's probability."""
    if not defect.any():
        return []
    box = bounding_box(defect > 0)
    grid, defect = maps.grid.crop(box), defect[box]
    voxels = tuple(voxels_in(defect).T)
    fluid = defect[voxels].astype(np.float32)
    plates = np.array([maps[PLATES_OF[bone][0]][box][voxels] for bone in BONES], np.float32)

    patches, sizes = connected_components(defect > FAINTEST * CERTAIN)
    members = patches[voxels]
    fluids, tissues = (np.bincount(members, sums, len(sizes)) for sums in (fluid, plates.sum(0)))
    volumes = fluids / CERTAIN * grid.voxel_volume
    shares = fluids / np.maximum(fluids + tissues, 1) * np.minimum(volumes / SMALLEST, 1)
    shares[0] = 0
    in_hole = dilate((shares >= SURE_SHARE)[patches])[voxels]
    gains = (fluid * ~in_hole * plates / np.maximum(plates.sum(0), 1)).astype(np.uint8)
    for bone, gain in zip(BONES, gains, strict=True):
        maps[PLATES_OF[bone][0]][box][voxels] += gain
    maps.values[0][box][voxels] += defect[voxels] - gains.sum(0, dtype=np.uint8)
    defect[:] = 0

    return [
        SuspectedHole(
            BONES[plates[:, members == patch].sum(1).argmax()],
            grid.points(np.transpose(voxels)[members == patch]),
            float(sizes[patch] * grid.voxel_volume),
        )
        for patch in np.flatnonzero((shares >= SUSPECTED_SHARE) & (shares < SURE_SHARE))
    ]
