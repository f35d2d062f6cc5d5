"""One bone and its cartilage around a point, as heights over a plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from kneecart.image.resample import values_at
from kneecart.image.volume import Array, Grid, Volume, mask_of
from kneecart.labels.correction.points import PLATES_ON
from kneecart.labels.schemes import TC
from kneecart.labels.structures import FC, FEMUR, LM, LTC, MM, MTC, PATELLA, TIBIA
from kneecart.shape.mesh import normalise
from kneecart.shape.patch import CENTRE, RADII, SPACING, Patch, fill_heights, find_face
from kneecart.shape.profiles import WIDEST_GAP

REACH = 9.0  # mm from a bone, or from a plate without one, in which a point can be placed
STEEPEST = 2.0  # slope of a bone against the plane, beyond which the columns only graze it
NORMAL_BLUR = 3.5  # mm
SAME_PLATE = 12.0  # mm in which tibial cartilage belongs to one plate
JOINT_SIDE = {TIBIA: np.array([0, 0, 1.0]), PATELLA: np.array([0, 1.0, 0])}
"""The direction from these bones into the joint, in LPS."""
PLATE_BY = {MTC: MTC, LTC: LTC, TC: TC, MM: MTC, LM: LTC}
"""Which tibial plate lies at each of these structures."""


@dataclass(frozen=True)
class Layer:
    """The faces of a plate in each column of a `Patch`. The point lies at height 0.

    Where the bone is bare, `inner` and `outer` are the same.
    """

    bone: int
    patch: Patch
    labels: Volume
    """The crop that it was read from."""
    has_bone: bool
    """Whether the labels hold the bone here. If not, the plate's inner face stands for it."""
    floor: Array
    """The bone's surface."""
    inner: Array
    outer: Array
    usable: Array
    """Where the bone's surface is known, or with no bone can be continued."""

    @classmethod
    def find(cls, whole: Volume, labels: Volume, bone: int, point: Array) -> "Layer | None":
        """Read it from `labels`, a crop of `whole`. Gives `None` if it is out of reach."""
        solid = labels.with_array(labels.array == bone)
        plate = labels.with_array(mask_of(labels.array, *PLATES_ON[bone]))
        has_bone = bool(solid.array.any())
        rind = solid.array & ~ndimage.binary_erosion(solid.array, border_value=1)
        places = labels.grid.points(np.argwhere(rind if has_bone else plate.array))
        away = np.linalg.norm(places - point, axis=1)
        if not len(away) or away.min() > REACH:
            return None
        foot = places[away.argmin()]
        normal = _bone_normal(solid, foot) if has_bone else _plate_normal(whole, bone, places, foot)
        patch = Patch.at(point, normal)
        cartilage, start = patch.sample(_numeric(plate)), float((foot - point) @ normal)
        if has_bone:
            seen = find_face(patch.sample(_numeric(solid)), start, upper=True)
        else:
            seen = find_face(cartilage, start, upper=False)
        seen = _without_steep_parts(seen)
        if np.isnan(seen).all():
            return None
        floor = np.where(np.isnan(seen), fill_heights(seen), seen)
        inner = find_face(cartilage, floor, upper=False)
        covered = np.abs(inner - floor) < WIDEST_GAP + 1
        outer = find_face(cartilage, np.nan_to_num(inner), upper=True, above=True)
        covered &= np.isfinite(outer)
        # Some tools leave a gap between bone and cartilage, which new cartilage then keeps too.
        bare = floor + (np.median((inner - floor)[covered]) if covered.any() else 0)
        inner, outer = np.where(covered, inner, bare), np.where(covered, outer, bare)
        usable = np.isfinite(seen) | (not has_bone)
        return cls(bone, patch, labels, has_bone, floor, inner, outer, usable)

    @property
    def plates(self) -> tuple[int, ...]:
        """The labels of this bone's cartilage."""
        return PLATES_ON[self.bone]

    @property
    def covered(self) -> Array:
        """Where there is cartilage."""
        return self.outer > self.inner

    @cached_property
    def smooth_floor(self) -> Array:
        """The bone's surface without the voxels' steps."""
        return fill_heights(self.floor)

    @cached_property
    def ceiling(self) -> Array:
        """Where the next other structure begins, such as the opposite plate or a meniscus."""
        others = ~mask_of(self.labels.array, 0, self.bone, *self.plates)
        sampled = self.patch.sample(_numeric(self.labels.with_array(others)))
        return np.nan_to_num(find_face(sampled, self.floor - 0.5, upper=False, above=True), nan=99)

    @property
    def half_voxel(self) -> float:
        """Half a voxel along the columns, in mm: how exactly the faces are known."""
        return float(np.linalg.norm(self.patch.axes[2] @ self.labels.affine[:3, :3])) / 2

    def is_passed(self, ceiling: Array) -> bool:
        """Whether the point lies clearly beyond some heights."""
        return bool(ceiling[CENTRE] < -2 * self.half_voxel)

    @property
    def rise(self) -> float:
        """By how many mm the cartilage's surface would have to move outwards to the point."""
        return -float(self.outer[CENTRE])

    @property
    def holds_point(self) -> bool:
        """Whether the point lies under the cartilage's surface, and not just on it."""
        return bool(self.covered[CENTRE] and self.rise < -self.half_voxel)

    def plate_here(self, whole: Volume) -> int | None:
        """The label that new cartilage gets, or `None` if nothing tells medial from lateral."""
        if self.bone != TIBIA:
            return self.plates[0]
        for witnesses, reach in ((self.plates, SAME_PLATE), ((MM, LM), 2 * SAME_PLATE)):
            label, away = _nearest(self.labels, witnesses, self.patch.origin)
            if away < reach:
                return PLATE_BY[label]
        # This compartment is bare. If the other is not, that tells which is which.
        sparse = whole.downsample(1.0)
        present = [plate for plate in self.plates if (sparse.array == plate).any()]
        if present in ([MTC], [LTC]):
            return MTC + LTC - present[0]
        return _nearest(sparse, self.plates, self.patch.origin)[0] or None


