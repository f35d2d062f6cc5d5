"""Make scans comparable before their features are computed (thesis section 4.1.1).

A voxel's position is one of its features, so every scan is put into one frame: a 4 x 4 matrix from
the patient's space to one in which knees lie alike. It is then cropped, and its intensities are
normalised.
"""

import numpy as np

from kneecart.anatomy.mean_knee import fit_bone_pose, mean_knee, surface_points
from kneecart.errors import KneeCartError
from kneecart.image.intensity import signal_level
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume
from kneecart.labels.structures import FEMUR


def frame_from_bones(labels: Volume) -> Array:
    """Find the frame that lays the labels' femur on the mean knee's, in pose and size."""
    return fit_bone_pose(surface_points(labels.downsample(1.5), FEMUR), FEMUR, mean_knee()).matrix


def crop_in_frame(
    volume: Volume, frame: Array, crop: Array, spacing: Array, *, nearest: bool = False
) -> Volume:
    """Move a volume into the frame, and cut out the box in which cartilage can lie.

    `crop` is the box's lowest and highest corner, `(2, 3)` in mm, and `spacing` the training scans'
    voxel size. The volume is resampled, by `nearest` neighbour for labels, unless its voxels lie
    along the frame's axes and are within 10 % of that size.
    """
    moved = Volume(volume.array, frame @ volume.affine)
    target = Grid.covering(crop, spacing)
    inside = moved.crop(moved.grid.box_around(target.corners))
    if min(inside.array.shape) < 3:
        raise KneeCartError("The scan does not reach where the training scans have cartilage.")
    along_axes = np.allclose(moved.grid.axes, np.eye(3), atol=1e-6)
    if along_axes and np.allclose(moved.grid.spacing, spacing, rtol=0.1):
        return inside
    return resample(inside, target, nearest=nearest)


def normalise_intensity(image: Volume, normalisation: str) -> Volume:
    """Normalise the intensities of a crop.

    `min-max` scales them from 0 to 1, as in the thesis. Otherwise they are divided by the signal of
    muscle and cartilage, which a few bright voxels do not move.
    """
    if normalisation == "min-max":
        return image.with_array((image.array - image.array.min()) / max(np.ptp(image.array), 1e-9))
    return image.with_array(image.array / signal_level(image))


def median_signal(image: Array, plate: Array) -> float:
    """Give the median of the image under a plate's mask, which must not be empty."""
    return max(float(np.median(image[plate])), 1e-3)
