"""The bones of a label map of an upright right knee, as surfaces."""

from dataclasses import dataclass

import numpy as np

from kneecart.anatomy.mean_knee import fit_bone_pose, mean_knee, surface_points
from kneecart.anatomy.template import template
from kneecart.image.masks import largest_component
from kneecart.image.volume import Array, Grid, Volume, bounding_box, mask_of
from kneecart.labels.structures import FEMUR, PLATES_OF, TIBIA
from kneecart.shape.mesh import Mesh, dot, normalise
from kneecart.shape.pose import transform_points
from kneecart.shape.profiles import inside_grid, measure_layer
from kneecart.shape.surfaces import extract_surface

BLUR = 0.45  # mm
RAGGED_END = 5.0  # mm; the last slices of a shaft are often drawn incompletely
SPACINGS = (8.0, 6.0, 4.5, 4.5, 3.5)


@dataclass(frozen=True)
class BoneSurface:
    """As much of a bone's surface as a label map shows."""

    mesh: Mesh
    grid: Grid
    shaft: Array
    """The plane at which it is cut: `shaft @ (x, y, z, 1)` is negative before it."""

    @classmethod
    def of(cls, labels: Volume, bone: int, spacing: float) -> "BoneSurface":
        """Extract a bone's outer surface, with triangles of about `spacing` mm.

        Only its largest component counts. The mesh stays open at the edge of the scan, and a shaft
        is cut `RAGGED_END` mm short.
        """
        mask = labels.array == bone
        crop = labels.with_array(mask).crop(bounding_box(mask, 3 / labels.grid.spacing + 2))
        mesh = extract_surface(
            crop.with_array(largest_component(crop.array)), spacing, BLUR, closed=False
        )
        patches = mesh.patches(np.ones(len(mesh.vertices), bool))
        outermost = patches == np.bincount(patches).argmax()  # the others line cysts
        up = {FEMUR: 1, TIBIA: -1}.get(bone, 0)
        shaft = np.array([0, 0, up, RAGGED_END - (up * mesh.vertices[:, 2]).max() if up else -1])
        return cls(
            mesh.submesh(outermost & (mesh.vertices @ shaft[:3] < -shaft[3]))[0], labels.grid, shaft
        )

    def seen(self, points: Array) -> Array:
        """Say of points `(n, 3)` whether they lie inside the scan and before the shaft's cut."""
        return inside_grid(self.grid, points, 0.5) & (points @ self.shaft[:3] < -self.shaft[3])


def fit_bone_poses(labels: Volume, bones: list[int]) -> dict[int, Array]:
    """Fit the 4 x 4 similarity transform from the mean knee onto each of these bones.

    The femur is fitted first, and the others start from its pose.
    """
    coarse, start, poses = labels.downsample(1.5), np.eye(4), {}
    for bone in sorted(bones):
        points = transform_points(start, surface_points(coarse, bone))
        pose = fit_bone_pose(points, bone, mean_knee()).matrix @ start
        start = pose if bone == FEMUR else start
        poses[bone] = np.linalg.inv(pose)
    return poses


@dataclass(frozen=True)
class LabelledBone:
    """The template mesh on one person's bone. A vertex is the same place in every person."""

    mesh: Mesh
    seen: Array
    """Whether the label map shows each vertex; the template's shaft is longer than a scan's."""
    thickness: Array
    """The cartilage's thickness in mm along each vertex's normal; 0 where there is none."""


def labelled_bones(labels: Volume, bones: list[int]) -> dict[int, LabelledBone]:
    """Carry the template onto each of these bones, and read the cartilage's thickness on it.

    `correspond` brings the template close. Each vertex is then moved, by at most 1 mm, onto the
    labelled surface. Shape and thickness models are learned from the results.
    """
    from kneecart.shape.correspondence import correspond  # noqa: PLC0415 - slow to import

    result = {}
    for bone, pose in fit_bone_poses(labels, bones).items():
        surface = BoneSurface.of(labels, bone, 1.0)
        target = surface.mesh
        mesh = correspond(
            template(bone), target, start=pose, seen=surface.seen, spacings=SPACINGS
        ).mesh
        seen, nearest = surface.seen(mesh.vertices), target.tree.query(mesh.vertices)[1]
        height = dot(target.vertices[nearest] - mesh.vertices, target.normals[nearest])
        moves = (np.clip(height, -1, 1) * seen)[:, None] * target.normals[nearest]
        mesh = mesh.with_vertices(mesh.vertices + moves)
        cartilage = labels.with_array(mask_of(labels.array, *PLATES_OF[bone]))
        thickness = np.zeros(len(seen))
        if cartilage.array.any():
            layer = measure_layer(cartilage, mesh.vertices, smoothed_normals(mesh))
            thickness = layer.depth * (layer.peak > 0.5) * seen
        result[bone] = LabelledBone(mesh, seen, thickness)
    return result


def smoothed_normals(mesh: Mesh) -> Array:
    """The unit directions `(n, 3)` in which thickness is counted: the normals, less their noise."""
    return normalise(mesh.smoothed(mesh.normals, 2))
