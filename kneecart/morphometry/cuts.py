"""Where the field of view cuts a knee's labels, and which regions that leaves without values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.volume import Array, Grid, Volume, bounding_box, mask_of
from kneecart.labels.structures import BONES, FC, FEMUR, LTC, MTC, TIBIA
from kneecart.morphometry.measures import region_masks
from kneecart.morphometry.plates import PlateMap

MARGIN = 6.0  # mm
INWARDS = 3.0  # mm from a face, where the bones' cross-section is compared with that in it
FLAT = 0.55  # of that cross-section; a rounded end of a bone has up to 0.4
SMALLEST_SECTION = 100.0  # mm2
NEAR = 1.0  # mm beyond half a voxel; the smoothed surfaces stop short of a cut
SMALLEST_CUT = 3.0  # mm2 of a region's tAB and cartilage near a cut


@dataclass(frozen=True)
class Cut:
    """The outermost slice that holds labels, on a side where the anatomy goes on beyond it."""

    grid: Grid
    axis: int
    index: int
    outwards: int
    """1 or -1, along the array's axis."""

    def reaches(self, points: Array) -> Array:
        """Which points `(n, 3)` in mm lie at the cut or beyond it."""
        inside = (self.index - self.grid.indices(points)[:, self.axis]) * self.outwards
        return (inside - 0.5) * self.grid.spacing[self.axis] < NEAR

    def holds(self, points: Array) -> Array:
        """Which voxel centres `(n, 3)` in mm lie in that very slice."""
        return np.abs(self.grid.indices(points)[:, self.axis] - self.index) < 0.5


def find_cuts(labels: Volume) -> list[Cut]:
    """The sides on which the labels end at the edge of their grid, or look cut.

    The edge alone does not tell: a scan may have been padded after it was cut, and Slicer may crop
    a segmentation to its voxels.
    """
    if not labels.array.any():
        return []
    grid, box = labels.grid, bounding_box(labels.array > 0)
    cropped_to_voxels = labels.array[box].shape == grid.shape
    cuts = []
    for axis, extent in enumerate(box):
        slices = np.moveaxis(labels.array[box], axis, 0)
        for outwards, index in ((-1, extent.start), (1, extent.stop - 1)):
            at_edge = not cropped_to_voxels and not 0 <= index + outwards < grid.shape[axis]
            if at_edge or _looks_cut(slices[::-outwards], grid, axis):
                cuts.append(Cut(grid, axis, index, outwards))
    return cuts


def _looks_cut(slices: Array, grid: Grid, axis: int) -> bool:
    """Whole bones end rounded, and beyond the tibial plates. `slices` run inwards."""
    step = grid.spacing[axis]
    depth = min(max(round(INWARDS / step), 1), len(slices) - 1)
    outer, inner = (mask_of(slices[k], *BONES).sum() * grid.voxel_volume / step for k in (0, depth))
    parts = (FEMUR,), (TIBIA,), (MTC, LTC)
    through_plateau = all(mask_of(slices[0], *part).any() for part in parts)
    return bool(through_plateau or outer > max(FLAT * inner, SMALLEST_SECTION))


def with_standard_margin(labels: Volume) -> Volume:
    """The labels with `MARGIN` of background on every side, but none where they are cut.

    Surfaces and fits sample the grid from its corner. On this grid they do not depend on how much
    background the labels came with.
    """
    if not labels.array.any():
        return labels
    tight = labels.crop(bounding_box(labels.array > 0))
    if tight.grid.shape == labels.grid.shape:
        return labels  # a margin would claim that every side is whole
    widths = np.ceil(MARGIN / labels.grid.spacing - 1e-3).astype(int)[:, None].repeat(2, 1)
    for cut in find_cuts(labels):
        widths[cut.axis, int(cut.outwards > 0)] = 0
    affine = tight.affine.copy()
    affine[:3, 3] = tight.grid.points(-widths[:, 0])
    return Volume(np.pad(tight.array, widths), affine)


def cut_regions(
    labels: Volume, plate: int, measured: PlateMap, cuts: Sequence[Cut]
) -> tuple[str, ...]:
    """The regions of a plate whose tAB or cartilage reaches a cut, the whole plate first.

    The femur's regions are laid out by landmarks, so those away from the cut stay. Those of the
    other plates are shares of the whole plate, and all move if a part of it is missing.
    """
    mesh, extent = measured.subchondral.mesh, measured.subchondral.extent
    if not cuts or not extent.any():
        return ()

    def reached(points: Array) -> Array:
        return np.any([cut.reaches(points) for cut in cuts], axis=0)

    labels = labels.crop(bounding_box(mask)) if (mask := labels.array == plate).any() else labels
    if not reached(np.vstack([labels.grid.corners, mesh.vertices[extent > 0]])).any():
        return ()
    areas = mesh.areas * extent * reached(mesh.vertices)
    # The bone's mesh may end well before the cut, so cartilage there counts for the nearest tAB.
    voxels, under = labels.points_of(plate), np.flatnonzero(extent)
    nearest = under[KDTree(mesh.vertices[under]).query(voxels[reached(voxels)])[1]]
    areas += np.bincount(nearest, minlength=len(areas)) * labels.grid.voxel_volume / NEAR
    masks = region_masks(plate, measured)
    names = tuple(name for name, mask in masks.items() if areas @ mask > SMALLEST_CUT)
    return tuple(masks) if names and plate != FC else names
