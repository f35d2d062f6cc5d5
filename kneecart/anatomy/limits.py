"""The sizes and shapes that the bones of a knee can have."""

from collections.abc import Iterable

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume
from kneecart.labels.structures import FEMUR, PATELLA, STRUCTURES, TIBIA
from kneecart.shape.pose import Pose

SMALLEST_BONE = {FEMUR: 25.0, TIBIA: 12.0, PATELLA: 2.0}  # cm3
BONE_SIZES = (0.6, 1.45)  # relative to the mean knee
UNUSUAL_SHAPE, WRONG_SHAPE = 1.5, 2.4  # mm, median distance from the mean knee's bone


def structure_volumes(labels: Volume) -> Array:
    """Measure each structure's volume in cm3, as an array that is indexed by label."""
    labelled = labels.array[labels.array > 0]
    counts = [np.count_nonzero(labelled == label) for label in STRUCTURES]
    return np.array([0, *counts]) * labels.grid.voxel_volume / 1000


def check_bones_found(labels: Volume) -> None:
    """Refuse labels with too little femur or tibia."""
    volumes = structure_volumes(labels)
    missing = [
        STRUCTURES[bone].name for bone in (FEMUR, TIBIA) if volumes[bone] < SMALLEST_BONE[bone]
    ]
    if missing:
        raise KneeCartError(
            f"No knee was found: the scan shows no {' and no '.join(missing)}. Check that it is "
            "an MRI of the whole joint, with the right voxel size and orientation in its header."
        )


def has_usual_size(pose: Pose) -> bool:
    """Whether a bone that has this pose on the mean knee's is of a size that knees have."""
    return BONE_SIZES[0] < 1 / pose.scale < BONE_SIZES[1]


def check_shape(bone: int, poses: Iterable[Pose]) -> None:
    """Refuse a bone unless, in one of these poses, it has about the mean knee's shape and size."""
    if not any(np.median(pose.distances) <= WRONG_SHAPE and has_usual_size(pose) for pose in poses):
        raise KneeCartError(
            f"No knee was found: what looked like the {STRUCTURES[bone].name} does not have its "
            "shape and size. Check the contrast, and the voxel size and orientation in the header."
        )
