"""The population-mean knee that ships with the package, and how a bone lies against it."""

from functools import cache

import numpy as np
from scipy import ndimage

from kneecart.anatomy.fields import UNITS_PER_MM, Anatomy, BoneShape, Field
from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import BUILTIN, Model, read_model
from kneecart.labels.structures import BONES, FEMUR, STRUCTURES, TIBIA
from kneecart.shape.pose import Pose, fit_pose

MEAN_KNEE_FILE = BUILTIN / "mean_knee.kcmodel"
PARTS = ("bone", "covered", "cartilage")
END_LENGTH = 50.0  # mm of femur and tibia that any knee scan shows


def as_model(anatomy: Anatomy, trained_on: str) -> Model:
    """An anatomy in the form of a model file."""
    arrays: dict[str, Array] = {}
    for bone, shape in anatomy.shapes.items():
        for part in PARTS:
            field = getattr(shape, part).stored
            name = f"{STRUCTURES[bone].key}_{part}"
            arrays |= {name: field.array, f"{name}_affine": field.affine}
    return Model("mean-knee", trained_on=trained_on, arrays=arrays)


@cache
def mean_knee() -> Anatomy:
    """The average of the aligned label maps."""
    arrays = read_model(MEAN_KNEE_FILE).arrays

    def field(name: str) -> Field:
        return Field(Volume(arrays[name], arrays[f"{name}_affine"]))

    return Anatomy(
        {b: BoneShape(*(field(f"{STRUCTURES[b].key}_{part}") for part in PARTS)) for b in BONES}
    )


def surface_points(labels: Volume, bone: int) -> Array:
    """A bone's outermost voxels, without the faces that the edge of the scan cuts."""
    solid = labels.array == bone
    return labels.with_array(solid & ~ndimage.binary_erosion(solid, border_value=1)).points_of(1)


def pose_of_bone(surface: Array, bone: int, template: Anatomy) -> Pose:
    """Fit the joint end of a bone, given as surface points of an upright right knee."""
    stored = template.shapes[bone].bone.stored
    points = _joint_end(surface, bone)
    points = points[:: max(len(points) // 1500, 1)]
    shift = _joint_end(template.surface_of(bone), bone).mean(0) - points.mean(0)
    return fit_pose(points, stored.with_array(stored.array / np.float32(UNITS_PER_MM)), shift)


def joint_poses(labels: Volume) -> dict[int, Pose]:
    """Of femur and tibia on the mean knee; none if either is too small to fit."""
    surfaces = {bone: surface_points(labels, bone) for bone in (FEMUR, TIBIA)}
    if min(map(len, surfaces.values())) < 200:
        return {}
    return {bone: pose_of_bone(points, bone, mean_knee()) for bone, points in surfaces.items()}


def _joint_end(points: Array, bone: int) -> Array:
    height = points[:, 2] * {FEMUR: 1, TIBIA: -1}.get(bone, 0)
    return points[height <= np.percentile(height, 0.5) + END_LENGTH]
