"""The common mesh laid flat: the unrolled femur, with the patella and the tibia beside it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from kneecart.anatomy.common_mesh import common_bones, vertex_count, vertex_ranges
from kneecart.image.volume import Array
from kneecart.labels.structures import FEMUR, PATELLA, TIBIA

PIXEL = 0.25  # mm
BLEND, NEIGHBOURS = 0.8, 12  # mm; the vertices are 1.3 mm apart
MARGIN_RINGS = 2  # of vertices, around where most people have cartilage
GAP = 6.0  # mm between the bones
FEMUR_AXIS = (
    -7.0,
    24.0,
)  # mm backwards and upwards; of the cylinder that the femur is unrolled from
SEAM = 2.5  # radians from the femur's lowest line over its front, where no cartilage lies


@dataclass(frozen=True)
class FlatLayout:
    """A picture of the whole knee. Medial is right; the front, or the patella's top, is up."""

    blending: sparse.csr_array
    """`(pixels, vertices)`: the weights of the vertices near each pixel."""
    bone: Array
    """Which pixels `(rows, columns)` show bone. Row 0 is the lowest."""

    def picture(self, values: Array) -> Array:
        """Interpolate values `(vertices,)` to the pixels, with NaN where most of them are NaN."""
        known = np.isfinite(values)
        share = self.share(known)
        return self.share(np.where(known, values, 0)) / np.where(share > 0.5, share, np.nan)

    def share(self, marked: Array) -> Array:
        """How far each pixel lies among the `marked` vertices, from 0 to 1."""
        return (self.blending @ marked.astype(np.float32)).reshape(self.bone.shape)


@cache
def flat_layout() -> FlatLayout:
    """Lay the bones out, each as far as it may bear cartilage."""
    flat = {bone: _flatten(bone) for bone in (FEMUR, TIBIA, PATELLA)}
    sizes = {bone: np.nanmax(points, 0) for bone, points in flat.items()}
    left = sizes[FEMUR][0] + GAP
    flat[TIBIA] += [left, 0]
    middle = left + (sizes[TIBIA][0] - sizes[PATELLA][0]) / 2
    flat[PATELLA] += [middle, max(sizes[TIBIA][1] + GAP, sizes[FEMUR][1] - sizes[PATELLA][1])]
    places = np.concatenate([flat[bone] for bone in vertex_ranges()])
    drawn = np.flatnonzero(np.isfinite(places[:, 0]))
    x, y = (np.arange(-2, end + 2, PIXEL) for end in np.nanmax(places, 0))
    pixels = np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)
    away, nearest = KDTree(places[drawn]).query(pixels, NEIGHBOURS, distance_upper_bound=3 * BLEND)
    weights = np.exp(-0.5 * (away / BLEND) ** 2)
    total = weights.sum(1, keepdims=True)
    pixel, neighbour = np.nonzero(weights * (total > 0.5))
    blending = sparse.csr_array(
        (weights[pixel, neighbour] / total[pixel, 0], (pixel, drawn[nearest[pixel, neighbour]])),
        (len(pixels), vertex_count()), np.float32,
    )  # fmt: skip
    return FlatLayout(blending, (total > 0.5).reshape(len(y), len(x)))


def _flatten(bone: int) -> Array:
    """One bone's places `(n, 2)` in mm, from 0 on."""
    model = common_bones()[bone]
    mesh = model.shape.mean
    across, back, up = mesh.vertices.T
    if bone == FEMUR:
        outwards = np.column_stack([0 * across, back - FEMUR_AXIS[0], up - FEMUR_AXIS[1]])
        angle = np.arctan2(-outwards[:, 1], -outwards[:, 2])
        radius = np.average(np.linalg.norm(outwards, axis=1), weights=model.cover)
        along = radius * np.where(angle > SEAM, angle - 2 * np.pi, angle)
    else:
        outwards, along = (np.eye(3)[2], -back) if bone == TIBIA else (np.eye(3)[1], up)
    facing = (mesh.normals * outwards).sum(1) > 0  # the rest would lie on top of it
    drawn = mesh.grown(model.cover > 0.2, MARGIN_RINGS) & facing
    places = np.where(drawn[:, None], np.column_stack([across, along]), np.nan)
    return places - np.nanmin(places, 0)
