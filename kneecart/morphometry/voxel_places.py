"""Where each voxel of a plate or a meniscus lies: over which bone, in which region and layer."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array, Volume, bounding_box
from kneecart.morphometry.plates import PlateMap
from kneecart.shape.mesh import dot, normalise

UNKNOWN, DEEP, SUPERFICIAL = range(3)
MIDDLE_BLUR, SURFACE_BLUR = 1.0, 1.2  # mm
LEAST_SUPPORT = 0.3  # the share of the voxels around a vertex that must have a value


@dataclass(frozen=True)
class VoxelPlaces:
    """The places of a structure's `n` voxels, in the order of `np.argwhere`. Arrays are `(n,)`."""

    layers: Array
    """`DEEP`, `SUPERFICIAL`, or `UNKNOWN`."""
    regions: Array
    """By `region_number`, or 0 where the structure is not divided."""
    vertices: Array | None = None
    """The nearest vertex of the bone under the plate."""

    @classmethod
    def in_plate(cls, mask: Volume, measured: PlateMap | None) -> "VoxelPlaces":
        """Divide a plate at half its local depth. Without its bone, nothing is known.

        That half is the mean height over the bone of the voxels around, so a gap between the
        labels of bone and cartilage does not move it.
        """
        points = mask.points_of(1)
        if measured is None or not measured.cartilage.covered.any():
            return cls(np.full(len(points), UNKNOWN), np.zeros(len(points), int))
        bone = measured.subchondral.mesh.with_vertices(measured.cartilage.positions)
        patch, under = bone.submesh(bone.grown(measured.cartilage.covered))
        covered = np.flatnonzero(measured.cartilage.covered[under])
        tree = KDTree(patch.vertices[covered], balanced_tree=False)
        nearest = covered[tree.query(points, eps=0.05)[1]]
        rounds = max(patch.rounds_for(MIDDLE_BLUR), 1)
        normals = normalise(patch.smoothed(patch.normals, rounds))
        heights = dot(points - patch.vertices[nearest], normals[nearest])
        sums = np.column_stack([np.bincount(nearest, w, len(under)) for w in (heights, None)])
        total, count = patch.smoothed(sums, rounds)[nearest].T
        layout, vertices = measured.subchondral.layout, under[nearest]
        regions = layout.regions[vertices] if layout else np.zeros(len(points), int)
        return cls(np.where(heights * count < total, DEEP, SUPERFICIAL), regions, vertices)

    @classmethod
    def in_meniscus(cls, mask: Volume) -> "VoxelPlaces":
        """Divide an upright knee's meniscus at half its height. The tibia's side is deep."""
        levels, rows, columns = np.nonzero(inside := mask.array[bounding_box(mask.array)])
        stacks = rows * inside.shape[2] + columns
        middles = np.bincount(stacks, levels) / np.maximum(np.bincount(stacks), 1)
        ties = (rows + columns) % 2 - 0.5  # a stack's middle voxel goes to each half in turn
        deep = levels + ties / 100 < middles[stacks]
        return cls(np.where(deep, DEEP, SUPERFICIAL), np.zeros(len(levels), int))

    def on_bone(self, measured: PlateMap, values: Array, weights: Array) -> dict[str, Array]:
        """Average the voxels' values over each vertex of the bone, by the ending of the measure.

        There is an array `(vertices,)` for both layers together and for each, NaN for no value.
        """
        mesh, valid = measured.subchondral.mesh, ~np.isnan(values)
        sums = np.column_stack([
            np.bincount(np.asarray(self.vertices), (self.layers == layer) * w, len(mesh.vertices))
            for w in (np.nan_to_num(values) * weights * valid, weights * valid, valid, 1.0)
            for layer in (DEEP, SUPERFICIAL)
        ])  # fmt: skip
        smooth = mesh.smoothed(sums, max(mesh.rounds_for(SURFACE_BLUR), 1))
        totals, weight, valid_count, count = smooth.T.reshape(4, 2, -1)
        known = (valid_count > LEAST_SUPPORT * count) & (weight > 0) & measured.cartilage.covered
        deep, superficial = np.where(known, totals / np.where(known, weight, 1), np.nan)
        both = (np.fmax(deep, superficial) + np.fmin(deep, superficial)) / 2
        arrays = {"": both, "_deep": deep, "_superficial": superficial}
        return {ending: array.astype(np.float32) for ending, array in arrays.items()}
