"""A knee's bones and cartilage as signed distance fields, which can be drawn on any grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, special

from kneecart.masks import distance_to, largest_piece
from kneecart.resample import resample, sample
from kneecart.structures import BONES, FEMUR, PATELLA, PLATES_OF, TIBIA
from kneecart.volume import Array, Grid, Volume, bounding_box, mask_of

FIELD_SPACING = 0.6
FIELD_MARGIN = 15.0
SMOOTHING = 0.45  # mm; removes the steps that slice-wise drawing leaves
UNITS_PER_MM = 100
SHAFT_EXTENSION = 30.0


@dataclass(frozen=True)
class Field:
    """A distance field, kept as 16-bit integers so that a cohort of them fits in memory."""

    stored: Volume

    @classmethod
    def of(cls, millimetres: Volume) -> "Field":
        """Store distances given in mm."""
        units = np.clip(millimetres.array, -300, 300) * UNITS_PER_MM
        return cls(millimetres.with_array(units.round().astype(np.int16)))

    @cached_property
    def _image(self) -> sitk.Image:
        return self.stored.to_sitk()

    def on(self, grid: Grid) -> Array:
        """Distances in mm. Past the field's edge they repeat it, which carries the shafts on."""
        return sample(self._image, grid, extend=True) / np.float32(UNITS_PER_MM)


@dataclass(frozen=True)
class BoneShape:
    """Distances to a bone, to the bone with its cartilage, and to that cartilage alone."""

    bone: Field
    covered: Field
    cartilage: Field


@dataclass(frozen=True)
class Landmarks:
    """Where soft tissue is hung on the bones, in mm from the joint's centre."""

    size: float
    """Width of the femur relative to 80 mm."""
    condyle_back: float
    femur_shaft: Array
    tibia_shaft: Array
    tuberosity: Array
    patella_top: Array
    patella_tip: Array


@dataclass(frozen=True, eq=False)
class Anatomy:
    """An upright right knee with the centre of its joint at the origin."""

    shapes: dict[int, BoneShape]

    @classmethod
    def from_labels(cls, labels: Volume) -> "Anatomy":
        """From the label map of an upright right knee that has all three bones."""
        affine = np.eye(4)
        affine[:3, :3] = np.diag(labels.grid.spacing[::-1])
        labels = _with_longer_shafts(Volume(labels.array, affine))
        affine = labels.affine.copy()
        affine[:3, 3] -= _joint_centre(labels.thinned(1.5))
        return cls({bone: _bone_shape(Volume(labels.array, affine), bone) for bone in BONES})

    def points_in(self, bone: int) -> Array:
        """Points 1.8 mm apart that fill one bone."""
        field = self.shapes[bone].bone.stored.thinned(1.8)
        return field.grid.points(np.argwhere(field.array < 0))

    def surface_of(self, bone: int) -> Array:
        """Points about 1.8 mm apart on one bone's surface."""
        field = self.shapes[bone].bone.stored.thinned(1.8)
        return field.grid.points(np.argwhere(np.abs(field.array) < 0.6 * UNITS_PER_MM))

    @cached_property
    def landmarks(self) -> Landmarks:
        """Read from the bones alone, so that worn cartilage does not move them."""
        femur, tibia, patella = (self.points_in(bone) for bone in (FEMUR, TIBIA, PATELLA))
        size = float(np.ptp(femur[femur[:, 2] < 45, 0])) / 80
        below = _level(tibia, -32 * size)
        return Landmarks(
            size=size,
            condyle_back=float(femur[femur[:, 2] < 45, 1].max()),
            femur_shaft=_level(femur, 70 * size).mean(0),
            tibia_shaft=_level(tibia, -55 * size).mean(0),
            tuberosity=below[below[:, 1] < below[:, 1].min() + 3].mean(0),
            patella_top=patella[patella[:, 2] > patella[:, 2].max() - 5].mean(0),
            patella_tip=patella[patella[:, 2] < patella[:, 2].min() + 5].mean(0),
        )


def _level(points: Array, height: float) -> Array:
    away = np.abs(points[:, 2] - height)
    return points[away < away.min() + 3]


def _joint_centre(labels: Volume) -> Array:
    tibia = labels.points_of(TIBIA)
    plateau = tibia[tibia[:, 2] > tibia[:, 2].max() - 20]
    return np.array([*plateau[:, :2].mean(0), np.percentile(plateau[:, 2], 95)])


def _with_longer_shafts(labels: Volume) -> Volume:
    """Continue both shafts, tapering, for scans with a longer field of view than the labels'."""
    step = labels.grid.spacing[0]
    extra = round(SHAFT_EXTENSION / step)
    array = np.pad(labels.array, ((extra, extra), (0, 0), (0, 0)))
    for bone, view, taper in ((FEMUR, array[::-1], 0.003), (TIBIA, array, 0.009)):
        # The last few slices are often drawn incompletely.
        last = np.flatnonzero((view == bone).any((1, 2)))[0] + round(4 / step)
        section = (view[last] == bone).astype(np.float32)
        centre = np.array(ndimage.center_of_mass(section))
        for index in range(last):
            zoom = 1 + taper * (last - index) * step
            shrunk = ndimage.affine_transform(section, [zoom, zoom], centre * (1 - zoom), order=1)
            view[index] = np.where(shrunk > 0.5, bone, 0)
    return Volume(array, labels.affine)


def _bone_shape(labels: Volume, bone: int) -> BoneShape:
    covered = mask_of(labels.array, bone, *PLATES_OF[bone])
    labels = labels.part(bounding_box(covered, 3 / labels.grid.spacing))
    solid = largest_piece(labels.array == bone)
    cartilage = mask_of(labels.array, *PLATES_OF[bone])
    corners = labels.grid.corners
    low, high = corners.min(0) - FIELD_MARGIN, corners.max(0) + FIELD_MARGIN
    if bone == FEMUR:
        high[2] -= FIELD_MARGIN + 2
    if bone == TIBIA:
        low[2] += FIELD_MARGIN + 2
    grid = Grid.covering(np.array([low, high]), FIELD_SPACING)
    near = resample(labels.with_array(cartilage), Grid.covering(grid.corners, 1.2), nearest=True)
    return BoneShape(
        bone=_signed_distance(labels.with_array(solid), grid),
        covered=_signed_distance(labels.with_array(solid | cartilage), grid),
        cartilage=Field.of(near.with_array(distance_to(near))),
    )


def _signed_distance(mask: Volume, grid: Grid) -> Field:
    """Sub-voxel near the surface, where a blurred edge's value gives its distance."""
    blurred = ndimage.gaussian_filter(mask.array.astype(np.float32), SMOOTHING / mask.grid.spacing)
    share = resample(mask.with_array(blurred), grid)
    distance = distance_to(share.with_array(share.array > 0.5)) - 0.3 * FIELD_SPACING
    edge = (share.array > 0.02) & (share.array < 0.98)
    width = np.hypot(SMOOTHING, 0.25)  # the voxels and the interpolation add to the blur
    distance[edge] = -width * special.ndtri(share.array[edge])
    inside, outside = share.array >= 0.98, share.array <= 0.02
    distance[inside] = np.minimum(distance[inside] - 0.15, -2.05 * width)
    distance[outside] = np.maximum(distance[outside], 2.05 * width)
    return Field.of(share.with_array(distance))
