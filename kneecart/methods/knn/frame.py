"""Preprocessing (thesis section 4.1.1): one frame of positions, the crop, and intensities."""

import numpy as np

from kneecart.anatomy.mean_knee import mean_knee, pose_of_bone, surface_points
from kneecart.errors import KneeCartError
from kneecart.image.intensity import signal_level
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume
from kneecart.labels.structures import FEMUR


def frame_of_bones(labels: Volume) -> Array:
    """From the patient to the mean knee, by the femur's position, rotation and size."""
    return pose_of_bone(surface_points(labels.downsample(1.5), FEMUR), FEMUR, mean_knee()).matrix


def cropped(
    volume: Volume, frame: Array, crop: Array, spacing: Array, *, nearest: bool = False
) -> Volume:
    """The part between the crop's two corners, in the frame.

    Voxels stay as they are if they lie along the frame and have about the training scans' size.
    """
    moved = Volume(volume.array, frame @ volume.affine)
    target = Grid.covering(crop, spacing)
    inside = moved.crop(moved.grid.box_around(target.corners))
    if min(inside.array.shape) < 3:
        raise KneeCartError("The scan does not reach where the training scans have cartilage.")
    if np.allclose(moved.grid.axes, np.eye(3), atol=1e-6) and np.allclose(
        moved.grid.spacing, spacing, 0.1
    ):
        return inside
    return resample(inside, target, nearest=nearest)


def normalised(image: Volume, normalisation: str) -> Volume:
    """Intensities from 0 to 1, or relative to the crop's muscle and cartilage."""
    if normalisation == "min-max":
        return image.with_array((image.array - image.array.min()) / max(np.ptp(image.array), 1e-9))
    return image.with_array(image.array / signal_level(image))


def plate_level(image: Array, plate: Array) -> float:
    """The signal of a plate that is not empty."""
    return max(float(np.median(image[plate])), 1e-3)
