"""A reader who knows the true labels, and puts each point at the worst remaining error.

It uses none of the correction's code. A ray through each vertex of a true bone measures where the
bone ends and how thick the cartilage is, in the truth and in the result.
"""

from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array, Volume, bounding_box, mask_of
from kneecart.labels.correction.points import Point, PointKind
from kneecart.labels.structures import BONES, PLATES, PLATES_OF
from kneecart.shape.mesh import Mesh, normalise
from kneecart.shape.profiles import points_along, sample_profiles
from kneecart.shape.surfaces import extract_surface

STEP = 0.2  # mm
RAY = np.arange(-3 + STEP / 2, 7, STEP)
THINNEST = 0.3  # mm of cartilage, under which a bone counts as bare
NOTICED = 1.5  # mm; an error counts by its mean over about this radius
HAND = 0.2  # mm; the SD by which a click misses, along each axis
APART = 2.0  # mm; a reader does not click the same place twice


def faces_along(labels: Volume, bone: int, rays: Array) -> Array:
    """Where the bone ends along each ray and how thick its cartilage is, `(2, n)` in mm."""
    masks = (labels.array == bone, mask_of(labels.array, *PLATES_OF[bone]))
    solid, plate = (sample_profiles(labels.with_array(m.view(np.uint8)), rays) for m in masks)
    left = np.minimum.accumulate(solid, axis=1)
    plate[np.logical_or.accumulate(solid > left + 0.5, axis=1)] = 0  # across a notch
    return np.array([RAY[0] - STEP / 2 + STEP * left.sum(1), STEP * plate.sum(1)])


@dataclass(frozen=True)
class TrueBone:
    """The part of a true bone that lies near cartilage, true or found."""

    label: int
    mesh: Mesh
    normals: Array
    faces: Array

    @classmethod
    def of(cls, truth: Volume, found: Volume, label: int) -> "TrueBone":
        """Mesh it, and measure the truth."""
        mesh = extract_surface(truth.with_array(truth.array == label), 1.0, 0.6, closed=False)
        normals = normalise(mesh.smoothed(mesh.normals, 4))
        rays = points_along(mesh.vertices, normals, RAY)
        faces = faces_along(truth, label, rays)
        covered = np.maximum(faces[1], faces_along(found, label, rays)[1]) > THINNEST
        # A ray that starts outside the bone, at a thin spur, measures nothing.
        mesh, kept = mesh.submesh(mesh.grown(covered, 4) & (np.abs(faces[0]) < 1))
        return cls(label, mesh, normals[kept], faces[:, kept])

    def errors(self, found: Volume) -> Array:
        """Of the bone's surface and of the thickness at each vertex, `(2, n)` in mm."""
        rays = points_along(self.mesh.vertices, self.normals, RAY)
        return faces_along(found, self.label, rays) - self.faces


class SimulatedReader:
    """Places points on one knee. `found` is the first result, on the grid of `truth`."""

    def __init__(self, truth: Volume, found: Volume, seed: int = 0) -> None:
        self.box = bounding_box(mask_of(truth.array, *PLATES), 10 / truth.grid.spacing)
        truth, found = truth.crop(self.box), found.crop(self.box)
        self.bones = [TrueBone.of(truth, found, b) for b in BONES if (truth.array == b).any()]
        self.points: list[Point] = []
        self.random = np.random.default_rng(seed)

    def place_point(self, found: Volume) -> Point:
        """Click the true surface where one of the result's is furthest from it."""
        options: list[tuple[float, PointKind, Array]] = []
        for bone in self.bones:
            (of_bone, of_thickness), (end, thickness) = (
                bone.errors(found.crop(self.box)),
                bone.faces,
            )
            bare, rounds = thickness < THINNEST, bone.mesh.rounds_for(NOTICED)
            # Where a plate is missing or superfluous, its surface is off by its whole thickness.
            of_surface = of_thickness + of_bone * (~bare & (thickness + of_thickness > THINNEST))
            kinds: dict[PointKind, tuple[Array, Array]] = {
                "bone": (of_bone * ~bare, end),
                "surface": (of_surface * ~bare, end + thickness),
                "bare": (of_surface * bare, end),
            }
            for kind, (errors, heights) in kinds.items():
                places = bone.mesh.vertices + heights[:, None] * bone.normals
                size = np.minimum(np.abs(bone.mesh.smoothed(errors, rounds)), np.abs(errors))
                for point in self.points:
                    size[np.linalg.norm(places - point.position, axis=1) < APART] = 0
                options.append((size.max(), kind, places[size.argmax()]))
        _, kind, place = max(options, key=lambda option: option[0])
        self.points.append(Point(kind, place + self.random.normal(0, HAND, 3)))
        return self.points[-1]

    def thickness_errors(self, found: Volume) -> Array:
        """The size of the error in mm at each vertex under cartilage, true or found."""
        errors = [bone.errors(found.crop(self.box))[1] for bone in self.bones]
        return np.concatenate([
            np.abs(error[np.maximum(bone.faces[1], bone.faces[1] + error) > THINNEST])
            for bone, error in zip(self.bones, errors, strict=True)
        ])  # fmt: skip
