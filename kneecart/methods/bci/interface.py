"""Extract the bone-cartilage interfaces (Fripp et al. 2007, section 2.2)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from kneecart.anatomy.labelled_bones import smoothed_normals
from kneecart.anatomy.population import BoneModel
from kneecart.image.volume import Array, Volume
from kneecart.labels.structures import FEMUR
from kneecart.methods.bci.tissues import Gaussian, refine_cartilage_signal
from kneecart.methods.bonefirst.cartilage_signal import Trend, estimate_cartilage_signal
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

    def part(self, kept: Array) -> "Interface":
        """Cut it down to those of its vertices that are `kept`."""
        return replace(
            self, vertices=self.vertices[kept], signal=self.signal[kept], room=self.room[kept]
        )

    def on_mesh(self, values: Array) -> Array:
        """Spread values `(vertices,)` over the whole bone, with 0 outside the interface."""
        result = np.zeros(len(self.mesh.vertices))
        result[self.vertices] = values
        return result

    def fit_thickness_model(self, found: Array, known: Array | slice) -> Array:
        """Give the interface's thickness `(vertices,)` in mm by the model's nearest map.

        The map is fitted to the thickness `found` at the bone's vertices `known`, with weights
        within 3 SD. The other vertices have no say.
        """
        mean, modes = self.model.thickness, self.model.thickness_modes
        seen = modes[:, known]
        weights = np.linalg.solve(seen @ seen.T + np.eye(len(seen)), seen @ (found - mean[known]))
        return (mean + np.clip(weights, -3, 3) @ modes)[self.vertices]


def mean_below(values: Array) -> Array:
    """Average `(vertices, HEIGHTS)` from just clear of the bone up to each height."""
    beyond = HEIGHTS >= BLURRED
    return np.cumsum(values * beyond, axis=1) / np.maximum(np.cumsum(beyond), 1)


def extract_interfaces(
    meshes: Mapping[int, Mesh], models: Mapping[int, BoneModel], image: Volume, trend: Trend, *,
    cubic: bool = False,
) -> dict[int, Interface]:  # fmt: skip
    """Find where each bone carries cartilage.

    An interface starts at the vertices where most training knees had cartilage. The samples over
    those, up to the steepest fall of the signal, give a first Gaussian of the cartilage. The
    interface then grows to each vertex that has two neighbours in it and whose samples are at least
    30 % like that cartilage. At last the Gaussian is refined over all interfaces together.

    `trend` says how the level of the cartilage's signal may vary over the knee. Profiles are
    interpolated linearly, or with `cubic` by B-splines as in the paper.
    """
    levels = estimate_cartilage_signal(image, meshes, models, trend)
    sample = _sample_cubic if cubic else sample_profiles
    signals, starts, inner, marrow = {}, {}, {}, []
    for bone, mesh in meshes.items():
        cover = models[bone].cover
        near, signals[bone] = mesh.grown(cover > 0), np.zeros((len(cover), len(HEIGHTS)))
        lines = points_along(mesh.vertices[near], smoothed_normals(mesh)[near], HEIGHTS)
        signals[bone][near] = sample(image, lines) / levels[bone][near, None]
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
    if trend == "local":  # that level is the better mean: muscle and menisci lower the mixture's
        tissue = replace(tissue, mean=1.0)
    return {
        bone: Interface(
            meshes[bone], models[bone], region, signals[bone][region], tissue,
            _share_joint_space(bone, region, meshes, models),
        )
        for bone, region in regions.items()
    }  # fmt: skip


def _sample_cubic(image: Volume, lines: Array) -> Array:
    """Interpolate at points `(..., 3)` by cubic B-splines, fitted only to the voxels near them."""
    crop = image.crop(image.grid.box_around(lines.reshape(-1, 3), 5)) if lines.size else None
    if crop is None or not crop.array.size:
        return np.zeros(lines.shape[:-1])
    indices = np.moveaxis(crop.grid.indices(lines), -1, 0)
    return ndimage.map_coordinates(crop.array, indices, order=3, mode="nearest")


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
    thickness = models[bone].thickness[vertices] + 0.3
    room = np.full(len(vertices), 2 * HEIGHTS[-1])
    for other in meshes.keys() - {FEMUR} if bone == FEMUR else {FEMUR}:
        gap, nearest = meshes[other].tree.query(points)
        facing = dot(meshes[other].vertices[nearest] - points, normals) / np.maximum(gap, 1e-6)
        share = thickness / (thickness + models[other].thickness[nearest] + 0.3)
        room = np.minimum(room, np.where(facing > 0.6, gap * share, np.inf))
    return room
