"""Build one bone's columns, and classify their nodes (paper, sections III-B and III-E).

A column is a line of nodes through a vertex of the pre-segmented surface. It follows an electric
line of force (section II-C-1), because those never cross, as normals do in a notch.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.anatomy.population import BoneModel
from kneecart.image.volume import Array
from kneecart.learning.boosting import AdaBoost
from kneecart.learning.forest import RandomForest
from kneecart.learning.stored import StoredArrays
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.methods.logismos.features import (
    REACH,
    cartilage_features,
    extend_offsets,
    surface_features,
)
from kneecart.shape.force_lines import force_lines
from kneecart.shape.mesh import Mesh
from kneecart.shape.profiles import inside_grid

STEP = 0.3  # mm between nodes
NODES = STEP * np.arange(-12, 31)
"""The nodes' offsets along a column from the pre-segmented surface, in mm; positive is outside."""
CENTRE = 12  # the node on the pre-segmented surface
BONE_NODES = 25
"""A bone's surface lies among the first so many."""
DEEPEST = 0.6  # mm under the bone's estimated surface, to which cartilage is sought
EXTRA = round(REACH / STEP)  # samples beyond each end of a column, which its features need


@dataclass(frozen=True)
class Classifiers:
    """The four classifiers of one bone's nodes."""

    rough: RandomForest
    """Whether a node lies on the bone's surface, for the pre-segmentation."""
    surface: RandomForest
    """The same, more finely, for the final graph."""
    covered: AdaBoost
    """Whether a node is cartilage. One such node lets its column have two surfaces."""
    cartilage: RandomForest
    """The probability that a node is cartilage, for the costs."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> "Classifiers":
        """Rebuild the classifiers from a model file's arrays."""
        rough, surface, cartilage = (
            RandomForest.from_arrays(arrays, f"{prefix}_{name}")
            for name in ("rough", "surface", "cartilage")
        )
        return cls(rough, surface, AdaBoost.from_arrays(arrays, f"{prefix}_covered"), cartilage)

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """Name the classifiers' arrays for a model file."""
        named = (member.as_arrays(f"{prefix}_{name}") for name, member in vars(self).items())
        return {name: array for arrays in named for name, array in arrays.items()}


@dataclass(frozen=True)
class Columns(StoredArrays):
    """All that the graph needs of one bone. A kept graph stores this, to solve it again."""

    points: Array
    """The nodes' positions, `(columns, NODES, 3)` in mm."""
    faces: Array
    surface: Array
    """`(columns, BONE_NODES)`: the probability that the bone's surface passes each node."""
    cartilage: Array
    """`(columns, NODES)`: the probability that each node lies in cartilage."""
    covered: Array
    """`(columns,)`: true where a column meets cartilage. In the others, both surfaces are one."""

    @property
    def support(self) -> float:
        """How well the scan bears the bone out, from 0 to 1.

        It is the highest surface probability within three nodes of the pre-segmented surface,
        averaged over the columns in the scan.
        """
        inside = self.surface.any(1)
        best = self.surface[inside, CENTRE - 3 : CENTRE + 4].max(1)
        return float(best.mean(dtype=float)) if inside.any() else 0

    def mesh_at(self, nodes: Array | float) -> Mesh:
        """Make the mesh through one node of each column. A fractional node is interpolated."""
        columns = np.arange(len(self.points))
        below = np.clip(np.floor(nodes), 0, len(NODES) - 2).astype(np.intp)
        low, high = self.points[columns, below], self.points[columns, below + 1]
        return Mesh(low + np.reshape(nodes - below, (-1, 1)) * (high - low), self.faces)


def find_candidate_vertices(model: BoneModel) -> Array:
    """Find the vertices that may have cartilage: at or next to where any training knee had it."""
    return np.flatnonzero(model.shape.mean.grown(model.cover > 0, 1))


def trace_columns(mesh: Mesh) -> Array:
    """Trace a column through each vertex, as `(vertices, NODES + 2 * EXTRA, 3)` in mm."""
    return force_lines(mesh, extend_offsets(NODES))


def bone_features(
    scales: ScaleSpace, lines: Array, level: Array, model: BoneModel, vertices: Array
) -> Array:
    """Compute the surface features of the first `BONE_NODES` of the columns `vertices`.

    `lines` are those of `trace_columns`, and `level` is the cartilage's signal at every vertex.
    """
    short = lines[vertices, : BONE_NODES + 2 * EXTRA]
    return surface_features(scales, short, STEP, level[vertices], model, vertices)


def layer_features(
    scales: ScaleSpace, lines: Array, level: Array, model: BoneModel, vertices: Array, bone: Array
) -> Array:
    """Compute the cartilage features of all nodes of the columns `vertices`.

    `bone` is the offset in mm of the bone's surface in every column; see also `bone_features`.
    """
    lines, level = lines[vertices], level[vertices]
    features = surface_features(scales, lines, STEP, level, model, vertices)
    heights = NODES - bone[vertices, None]
    return cartilage_features(
        scales, features, lines[:, EXTRA:-EXTRA], heights, level, model, vertices
    )


def estimate_bone_offsets(mesh: Mesh, probability: Array) -> Array:
    """Estimate the offset in mm of the bone's surface in each column, before the graph does.

    It is the mean of the nodes' offsets, weighted by a high power of their `probability`
    `(columns, BONE_NODES)` after smoothing over the mesh.
    """
    weights = mesh.smoothed(probability, 2) ** 6 + 1e-12
    return weights @ NODES[:BONE_NODES] / weights.sum(1)


def build_columns(
    mesh: Mesh, model: BoneModel, classifiers: Classifiers, scales: ScaleSpace, level: Array
) -> Columns:
    """Trace the columns of a pre-segmented surface, and classify their nodes.

    `level` is the cartilage's signal at each vertex. Cartilage is sought only over the candidate
    vertices, but along their whole columns: the graph alone limits its thickness. Columns that
    start outside the scan get probabilities of 0.
    """
    lines = trace_columns(mesh)
    points = lines[:, EXTRA:-EXTRA]
    inside = inside_grid(scales.fine.grid, points)
    visible = np.flatnonzero(inside[:, CENTRE])
    surface = np.zeros((len(lines), BONE_NODES), np.float32)
    surface[visible] = classifiers.surface(bone_features(scales, lines, level, model, visible))
    cartilage, covered = np.zeros(points.shape[:2], np.float32), np.zeros(len(lines), bool)
    vertices = np.intersect1d(find_candidate_vertices(model), visible)
    if len(vertices):
        bone = estimate_bone_offsets(mesh, surface)
        features = layer_features(scales, lines, level, model, vertices, bone)
        near = NODES - bone[vertices, None] > -DEEPEST
        passes, shares = np.zeros(near.shape, bool), np.zeros(near.shape, np.float32)
        passes[near] = classifiers.covered(features[near]) > 0
        shares[near] = classifiers.cartilage(features[near])
        cartilage[vertices], covered[vertices] = shares * inside[vertices], passes.any(1)
    return Columns(
        points, mesh.faces, surface.astype(np.float16), cartilage.astype(np.float16), covered
    )
