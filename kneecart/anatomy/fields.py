"""A knee's bones and cartilage as signed distance fields, which can be drawn on any grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, special

from kneecart.filters.separable import smooth
from kneecart.image.masks import distance_to, largest_component
from kneecart.image.resample import resample, sample
from kneecart.image.volume import Array, Grid, Volume, bounding_box, mask_of, voxels_in
from kneecart.labels.structures import BONES, FEMUR, MENISCI, PATELLA, PLATES_OF, TIBIA

FIELD_SPACING = 0.6
FIELD_MARGIN = 15.0
MENISCUS_MARGIN = 5.0
SMOOTHING = 0.75  # of the field's spacing; removes the steps that slice-wise drawing leaves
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

    def on(self, grid: Grid) -> Array:
        """Distances in mm. Past the field's edge they repeat it, which carries the shafts on."""
        box = self.stored.grid.box_around(grid.corners, margin=2)
        # A grid that lies wholly beyond an edge still needs that edge's values.
        starts = [min(cut.start, n - 2) for cut, n in zip(box, self.stored.grid.shape, strict=True)]
        box = tuple(slice(a, max(cut.stop, a + 2)) for a, cut in zip(starts, box, strict=True))
        return sample(self.stored.crop(box).to_sitk(), grid, extend=True) / np.float32(UNITS_PER_MM)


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
    menisci: tuple[Field, ...] = ()
    """Distances to both menisci. Each is a pair that fits this knee; a scan shows one of them."""

    @classmethod
    def from_labels(cls, labels: Volume, spacing: float = FIELD_SPACING) -> "Anatomy":
        """From the label map of an upright right knee that has all three bones.

        The fields get this `spacing` in mm, and the surfaces are smoothed in step with it.
        """
        affine = np.eye(4)
        affine[:3, :3] = np.diag(labels.grid.spacing[::-1])
        labels = _with_longer_shafts(Volume(labels.array, affine))
        affine = labels.affine.copy()
        affine[:3, 3] -= _joint_centre(labels.downsample(1.5))
        labels = Volume(labels.array, affine)
        shapes = {bone: _bone_shape(labels, bone, spacing) for bone in BONES}
        menisci = labels.with_array(mask_of(labels.array, *MENISCI))
        if not menisci.array.any():
            return cls(shapes)
        menisci = menisci.crop(bounding_box(menisci.array, 3 / menisci.grid.spacing))
        grid = Grid.covering(menisci.grid.corners, FIELD_SPACING, margin=MENISCUS_MARGIN)
        return cls(shapes, (_signed_distance(menisci, grid),))

    def points_in(self, bone: int) -> Array:
        """Points 1.8 mm apart that fill one bone."""
        field = self.shapes[bone].bone.stored.downsample(1.8)
        return field.grid.points(np.argwhere(field.array < 0))

    def surface_of(self, bone: int) -> Array:
        """Points about 1.8 mm apart on one bone's surface."""
        field = self.shapes[bone].bone.stored.downsample(1.8)
        return field.grid.points(voxels_in(np.abs(field.array) < 0.6 * UNITS_PER_MM))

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


def _bone_shape(labels: Volume, bone: int, spacing: float) -> BoneShape:
    covered = mask_of(labels.array, bone, *PLATES_OF[bone])
    labels = labels.crop(bounding_box(covered, 3 / labels.grid.spacing))
    solid = largest_component(labels.array == bone)
    cartilage = mask_of(labels.array, *PLATES_OF[bone])
    corners = labels.grid.corners
    low, high = corners.min(0) - FIELD_MARGIN, corners.max(0) + FIELD_MARGIN
    if bone == FEMUR:
        high[2] -= FIELD_MARGIN + 2
    if bone == TIBIA:
        low[2] += FIELD_MARGIN + 2
    grid = Grid.covering(np.array([low, high]), spacing)
    near = resample(
        labels.with_array(cartilage), Grid.covering(grid.corners, 2 * spacing), nearest=True
    )
    return BoneShape(
        bone=_signed_distance(labels.with_array(solid), grid),
        covered=_signed_distance(labels.with_array(solid | cartilage), grid),
        cartilage=Field.of(near.with_array(distance_to(near))),
    )


def _signed_distance(mask: Volume, grid: Grid) -> Field:
    """Sub-voxel near the surface, where a blurred edge's value gives its distance."""
    spacing = float(grid.spacing[0])
    sigma = SMOOTHING * spacing
    blurred = smooth(mask.array.astype(np.float32), sigma, mask.grid.spacing)
    share = resample(mask.with_array(blurred), grid)
    distance = distance_to(share.with_array(share.array > 0.5)) - 0.3 * spacing
    edge = (share.array > 0.02) & (share.array < 0.98)
    width = np.hypot(sigma, 0.25)  # the voxels and the interpolation add to the blur
    distance[edge] = -width * special.ndtri(share.array[edge])
    inside, outside = share.array >= 0.98, share.array <= 0.02
    distance[inside] = np.minimum(distance[inside] - 0.15, -2.05 * width)
    distance[outside] = np.maximum(distance[outside], 2.05 * width)
    return Field.of(share.with_array(distance))