def _nearest(labels: Volume, values: tuple[int, ...], point: Array) -> tuple[int, float]:
    """Which of some values lies nearest to a point, and how far off; or 0 and infinity."""
    voxels = np.argwhere(mask_of(labels.array, *values))
    away = np.linalg.norm(labels.grid.points(voxels) - point, axis=1)
    return (
        (int(labels.array[tuple(voxels[away.argmin()])]), away.min()) if len(away) else (0, np.inf)
    )


def _numeric(mask: Volume) -> Volume:
    return mask.with_array(mask.array.view(np.uint8))


def _bone_normal(bone: Volume, foot: Array) -> Array:
    """The direction away from the bone's mass within a few mm of a place on its surface."""
    offsets = Grid.around([0, 0, 0], [17] * 3, 1).points(np.argwhere(np.ones([17] * 3)))
    weights = np.exp(-0.5 * (offsets**2).sum(1) / NORMAL_BLUR**2)
    direction = -(weights * values_at(_numeric(bone), foot + offsets)) @ offsets
    return normalise(direction) if direction.any() else JOINT_SIDE[TIBIA]


def _plate_normal(whole: Volume, bone: int, voxels: Array, foot: Array) -> Array:
    """The direction in which a plate's `voxels` `(n, 3)` extend least, away from its bone."""
    near = voxels[np.linalg.norm(voxels - foot, axis=1) < REACH]
    normal = np.linalg.eigh(np.cov(near.T, bias=True))[1][:, 0]
    if bone == FEMUR:  # its plate is wrapped around an axis from left to right
        middle = np.vstack([whole.downsample(1.5).points_of(FC), foot]).mean(0)
        outwards = (foot - middle) * [0, 1, 1]
    else:
        outwards = JOINT_SIDE[bone]
    return normal if normal @ outwards >= 0 else -normal


def _without_steep_parts(heights: Array) -> Array:
    """Keep the connected, gently sloping part of a surface that is nearest to the centre."""
    known = np.isfinite(heights)
    if not known.any():
        return heights
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    slopes = np.gradient(ndimage.gaussian_filter(heights[tuple(nearest)], 1.5), SPACING)
    # Near the point, a steep wall is more likely the error that is to be mended.
    pieces, count = ndimage.label(known & ((np.hypot(*slopes) < STEEPEST) | (RADII < 5)))
    central = pieces.flat[np.where(pieces > 0, RADII, np.inf).argmin()]
    return np.where((pieces == central) & (count > 0), heights, np.nan)
