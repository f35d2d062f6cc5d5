"""Extract the bone-cartilage interfaces (Fripp et al. 2007, section 2.2)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.anatomy.labelled_bones import smoothed_normals
from kneecart.anatomy.population import BoneModel
from kneecart.image.volume import Array, Volume
from kneecart.labels.structures import FEMUR
from kneecart.methods.bci.tissues import Gaussian, refine_cartilage_signal
from kneecart.methods.bonefirst.scales import estimate_cartilage_signal
from kneecart.shape.mesh import Mesh, dot
from kneecart.shape.profiles import points_along, sample_profiles

STEP = 0.18  # mm: half the usual pixel
HEIGHTS = np.arange(0, 6.5, STEP)
"""The heights over the bone, in mm, at which a profile is sampled."""
BLURRED = 0.5  # mm; so near the bone, a sample is partly bone
SURE = 0.85  # of the people have cartilage where the interface starts
GROWS_WITH = 0.3  # the share of a profile that must be cartilage


@dataclass(frozen=True)
class Interface:
    """The vertices of one bone that carry cartilage, and what the scan shows over them."""

    mesh: Mesh
    model: BoneModel
    vertices: Array
    """Indices into `mesh`."""
    signal: Array
    """`(vertices, HEIGHTS)`, relative to the signal that cartilage would have there."""
    tissue: Gaussian
    """This scan's cartilage, in the same units."""
    room: Array
    """`(vertices,)`: how many mm of the gap to the opposite bone this plate would usually fill."""


def extract_interfaces(
    meshes: Mapping[int, Mesh], models: Mapping[int, BoneModel], image: Volume
) -> dict[int, Interface]:
    """Find where each bone carries cartilage.

    An interface starts at the vertices where most training knees had cartilage. The samples over
    those, up to the steepest fall of the signal, give a first Gaussian of the cartilage. The
    interface then grows to each vertex that has two neighbours in it and whose samples are at least
    30 % like that cartilage. At last the Gaussian is refined over all interfaces together.
    """
    levels = estimate_cartilage_signal(
        image, dict(meshes), {bone: model.cover for bone, model in models.items()}
    )
    signals, starts, inner, marrow = {}, {}, {}, []
    for bone, mesh in meshes.items():
        cover = models[bone].cover
        near, signals[bone] = mesh.grown(cover > 0), np.zeros((len(cover), len(HEIGHTS)))
        lines = points_along(mesh.vertices[near], smoothed_normals(mesh)[near], HEIGHTS)
        signals[bone][near] = sample_profiles(image, lines) / levels[bone][near, None]
        starts[bone] = (cover >= SURE * cover.max()) & (cover > 0)
        drop = HEIGHTS[np.argmin(np.gradient(signals[bone], axis=1), 1)][:, None]
        inner[bone] = (HEIGHTS >= BLURRED) & (np.maximum(drop, 1) >= HEIGHTS)
        marrow.append(sample_profiles(image, mesh.vertices - 1.5 * mesh.normals) / levels[bone])
    samples = np.concatenate([signals[b][inner[b] & starts[b][:, None]] for b in meshes])
    initial, regions = Gaussian.of(samples) if len(samples) else Gaussian(1, 0.1), {}
    for bone, mesh in meshes.items():
        like = np.abs(signals[bone] - initial.mean) < 3 * initial.sd
        enough = (like & inner[bone]).sum(1) >= GROWS_WITH * inner[bone].sum(1)
        regions[bone] = np.flatnonzero(_grow_region(mesh, starts[bone], enough))
    above = np.concatenate([signals[bone][region] for bone, region in regions.items()])
    tissue = (
        refine_cartilage_signal(above, Gaussian.of(np.concatenate(marrow)), initial)
        if len(above)
        else initial
    )
    return {
        bone: Interface(
            meshes[bone], models[bone], region, signals[bone][region], tissue,
            _share_joint_space(bone, region, meshes, models),
        )
        for bone, region in regions.items()
    }  # fmt: skip


def _grow_region(mesh: Mesh, region: Array, possible: Array) -> Array:
    """Add the possible vertices that have two neighbours in the region, until there are none."""
    while (more := possible & ~region & (mesh.adjacency @ region >= 2)).any():
        region = region | more
    return region


def _share_joint_space(
    bone: int, vertices: Array, meshes: Mapping[int, Mesh], models: Mapping[int, BoneModel]
) -> Array:
    """Split the gap between two facing bones in the ratio of their plates' mean thicknesses."""
    points, normals = meshes[bone].vertices[vertices], smoothed_normals(meshes[bone])[vertices]
    thickness, room = (
        models[bone].thickness[vertices] + 0.3,
        np.full(len(vertices), 2 * HEIGHTS[-1]),
    )
    for other in meshes.keys() - {FEMUR} if bone == FEMUR else {FEMUR}:
        gap, nearest = meshes[other].tree.query(points)
        facing = dot(meshes[other].vertices[nearest] - points, normals) / np.maximum(gap, 1e-6)
        share = thickness / (thickness + models[other].thickness[nearest] + 0.3)
        room = np.minimum(room, np.where(facing > 0.6, gap * share, np.inf))
    return room
