"""The population-mean knee that ships with the package, and how a bone lies against it."""

from functools import cache

import numpy as np

from kneecart.anatomy.fields import UNITS_PER_MM, Anatomy, BoneShape, Field
from kneecart.image.masks import erode
from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import BUILTIN, Model, read_model
from kneecart.labels.structures import BONES, FEMUR, STRUCTURES, TIBIA
from kneecart.shape.pose import STEPS, Pose, fit_pose

MEAN_KNEE_FILE = BUILTIN / "mean_knee.kcmodel"
FIELD_NAMES = ("bone", "covered", "cartilage")
END_LENGTH = 50.0  # mm of femur and tibia that any knee scan shows


def as_model(anatomy: Anatomy, trained_on: str) -> Model:
    """Store an anatomy's distance fields in a model, as `mean_knee` reads them."""
    arrays: dict[str, Array] = {}
    for bone, shape in anatomy.shapes.items():
        for field_name in FIELD_NAMES:
            field = getattr(shape, field_name).stored
            name = f"{STRUCTURES[bone].key}_{field_name}"
            arrays |= {name: field.array, f"{name}_affine": field.affine}
    return Model("mean-knee", trained_on=trained_on, arrays=arrays)


@cache
def mean_knee() -> Anatomy:
    """Load the built-in mean knee: an upright right knee, averaged from aligned label maps."""
    arrays = read_model(MEAN_KNEE_FILE).arrays

    def field(name: str) -> Field:
        return Field(Volume(arrays[name], arrays[f"{name}_affine"]))

    return Anatomy(
        {
            b: BoneShape(*(field(f"{STRUCTURES[b].key}_{name}") for name in FIELD_NAMES))
            for b in BONES
        }
    )


def surface_points(labels: Volume, bone: int) -> Array:
    """Find a bone's outermost voxels `(n, 3)` in mm, but not where the scan's edge cuts it."""
    solid = labels.array == bone
    return labels.with_array(solid & ~erode(solid, outside=True)).points_of(1)


def fit_bone_pose(surface: Array, bone: int, template: Anatomy, steps: int = STEPS) -> Pose:
    """Fit a bone's surface points `(n, 3)`, of an upright right knee, onto a template's bone.

    Scans show shafts of any length, so only the `END_LENGTH` mm next to the joint are fitted. The
    pose leads from the points to the template.
    """
    stored = template.shapes[bone].bone.stored
    points = _joint_end(surface, bone)
    points = points[:: max(len(points) // 1500, 1)]
    shift = _joint_end(template.surface_of(bone), bone).mean(0) - points.mean(0)
    distance = stored.with_array(stored.array / np.float32(UNITS_PER_MM))
    return fit_pose(points, distance, shift, steps)


def joint_poses(labels: Volume, steps: int = STEPS) -> dict[int, Pose]:
    """Fit femur and tibia onto the mean knee's. The result is empty if either is too small."""
    surfaces = {bone: surface_points(labels, bone) for bone in (FEMUR, TIBIA)}
    if min(map(len, surfaces.values())) < 200:
        return {}
    return {bone: fit_bone_pose(own, bone, mean_knee(), steps) for bone, own in surfaces.items()}


def _joint_end(points: Array, bone: int) -> Array:
    height = points[:, 2] * {FEMUR: 1, TIBIA: -1}.get(bone, 0)
    return points[height <= np.percentile(height, 0.5) + END_LENGTH]
