"""Where segmentations err, carried onto the mean shape (thesis figures 6.12 and 6.13).

Fitted meshes correspond vertex by vertex, so errors that are counted at vertices can be averaged
over many knees.
"""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array, Volume, bounding_box
from kneecart.shape.mesh import Mesh

KINDS = ("false_positive", "false_negative")


@dataclass(frozen=True)
class ErrorMap:
    """The mean errors of several segmentations, on a plate's mean shape."""

    mesh: Mesh
    depths: Array
    """`(2, vertices)`: the depth in mm of the false positives and of the false negatives."""

    @property
    def values(self) -> dict[str, Array]:
        """The maps by name. `combined` is positive where too much was segmented."""
        return {
            "combined": self.depths[0] - self.depths[1],
            **dict(zip(KINDS, self.depths, strict=True)),
        }


def measure_error_depths(mesh: Mesh, found: Volume, truth: Array) -> Array:
    """Measure how deep the wrong voxels lie over each vertex, as `(2, vertices)` in mm.

    `found` and `truth` are masks on one grid. Each false positive and each false negative goes to
    its nearest vertex, and a depth is their volume over the vertex's area, smoothed along the mesh.
    """
    box = bounding_box(found.array | truth)
    predicted, truth, grid = found.array[box], truth[box], found.grid.crop(box)
    volumes = [
        np.bincount(mesh.tree.query(grid.points(np.argwhere(wrong)))[1], None, len(mesh.vertices))
        for wrong in (predicted & ~truth, truth & ~predicted)
    ]
    areas = mesh.smoothed(mesh.areas, 3)
    # A fit may squeeze a part of the mesh to a point, over which any error would seem deep.
    areas = np.maximum(areas, 0.5 * np.median(areas))
    return mesh.smoothed(np.transpose(volumes) * grid.voxel_volume, 3).T / areas
