"""The mean knee's bones as closed meshes: the reference of every bone's correspondence."""

from functools import cache

import numpy as np

from kneecart.anatomy.mean_knee import mean_knee
from kneecart.image.volume import Array, Grid, Volume
from kneecart.labels.structures import FEMUR, PATELLA, TIBIA
from kneecart.shape.mesh import Mesh
from kneecart.shape.surfaces import even_out_triangles, isosurface

SPACING = 1.5  # mm
SHAFT_SLICE = 4.5  # mm; shafts change slowly along their length
# The heights in mm at which the joint's end turns into the shaft, and at which that is cut.
SHAFTS = {FEMUR: (48.0, 115.0), TIBIA: (-22.0, -95.0)}


@cache
def template(bone: int) -> Mesh:
    """Build the closed mesh of one of the mean knee's bones, in mm.

    Every shape and thickness model has this mesh's vertices. Femur and tibia get a shaft that is
    longer than a knee scan shows, in coarser slices than the joint's end.
    """
    field = mean_knee().shapes[bone].bone
    corners = field.stored.grid.corners
    low, high = corners[:, 2].min(), corners[:, 2].max()
    heights = np.arange(low, high, SPACING)
    if bone != PATELLA:
        neck, end = SHAFTS[bone]
        shaft = np.arange(neck, end, np.copysign(SHAFT_SLICE, end))
        heights = np.sort(np.concatenate([heights[(neck - heights) * np.sign(end) > 1], shaft]))
    slices = []
    for height in heights:
        corners[:, 2] = np.clip(height, low + 1, high - 1)
        slices.append(field.on(grid := Grid.covering(corners, SPACING))[0])
    inside = -np.array(slices)
    inside[[0, -1]] = -SPACING
    mesh = isosurface(Volume(inside, grid.affine), 0.013)  # off the stored steps of 0.05 mm
    index = (mesh.vertices[:, 2] - grid.affine[2, 3]) / SPACING
    mesh.vertices[:, 2] = np.interp(index, np.arange(len(heights)), heights)
    return even_out_triangles(mesh.with_vertices(mesh.vertices), 8)


def joint_end(mean: Mesh, bone: int) -> Array:
    """Mark the vertices that every knee scan shows: all but the shaft's.

    `mean` is a mesh in the template's place, such as a shape model's mean.
    """
    if bone == PATELLA:
        return np.ones(len(mean.vertices), bool)
    neck, end = SHAFTS[bone]
    return (mean.vertices[:, 2] - neck) * np.sign(end) < 6
