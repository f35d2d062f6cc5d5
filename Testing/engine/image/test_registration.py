import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import positions

from kneecart.image.registration import register_rigidly, similarity
from kneecart.image.volume import Grid, Volume
from kneecart.shape.pose import transform_points

BALLS = np.random.default_rng(1).uniform([-16, -16, -16, 3], [16, 16, 16, 7], (14, 4))
MOTION = np.eye(4)
MOTION[:3] = np.column_stack([Rotation.from_rotvec([4, -3, 2], True).as_matrix(), [3, -2, 2.5]])


def scan(spacing, motion, contrast, seed):
    """Balls, each in a shell, computed at the voxels' centres: no interpolation is involved."""
    grid = Grid.around([0, 0, 0], np.round(60 / np.array(spacing)), spacing)
    points = transform_points(np.linalg.inv(motion), positions(grid))
    away = np.min([np.linalg.norm(points - ball[:3], axis=-1) - ball[3] for ball in BALLS], 0)
    signal = np.interp(away, [-0.6, 0.6, 1.6, 2.8], np.array(contrast)[[0, 1, 1, 2]])
    rng = np.random.default_rng(seed)
    signal *= np.exp(positions(grid) @ rng.normal(0, 0.01, 3))
    return Volume(signal + rng.normal(0, 0.04, grid.shape), grid.affine)


@pytest.fixture(scope="module")
def fixed():
    return scan((0.8, 0.8, 0.8), np.eye(4), (0.1, 1, 0.5), 0)


def within(volume, radius):
    return volume.with_array(np.linalg.norm(positions(volume.grid), axis=-1) < radius)


@pytest.mark.parametrize(("contrast", "bound"), [((0.1, 1, 0.5), 0.08), ((1, 0.3, 0.6), 0.15)])
def test_a_known_motion_is_found_across_grids_coils_and_contrasts(fixed, contrast, bound):
    moving = scan((0.7, 0.7, 1.5), MOTION, contrast, 1)
    found = register_rigidly(fixed, moving, within(fixed, 22))
    errors = transform_points(found, BALLS[:, :3]) - transform_points(MOTION, BALLS[:, :3])
    assert np.linalg.norm(errors, axis=1).max() < bound
    assert np.array_equal(found, register_rigidly(fixed, moving, within(fixed, 22)))
    aligned = moving.moved(np.linalg.inv(found))
    assert similarity(fixed, aligned, within(fixed, 22)) > 0.8
    assert similarity(fixed, moving, within(fixed, 22)) < 0.5


def test_scans_that_share_nothing_keep_the_start(fixed):
    far = fixed.moved(np.eye(4) + 500 * np.eye(4, k=3))
    blank = fixed.with_array(np.zeros(fixed.grid.shape))
    for moving, radius in ((far, 22), (blank, 22), (fixed, 0)):
        assert register_rigidly(fixed, moving, within(fixed, radius), MOTION) == pytest.approx(
            MOTION
        )
