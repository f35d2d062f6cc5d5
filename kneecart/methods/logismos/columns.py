"""One bone's columns, and what their nodes cost (paper, III-B and III-E)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.anatomy.population import BoneModel
from kneecart.image.volume import Array
from kneecart.learning.boosting import Boosted
from kneecart.learning.forest import Forest
from kneecart.learning.stored import Stored
from kneecart.methods.bonefirst.scales import Scales
from kneecart.methods.logismos.features import (
    REACH,
    cartilage_features,
    sampled_offsets,
    surface_features,
)
from kneecart.shape.force_lines import force_lines
from kneecart.shape.mesh import Mesh
from kneecart.shape.profiles import within

STEP = 0.3  # mm between nodes
NODES = STEP * np.arange(-12, 31)
"""The nodes' offsets from the pre-segmented surface."""
CENTRE = 12
BONE_NODES = 25
"""A bone's surface lies among the first so many."""
EXTRA = round(REACH / STEP)


@dataclass(frozen=True)
class Classifiers:
    """One bone's."""

    rough: Forest
    surface: Forest
    covered: Boosted
    cartilage: Forest

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> "Classifiers":
        """The inverse of `as_arrays`."""
        rough, surface, cartilage = (
            Forest.from_arrays(arrays, f"{prefix}_{name}")
            for name in ("rough", "surface", "cartilage")
        )
        return cls(rough, surface, Boosted.from_arrays(arrays, f"{prefix}_covered"), cartilage)

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """For a model file."""
        parts = (own.as_arrays(f"{prefix}_{name}") for name, own in vars(self).items())
        return {name: array for part in parts for name, array in part.items()}


@dataclass(frozen=True)
class Columns(Stored):
    """All that the graph needs of one bone."""

    points: Array
    """`(vertices, NODES, 3)`."""
    faces: Array
    surface: Array
    """The probability that the bone's surface passes each of its `BONE_NODES`."""
    cartilage: Array
    """The probability that each node lies in cartilage."""
    covered: Array
    """The columns that pass through cartilage. In the others, both surfaces are one."""

    @property
    def support(self) -> float:
        """How surely the columns in the scan meet a bone's surface near the pre-segmented one."""
        inside = self.surface.any(1)
        return (
            float(self.surface[inside, CENTRE - 3 : CENTRE + 4].max(1).mean(dtype=float))
            if inside.any()
            else 0
        )

    def mesh_at(self, nodes: Array | float) -> Mesh:
        """The surface through each column's node, which may be fractional."""
        columns = np.arange(len(self.points))
        below = np.clip(np.floor(nodes), 0, len(NODES) - 2).astype(np.intp)
        low, high = self.points[columns, below], self.points[columns, below + 1]
        return Mesh(low + np.reshape(nodes - below, (-1, 1)) * (high - low), self.faces)


def candidate_vertices(model: BoneModel) -> Array:
    """Where cartilage may be: near where any training knee had it."""
    return np.flatnonzero(model.shape.mean.grown(model.cover > 0, 1))


def lines_of(mesh: Mesh) -> Array:
    """The columns, with the points beyond their ends that features need."""
    return force_lines(mesh, sampled_offsets(NODES))


def bone_features(
    scales: Scales, lines: Array, level: Array, model: BoneModel, vertices: Array
) -> Array:
    """Of the `BONE_NODES` of some columns."""
    short = lines[vertices, : BONE_NODES + 2 * EXTRA]
    return surface_features(scales, short, STEP, level[vertices], model, vertices)


def layer_features(
    scales: Scales, lines: Array, level: Array, model: BoneModel, vertices: Array, bone: Array
) -> Array:
    """Of all nodes of some columns, given each vertex's offset of the bone's surface."""
    lines, level = lines[vertices], level[vertices]
    features = surface_features(scales, lines, STEP, level, model, vertices)
    heights = NODES - bone[vertices, None]
    return cartilage_features(
        scales, features, lines[:, EXTRA:-EXTRA], heights, level, model, vertices
    )


def likeliest_surface(mesh: Mesh, probability: Array) -> Array:
    """Each column's offset of the bone, with a little help from its neighbours."""
    weights = mesh.smoothed(probability, 2) ** 6 + 1e-12
    return weights @ NODES[:BONE_NODES] / weights.sum(1)


def columns_of(
    mesh: Mesh, model: BoneModel, learned: Classifiers, scales: Scales, level: Array
) -> Columns:
    """Trace the columns of a pre-segmented surface, and classify their nodes."""
    lines = lines_of(mesh)
    points = lines[:, EXTRA:-EXTRA]
    inside = within(scales.fine.grid, points)
    visible = np.flatnonzero(inside[:, CENTRE])
    surface = np.zeros((len(lines), BONE_NODES), np.float32)
    surface[visible] = learned.surface(bone_features(scales, lines, level, model, visible))
    cartilage, covered = np.zeros(points.shape[:2], np.float32), np.zeros(len(lines), bool)
    vertices = np.intersect1d(candidate_vertices(model), visible)
    if len(vertices):
        bone = likeliest_surface(mesh, surface)
        features = layer_features(scales, lines, level, model, vertices, bone)
        heights = NODES - bone[vertices, None]
        near = (heights > -0.6) & (heights < model.thickness[vertices, None] + 4.5)
        passes, shares = np.zeros(near.shape, bool), np.zeros(near.shape, np.float32)
        passes[near] = learned.covered(features[near]) > 0
        shares[near] = learned.cartilage(features[near])
        cartilage[vertices], covered[vertices] = shares * inside[vertices], passes.any(1)
    return Columns(
        points, mesh.faces, surface.astype(np.float16), cartilage.astype(np.float16), covered
    )
