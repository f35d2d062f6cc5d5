"""A labelled bone's surface near the joint, and what the shape model expects on it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from kneecart.anatomy.common_mesh import fit_common_mesh
from kneecart.anatomy.labelled_bones import BoneSurface
from kneecart.anatomy.population import BoneModel, builtin_bones, fit_to_surface
from kneecart.anatomy.template import joint_end
from kneecart.image.masks import cavities
from kneecart.image.volume import Array, Volume, bounding_box, mask_of
from kneecart.labels.structures import LTC, MTC, PLATES_OF
from kneecart.morphometry.thickness import smooth_voxel_steps
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import Mesh, dot

SPACING = 0.7  # mm
REACH = 11.0  # mm around the cartilage, and around where it is usual
WRONG_SHAPE = 1.0  # mm, median distance from the fitted model; real bones have under 0.6
MISSING_BONE = 3.5  # mm from the fitted model, beyond which the labels lack the bone there
MOST_UNSEEN = 0.04  # of a plate's usual place


@dataclass(frozen=True)
class Bone:
    """One bone of an upright right knee: its surface, and the shape model fitted to that."""

    label: int
    surface: BoneSurface
    mesh: Mesh
    """The part of the surface that is measured on."""
    fit: ShapeFit
    misfit: float
    """The median distance in mm from the fitted model to the surface, at the joint's end."""
    alignments: dict[Mesh, tuple[Array, float]] = field(default_factory=dict, init=False)
    """What `register_outlines` has found so far, by the other visit's surface."""

    @classmethod
    def of(cls, labels: Volume, label: int, pose: Array) -> "Bone":
        """Extract a bone's surface, and fit the population's model to it.

        The fit starts at `pose`, the 4 x 4 transform from the mean knee onto this bone. The mesh to
        measure on is the surface within `REACH` of the cartilage, or of where cartilage is usual.
        """
        surface = BoneSurface.of(_fill_enclosed_gaps(labels, label), label, SPACING)
        model = builtin_bones()[label]
        fit = fit_to_surface(ShapeFit.at(model.for_fitting, pose), surface)
        end = fit.mesh.vertices[joint_end(model.shape.mean, label)]
        distances = surface.mesh.distances(end[surface.seen(end)][::3])
        cartilage_points = [
            fit.mesh.vertices[model.cover > 0.5],
            labels.downsample(1).points_of(*PLATES_OF[label]),
        ]
        tree = KDTree(np.vstack(cartilage_points), 24, compact_nodes=False, balanced_tree=False)
        to_cartilage = tree.query(surface.mesh.vertices, distance_upper_bound=REACH, eps=0.1)[0]
        mesh = smooth_voxel_steps(surface.mesh.submesh(to_cartilage < REACH)[0])
        return cls(
            label, surface, mesh, fit, float(np.median(distances)) if len(distances) else np.inf
        )

    @property
    def model(self) -> BoneModel:
        """The population's model of this bone."""
        return builtin_bones()[self.label]

    @property
    def has_its_shape(self) -> bool:
        """Whether the shape model fits, and so can say where cartilage belongs."""
        return self.misfit < WRONG_SHAPE

    def fit_common_mesh(self) -> Mesh:
        """Lay the common mesh onto this bone."""
        return fit_common_mesh(self.label, self.surface, self.fit.matrix)

    def cover_of(self, plate: int) -> Array:
        """The share of people who have this plate, at each of the model's vertices.

        The model has one cover for both tibial plates. It is divided at the bare strip between
        them.
        """
        cover, across = self.model.cover, self.model.shape.mean.vertices[:, 0]
        if plate not in (MTC, LTC):
            return cover
        middle = np.abs(across) < 8
        gap = np.average(
            across[middle],
            weights=(cover[middle] < 0.1) * (self.model.shape.mean.normals[middle, 2] > 0.7),
        )
        return cover * ((across > gap) == (plate == MTC))

    def cuts_off(self, plate: int) -> bool:
        """Whether part of the plate's usual place is outside the labels, or far from its bone."""
        usual = self.fit.mesh.vertices[self.cover_of(plate) > 0.5]
        indices = self.surface.grid.indices(usual)
        outside = ((indices < -1) | (indices > self.surface.grid.shape)).any(1)
        # A scan may have been padded after it was cut, or a bone outlined only in part.
        outside |= self.surface.mesh.distances(usual) > MISSING_BONE
        return bool(outside.mean() > MOST_UNSEEN)

    def compare_with_model(self, plate: int) -> tuple[Array, Array, Array]:
        """Read off the fitted model what `subchondral_shares` needs at each vertex of `mesh`.

        Returns three arrays `(n,)`: the share of people who have the plate there, the height in mm
        over the fitted model, and the cosine of the angle between the two surfaces.
        """
        fitted, nearest = self.fit.mesh, self._nearest_of_model
        height = dot(self.mesh.vertices - fitted.vertices[nearest], fitted.normals[nearest])
        cover, height = self.mesh.smoothed(
            np.column_stack([self.cover_of(plate)[nearest], height]), 6
        ).T
        return cover, height, dot(self.mesh.normals, fitted.normals[nearest])

    @cached_property
    def _nearest_of_model(self) -> Array:
        return self.fit.mesh.tree.query(self.mesh.vertices)[1]


def _fill_enclosed_gaps(labels: Volume, bone: int) -> Volume:
    """Label as bone what bone and cartilage enclose, such as a cyst that was left unlabelled."""
    cartilage = mask_of(labels.array, *PLATES_OF[bone])
    if not cartilage.any():
        return labels
    box = bounding_box(cartilage, REACH / labels.grid.spacing)
    enclosed = cavities(cartilage[box] | (labels.array[box] == bone))
    if not enclosed.any():
        return labels
    result = labels.array.copy()
    result[box][enclosed] = bone
    return labels.with_array(result)
