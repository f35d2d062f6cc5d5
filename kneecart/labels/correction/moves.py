"""Relabel the voxels that a face of a layer passes when it moves."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array, Volume, mask_of
from kneecart.labels.correction.layers import Layer
from kneecart.labels.structures import MENISCI
from kneecart.shape.mesh import Mesh
from kneecart.shape.patch import between_columns

RADIUS = 12.0  # mm from a point, beyond which no voxel changes
STRAY = 1.5  # mm beyond a face in which loose voxels go with it


@dataclass(frozen=True)
class Move:
    """The bone's surface, or the cartilage's if `outer`, before and after a correction."""

    layer: Layer
    outer: bool
    old: Array
    new: Array
    share: Array
    """For each column, 1 if it moves and 0 if not. Voxels change where it is over a half."""

    def relabel(self, labels: Volume, plate: int) -> None:
        """Change the voxels between the old and the new surface in place; `plate` labels gains."""
        patch = self.layer.patch
        labels = labels.crop(labels.grid.box_around(patch.origin[None], RADIUS))
        voxels = np.argwhere(np.ones(labels.array.shape, bool))
        places, heights = patch.coordinates(labels.grid.points(voxels))
        near = (places**2).sum(1) + heights**2 < RADIUS**2
        near[near] = between_columns(self.share, places[near]) >= 0.5
        index = tuple(voxels[near].T)
        moved = self._with_cartilage_moved if self.outer else self._with_bone_moved
        labels.array[index] = moved(labels.array[index], places[near], heights[near], plate)

    def carry(self, mesh: Mesh, *, with_cartilage: bool) -> Mesh:
        """Take the mesh of this bone along, or the one that encloses its cartilage too."""
        share = self.share
        if self.outer != with_cartilage:  # a bare bone's surface is in both meshes
            share = share * ~self.layer.covered * with_cartilage
        places, heights = self.layer.patch.coordinates(mesh.vertices)
        moved = between_columns(share, places) >= 0.5
        moved &= np.abs(heights - between_columns(self.old, places)) < STRAY
        rise = moved * (between_columns(self.new, places) - heights)
        return mesh.with_vertices(mesh.vertices + rise[:, None] * self.layer.patch.axes[2])

    def _with_cartilage_moved(
        self, values: Array, places: Array, heights: Array, plate: int
    ) -> Array:
        layer = self.layer
        old, new, inner = (between_columns(f, places) for f in (self.old, self.new, layer.inner))
        if (self.new > self.old).any():
            # A meniscus gives way only to a point that was placed inside it.
            free = mask_of(values, 0, *(MENISCI if layer.is_passed(layer.ceiling) else ()))
            lowest = inner - layer.half_voxel * layer.has_bone  # leaves no gap on the bone
            return np.where(free & (heights > lowest) & (heights < new), plate, values)
        bare = between_columns(self.new <= layer.inner, places) >= 0.5
        passed = (heights > np.where(bare, inner - STRAY, new)) & (heights < old + STRAY)
        return np.where(passed & mask_of(values, *layer.plates), 0, values)

    def _with_bone_moved(self, values: Array, places: Array, heights: Array, plate: int) -> Array:
        layer = self.layer
        faces = self.old, self.new, (layer.inner + layer.outer) / 2
        old, new, middle = (between_columns(face, places) for face in faces)
        if (self.new > self.old).any():
            passed = mask_of(values, 0, *layer.plates) & (heights > old - STRAY) & (heights < new)
            return np.where(passed, layer.bone if layer.has_bone else 0, values)
        # The cartilage follows its bone down, and closes any gap between them.
        covered = between_columns(layer.covered, places) >= 0.5
        passed = (values == layer.bone) & (heights < old + STRAY)
        passed |= (values == 0) & covered & (heights < middle)
        return np.where(passed & (heights > new), plate * covered, values)
