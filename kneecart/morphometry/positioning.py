"""Surface positioning errors (Yin et al. 2010, section IV-D).

An error is the shortest distance from a point of the reference's surface to the result's surface.
It is positive where the result lies outward, away from the bone; the paper counts inward as
positive. As there, the cartilage's surface is that of bone and cartilage together. So where the
result has no cartilage it is the bone's, and the error is the whole missing thickness.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from kneecart.anatomy.labelled_bones import BLUR, smoothed_normals
from kneecart.image.masks import cavities
from kneecart.image.volume import Array, Volume, bounding_box, mask_of
from kneecart.labels.schemes import TC
from kneecart.labels.structures import PLATES_OF, TIBIA
from kneecart.morphometry.bone import SPACING
from kneecart.morphometry.thickness import COVERED
from kneecart.shape.mesh import Mesh, dot
from kneecart.shape.profiles import WIDEST_GAP, measure_layer
from kneecart.shape.surfaces import extract_surface

CARTILAGE_ON = PLATES_OF | {TIBIA: (*PLATES_OF[TIBIA], TC)}
REACH = 8.0  # mm around the reference's cartilage, within which the result's surfaces are sought


@dataclass(frozen=True)
class PositioningErrors:
    """The errors in mm at `n` points of the bone under the reference's plate."""

    points: Array
    """`(n, 3)` in mm. The other arrays are `(n,)`."""
    areas: Array
    """Of the bone around each point, in mm2."""
    bone: Array
    """Of the bone's surface there; NaN if it is not known."""
    surface: Array
    """Of the cartilage's surface over it."""

    def only(self, kept: Array) -> "PositioningErrors":
        """Those at the points that a mask `(n,)` marks."""
        return PositioningErrors(*(values[kept] for values in vars(self).values()))


def positioning_errors(
    found: Volume, truth: Volume, bone: int, *, own_bones: bool = True
) -> dict[int, PositioningErrors]:
    """Compare two label maps on one grid, for each plate that the reference has on this bone.

    Without `own_bones`, one has borrowed the other's bone, and so the bone has no error.
    """
    cartilage = mask_of(truth.array, *CARTILAGE_ON[bone])
    if not cartilage.any():
        return {}
    box = bounding_box(cartilage, REACH / truth.grid.spacing)
    found, truth = found.crop(box), truth.crop(box)
    true_bone, true_surface = _bone_surface(truth, bone), _outer_surface(truth, bone)
    found_bone = _bone_surface(found, bone) if own_bones else None
    found_surface = _outer_surface(found, bone)
    if not (true_bone and true_surface and found_surface):
        return {}
    normals, errors = smoothed_normals(true_bone), {}
    for plate in CARTILAGE_ON[bone]:
        if not (mask := truth.array == plate).any():
            continue
        layer = measure_layer(truth.with_array(mask), true_bone.vertices, normals)
        if not (under := layer.peak > COVERED).any():
            continue
        # Rays from the bone end on the plate's face, and so leave out the wall at its rim.
        points = true_bone.vertices[under]
        heights = layer.middle[under] + layer.depth[under] / layer.peak[under] / 2
        nearest = true_surface.tree.query(points + heights[:, None] * normals[under])[1]
        errors[plate] = PositioningErrors(
            points,
            true_bone.areas[under],
            _outward_distances(found_bone, points) if found_bone else np.full(len(points), np.nan),
            _outward_distances(found_surface, true_surface.vertices[nearest]),
        )
    return errors


def mean_errors(parts: Sequence[PositioningErrors]) -> dict[str, float]:
    """The signed and unsigned means over these plates by their columns' names, weighted by area."""
    means = {}
    for name in ("bone", "surface") if parts else ():
        values = np.concatenate([getattr(errors, name) for errors in parts])
        areas = np.concatenate([errors.areas for errors in parts])
        if areas.sum() and np.isfinite(values).all():
            means[f"{name}_signed_mm"] = float(np.average(values, weights=areas))
            means[f"{name}_unsigned_mm"] = float(np.average(np.abs(values), weights=areas))
    return means


def _outward_distances(surface: Mesh, points: Array) -> Array:
    """How far the surface lies from each point `(n, 3)`: positive if it encloses the point."""
    nearest = surface.tree.query(points)[1]
    above = dot(surface.vertices[nearest] - points, surface.normals[nearest])
    return np.copysign(surface.distances(points), above)


def _bone_surface(labels: Volume, bone: int) -> Mesh | None:
    return _surface(labels.with_array(labels.array == bone))


def _outer_surface(labels: Volume, bone: int) -> Mesh | None:
    """Around bone and cartilage. A gap between the two is closed, or its faces would count."""
    solid = mask_of(labels.array, bone, *CARTILAGE_ON[bone])
    size = (WIDEST_GAP / labels.grid.spacing).astype(int) + 1
    return _surface(labels.with_array(ndimage.grey_closing(solid, size, mode="nearest")))


def _surface(mask: Volume) -> Mesh | None:
    if not mask.array.any():
        return None
    filled = mask.with_array(mask.array | cavities(mask.array))  # such as an unlabelled cyst
    mesh = extract_surface(filled, SPACING, BLUR, closed=False)
    return mesh if len(mesh.faces) else None
