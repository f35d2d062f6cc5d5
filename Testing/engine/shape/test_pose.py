import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kneecart.anatomy.mean_knee import fit_bone_pose, mean_knee
from kneecart.labels.structures import FEMUR, TIBIA
from kneecart.shape.pose import transform_points


@pytest.mark.parametrize("bone", [FEMUR, TIBIA])
@pytest.mark.parametrize("scale", [0.8, 1.2])
def test_a_known_pose_is_recovered(bone, scale):
    surface = mean_knee().surface_of(bone)
    rotation = Rotation.from_euler("xyz", [14, -9, 12], degrees=True).as_matrix()
    moved = scale * surface @ rotation.T + [40, -80, 15]
    pose = fit_bone_pose(moved, bone, mean_knee())
    assert pose.scale == pytest.approx(1 / scale, rel=0.01)
    assert np.linalg.norm(transform_points(pose.matrix, moved) - surface, axis=1).mean() < 0.6
