"""The cartilage on a bone's surface: where it is, and how thick."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.masks import crop_to_mask
from kneecart.image.volume import Array, Volume
from kneecart.shape.mesh import Mesh, normalise
from kneecart.shape.profiles import measure_layer

SURFACE_BLUR, NORMAL_BLUR, THICKNESS_BLUR, RIM_BLUR = 1.3, 1.5, 1.0, 0.6  # mm
THICK = 1.2  # mm; from here on, a ray can graze a plate's rim and miss part of its depth
COVERED = 0.5
"""The smoothed peak of the mask along a ray from which the bone counts as covered."""


def smooth_voxel_steps(mesh: Mesh) -> Mesh:
    """Smooth away what is left of the voxels' steps, without shrinking the bone.

    Smoothing flattens curved surfaces too. Adding back the smoothed difference restores those.
    """
    rounds = mesh.rounds_for(SURFACE_BLUR)
    smooth = mesh.smoothed(mesh.vertices, rounds)
    return mesh.with_vertices(smooth + mesh.smoothed(mesh.vertices - smooth, rounds))


@dataclass(frozen=True)
class Cartilage:
    """One plate's values at each vertex of its bone."""

    positions: Array
    """Where the vertices lie in this visit, `(n, 3)` in mm. The other arrays are `(n,)`."""
    covered: Array
    thickness: Array
    """From the bone to the cartilage's surface, in mm."""
    thickness_from_surface: Array
    """From that surface back to the bone, in mm. The two differ where a plate tapers."""
    surface_areas: Array
    """The area of the cartilage's surface over the vertex, in mm2."""
    volumes: Array
    """The volume of the plate's voxels nearest to the vertex, in mm3."""
    off_bone: float
    """The share of the plate's volume that does not lie on the bone."""

    @classmethod
    def on(cls, bone: Mesh, mask: Volume) -> "Cartilage":
        """Measure the cartilage of a boolean mask at each vertex of its bone's mesh.

        1. A ray along each normal finds whether there is cartilage, how deep, and where its middle
           is (`measure_layer`). Smoothing these over the mesh gives sub-voxel values.
        2. Half the depth to either side of the middle lie the plate's inner and outer face.
        3. Thickness is the shortest distance from each face to the other.

        The rim belongs to neither face, so a plate keeps its full thickness up to a sharp edge.
        """
        count = len(bone.vertices)
        thickness, thickness_from_surface, surface_areas = np.zeros((3, count))
        volumes: Array = np.zeros(count)
        if not mask.array.any():
            return cls(
                bone.vertices,
                np.zeros(count, bool),
                thickness,
                thickness_from_surface,
                surface_areas,
                volumes,
                0,
            )
        normals = normalise(bone.smoothed(bone.normals, bone.rounds_for(NORMAL_BLUR)))
        layer = measure_layer(mask := crop_to_mask(mask), bone.vertices, normals)
        covered = bone.smoothed(layer.peak, max(bone.rounds_for(RIM_BLUR), 1)) > COVERED
        # What the voxels' blur spills over the rim is given back to the covered side.
        # A ray that grazes a thick plate's rim meets only part of it, and counts as that part.
        share = np.where(bone.smoothed(layer.depth, 8) > THICK, layer.peak**2, covered)
        sums = np.column_stack([layer.depth, layer.depth * layer.middle, share])
        depth, moment, weight = bone.smoothed(sums, max(bone.rounds_for(THICKNESS_BLUR), 1)).T
        half, middle = depth / np.maximum(weight, 0.3) / 2, moment / np.maximum(depth, 1e-6)
        patch, vertices = bone.submesh(covered)
        points = mask.points_of(1)
        if len(vertices):
            inner, outer = (
                patch.with_vertices(
                    (bone.vertices + (middle + side * half)[:, None] * normals)[vertices]
                )
                for side in (-1, 1)
            )
            thickness[vertices], thickness_from_surface[vertices] = (
                outer.distances(inner.vertices),
                inner.distances(outer.vertices),
            )
            surface_areas[vertices] = (
                outer.areas / np.maximum(patch.areas, 1e-9) * bone.areas[vertices]
            )
            nearest = inner.tree.query(points, eps=0.2)[1]
            volumes = np.bincount(vertices[nearest], minlength=count) * mask.grid.voxel_volume
        on_bone = np.sum(half * (surface_areas + bone.areas) * (thickness > 0))
        off_bone = max(1 - on_bone / (len(points) * mask.grid.voxel_volume), 0)
        return cls(
            bone.vertices,
            thickness > 0,
            thickness,
            thickness_from_surface,
            surface_areas,
            volumes,
            float(off_bone),
        )
