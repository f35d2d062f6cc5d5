"""The one graph of all six surfaces (paper, III-D)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.labels.structures import FEMUR
from kneecart.methods.bonefirst.settings import LogismosSettings
from kneecart.methods.logismos.columns import BONE_NODES, CENTRE, NODES, STEP, Columns
from kneecart.methods.logismos.pairing import paired
from kneecart.shape.graph import Constraints, optimal_nodes
from kneecart.shape.mesh import Mesh

TOP = len(NODES) - 1
REGION_WEIGHT = 0.25  # of a node in the cartilage, against the bone's surface


@dataclass(frozen=True)
class Joint:
    """The graph's columns are each bone's inner ones, and outer ones where it is covered.

    Those of tibia and patella are counted from their outer end, so that they run the same way as
    the femur's columns that they are paired with.
    """

    bones: Mapping[int, Columns]
    inner: dict[int, Array]
    outer: dict[int, Array]
    costs: Array
    constraints: Constraints

    @classmethod
    def of(cls, bones: Mapping[int, Columns], settings: LogismosSettings) -> "Joint":
        """With smoothness, separation and no-overlap constraints."""
        inner, outer, costs, parts, count = {}, {}, [], [], 0
        step, thickest = round(settings.smoothness / STEP), round(settings.thickest / STEP)
        for bone, own in bones.items():
            covered = np.flatnonzero(own.covered)
            inner[bone] = count + np.arange(len(own.points))
            outer[bone] = inner[bone].copy()
            outer[bone][covered] = count + len(own.points) + np.arange(len(covered))
            count += len(own.points) + len(covered)
            costs.append(_costs(own)[:, :: 1 if bone == FEMUR else -1])
            edges = own.mesh_at(CENTRE).edges
            parts.append(Constraints.between(inner[bone][edges], -step, step))
            edges = edges[:, own.covered[edges].any(0)]
            parts.append(Constraints.between(outer[bone][edges], -2 * step, 2 * step))
            layer = (outer[bone][covered], inner[bone][covered])[:: 1 if bone == FEMUR else -1]
            parts.append(Constraints.between(layer, 0, thickest))
        for bone in bones.keys() - {FEMUR}:
            femoral, opposite, most = paired(bones[FEMUR], bones[bone])
            parts.append(Constraints(outer[FEMUR][femoral], outer[bone][opposite], most - TOP))
        return cls(bones, inner, outer, np.vstack(costs), Constraints.joined(parts))

    def outwards(self, nodes: Array, bone: int) -> Array:
        """Nodes as the graph counts them for a bone, counted outwards; and the other way round."""
        return nodes if bone == FEMUR else TOP - nodes

    def solve(self) -> Array:
        """Each of the graph's columns' node."""
        return optimal_nodes(self.costs, self.constraints)

    def surfaces(self, nodes: Array, held: Array) -> dict[int, tuple[Mesh, Mesh]]:
        """Each bone's inner and outer surface, without the steps of the nodes but where `held`."""
        result = {}
        for bone, own in self.bones.items():
            mesh, levels = own.mesh_at(CENTRE), []
            for columns in (self.inner[bone], self.outer[bone]):
                level = self.outwards(nodes[columns], bone).astype(float)
                rounding = np.clip(mesh.smoothed(level, 1) - level, -1, 1) * ~held[columns]
                levels.append(level + rounding)
            bare = nodes[self.inner[bone]] == nodes[self.outer[bone]]
            top = np.where(bare, levels[0], np.maximum(*levels))
            result[bone] = own.mesh_at(levels[0]), own.mesh_at(top)
        return result


def _costs(own: Columns) -> Array:
    """The layer between two nodes costs the difference of a running sum at each."""
    odds = REGION_WEIGHT * (1 - 2 * own.cartilage[own.covered].astype(float))
    running = np.cumsum(odds, axis=1) - odds / 2
    inner = np.full((len(own.points), len(NODES)), np.inf)
    # The slight pull towards the pre-segmented surface decides where the scan says nothing.
    inner[:, :BONE_NODES] = 1 - own.surface.astype(float) + 0.04 * np.abs(NODES[:BONE_NODES])
    inner[own.covered] -= running
    return np.vstack([inner, running])
