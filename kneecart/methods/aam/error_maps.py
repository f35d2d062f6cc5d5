"""Where segmentations err, carried into the model's frame (thesis figures 6.12 and 6.13)."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array, Volume, bounding_box
from kneecart.shape.mesh import Mesh

KINDS = ("false_positive", "false_negative")


@dataclass(frozen=True)
class ErrorMap:
    """On a plate's mean shape, each of `KINDS` as the mean depth of wrong voxels in mm."""

    mesh: Mesh
    depths: Array

    @property
    def values(self) -> dict[str, Array]:
        """By name; `combined` is positive where too much was drawn."""
        return {
            "combined": self.depths[0] - self.depths[1],
            **dict(zip(KINDS, self.depths, strict=True)),
        }


def error_depths(mesh: Mesh, found: Volume, truth: Array) -> Array:
    """`(KINDS, vertices)`: the wrong voxels' volume nearest to each vertex, over its area."""
    box = bounding_box(found.array | truth)
    drawn, truth, grid = found.array[box], truth[box], found.grid.crop(box)
    volumes = [
        np.bincount(mesh.tree.query(grid.points(np.argwhere(wrong)))[1], None, len(mesh.vertices))
        for wrong in (drawn & ~truth, truth & ~drawn)
    ]
    return (mesh.smoothed(np.transpose(volumes) * grid.voxel_volume, 3).T) / mesh.smoothed(
        mesh.areas, 3
    )
