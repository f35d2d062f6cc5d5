"""The one graph of all bones' inner and outer surfaces (paper, sections III-B to III-D)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.labels.structures import FEMUR
from kneecart.methods.bonefirst.settings import LogismosSettings
from kneecart.methods.logismos.columns import BONE_NODES, CENTRE, NODES, STEP, Columns
from kneecart.methods.logismos.pairing import pair_columns
from kneecart.shape.graph import Constraints, optimal_nodes
from kneecart.shape.mesh import Mesh

TOP = len(NODES) - 1
REGION_WEIGHT = 0.25  # of a node in the cartilage, against the bone's surface
PULL = 0.04  # per mm from the pre-segmented surface; it decides where the scan says nothing
OUTER_STEPS = 2  # times the bone's `smoothness`, since cartilage ends steeply at a defect
SMOOTHING = 1  # rounds over the mesh after the cut


@dataclass(frozen=True)
class JointGraph:
    """The costs and constraints of all surfaces, ready for one minimum cut.

    The graph has a column for each vertex of each bone's surface, and a second one for the
    cartilage's surface where the vertex is covered. The nodes of tibia and patella are counted from
    the outer end, so that they run the same way as those of the femur that they face.
    """

    bones: Mapping[int, Columns]
    inner: dict[int, Array]
    """For each bone, the graph's column of each vertex's bone surface."""
    outer: dict[int, Array]
    """Likewise for the cartilage's surface. Where a vertex is bare, it is the inner column."""
    costs: Array
    """`(columns, NODES)`."""
    constraints: Constraints

    @classmethod
    def of(cls, bones: Mapping[int, Columns], settings: LogismosSettings) -> "JointGraph":
        """Build the graph, with three kinds of constraint.

        - Smoothness: a bone's surface steps by at most `smoothness` mm between neighbouring
          columns, and its cartilage's by twice that.
        - Thickness: the cartilage's surface lies 0 to `thickest` mm outside the bone's.
        - No overlap: the femur's outer surface does not cross the tibia's or the patella's.
        """
        inner, outer, costs, constraints, count = {}, {}, [], [], 0
        step, thickest = round(settings.smoothness / STEP), round(settings.thickest / STEP)
        outer_step = OUTER_STEPS * step
        for bone, columns in bones.items():
            covered = np.flatnonzero(columns.covered)
            inner[bone] = count + np.arange(len(columns.points))
            outer[bone] = inner[bone].copy()
            outer[bone][covered] = count + len(columns.points) + np.arange(len(covered))
            count += len(columns.points) + len(covered)
            costs.append(_compute_costs(columns)[:, :: 1 if bone == FEMUR else -1])
            edges = columns.mesh_at(CENTRE).edges
            constraints.append(Constraints.between(inner[bone][edges], -step, step))
            edges = edges[:, columns.covered[edges].any(0)]
            constraints.append(Constraints.between(outer[bone][edges], -outer_step, outer_step))
            layer = (outer[bone][covered], inner[bone][covered])[:: 1 if bone == FEMUR else -1]
            constraints.append(Constraints.between(layer, 0, thickest))
        for bone in bones.keys() - {FEMUR}:
            femoral, opposite, most = pair_columns(bones[FEMUR], bones[bone])
            constraints.append(
                Constraints(outer[FEMUR][femoral], outer[bone][opposite], most - TOP)
            )
        return cls(bones, inner, outer, np.vstack(costs), Constraints.joined(constraints))

    def outwards(self, nodes: Array, bone: int) -> Array:
        """Convert a bone's node numbers between the graph's order and outwards, either way."""
        return nodes if bone == FEMUR else TOP - nodes

    def solve(self) -> Array:
        """Choose the node of each column so that the total cost is least under the constraints."""
        return optimal_nodes(self.costs, self.constraints)

    def surfaces(self, nodes: Array) -> dict[int, tuple[Mesh, Mesh]]:
        """Make each bone's inner and outer mesh from the chosen `nodes`.

        The terraces that whole nodes leave are smoothed by at most one node.
        """
        result = {}
        for bone, bone_columns in self.bones.items():
            mesh, levels = bone_columns.mesh_at(CENTRE), []
            for columns in (self.inner[bone], self.outer[bone]):
                level = self.outwards(nodes[columns], bone).astype(float)
                levels.append(level + np.clip(mesh.smoothed(level, SMOOTHING) - level, -1, 1))
            bare = nodes[self.inner[bone]] == nodes[self.outer[bone]]
            top = np.where(bare, levels[0], np.maximum(*levels))
            result[bone] = bone_columns.mesh_at(levels[0]), bone_columns.mesh_at(top)
        return result


def _compute_costs(columns: Columns) -> Array:
    """Give the costs of a bone's inner columns, and below them those of its outer columns.

    A node of the bone's surface costs one less its probability (section III-E). Each node inside
    the layer adds a regional cost, which is negative where cartilage is likely. A running sum of
    that is added at the outer surface and subtracted at the inner, which leaves the layer's sum.
    """
    odds = REGION_WEIGHT * (1 - 2 * columns.cartilage[columns.covered].astype(float))
    running = np.cumsum(odds, axis=1) - odds / 2
    inner = np.full((len(columns.points), len(NODES)), np.inf)
    inner[:, :BONE_NODES] = 1 - columns.surface.astype(float) + PULL * np.abs(NODES[:BONE_NODES])
    inner[columns.covered] -= running
    return np.vstack([inner, running])
