"""The bone-cartilage interfaces, and what the scan shows over them (paper, 2.2)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.anatomy.labelled_bones import smoothed_normals
from kneecart.anatomy.population import BoneModel
from kneecart.image.volume import Array, Volume
from kneecart.labels.structures import FEMUR
from kneecart.methods.bci.tissues import Gaussian, refined
from kneecart.methods.bonefirst.scales import cartilage_levels
from kneecart.shape.mesh import Mesh, dot
from kneecart.shape.profiles import along, profiles

STEP = 0.18  # mm: half the usual pixel
HEIGHTS = np.arange(0, 6.5, STEP)
BLURRED = 0.5  # mm; so near the bone, a sample is partly bone
SURE = 0.85  # of the people have cartilage where the interface starts
GROWS_WITH = 0.3  # the share of a profile that must be cartilage


@dataclass(frozen=True)
class Interface:
    """A bone's vertices that carry cartilage, and the signal over them."""

    mesh: Mesh
    model: BoneModel
    vertices: Array
    signal: Array
    """`(vertices, HEIGHTS)`, relative to the cartilage's level there."""
    tissue: Gaussian
    room: Array
    """This plate's usual share of the gap to the opposite bone, in mm."""


def interfaces_of(
    meshes: Mapping[int, Mesh], models: Mapping[int, BoneModel], image: Volume
) -> dict[int, Interface]:
    """Grow each from its prior, and then estimate this scan's tissues over all of them."""
    levels = cartilage_levels(
        image, dict(meshes), {bone: own.cover for bone, own in models.items()}
    )
    signals, starts, inner, marrow = {}, {}, {}, []
    for bone, mesh in meshes.items():
        cover = models[bone].cover
        near, signals[bone] = mesh.grown(cover > 0), np.zeros((len(cover), len(HEIGHTS)))
        lines = along(mesh.vertices[near], smoothed_normals(mesh)[near], HEIGHTS)
        signals[bone][near] = profiles(image, lines) / levels[bone][near, None]
        starts[bone] = (cover >= SURE * cover.max()) & (cover > 0)
        drop = HEIGHTS[np.argmin(np.gradient(signals[bone], axis=1), 1)][:, None]
        inner[bone] = (HEIGHTS >= BLURRED) & (np.maximum(drop, 1) >= HEIGHTS)
        marrow.append(profiles(image, mesh.vertices - 1.5 * mesh.normals) / levels[bone])
    samples = np.concatenate([signals[b][inner[b] & starts[b][:, None]] for b in meshes])
    first, regions = Gaussian.of(samples) if len(samples) else Gaussian(1, 0.1), {}
    for bone, mesh in meshes.items():
        like = np.abs(signals[bone] - first.mean) < 3 * first.sd
        enough = (like & inner[bone]).sum(1) >= GROWS_WITH * inner[bone].sum(1)
        regions[bone] = np.flatnonzero(_grown(mesh, starts[bone], enough))
    above = np.concatenate([signals[bone][region] for bone, region in regions.items()])
    tissue = refined(above, Gaussian.of(np.concatenate(marrow)), first) if len(above) else first
    return {
        bone: Interface(
            meshes[bone], models[bone], region, signals[bone][region], tissue,
            _room(bone, region, meshes, models),
        )
        for bone, region in regions.items()
    }  # fmt: skip


def _grown(mesh: Mesh, region: Array, possible: Array) -> Array:
    """Add the possible vertices that have two neighbours in the region, until there are none."""
    while (more := possible & ~region & (mesh.adjacency @ region >= 2)).any():
        region = region | more
    return region


def _room(
    bone: int, vertices: Array, meshes: Mapping[int, Mesh], models: Mapping[int, BoneModel]
) -> Array:
    points, normals = meshes[bone].vertices[vertices], smoothed_normals(meshes[bone])[vertices]
    own, room = models[bone].thickness[vertices] + 0.3, np.full(len(vertices), 2 * HEIGHTS[-1])
    for other in meshes.keys() - {FEMUR} if bone == FEMUR else {FEMUR}:
        gap, nearest = meshes[other].tree.query(points)
        facing = dot(meshes[other].vertices[nearest] - points, normals) / np.maximum(gap, 1e-6)
        share = own / (own + models[other].thickness[nearest] + 0.3)
        room = np.minimum(room, np.where(facing > 0.6, gap * share, np.inf))
    return room
