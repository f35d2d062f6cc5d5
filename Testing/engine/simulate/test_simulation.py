import numpy as np
import pytest
from scipy import ndimage
from support import positions

from kneecart.anatomy.fields import Anatomy, _signed_distance
from kneecart.anatomy.joint_model import draw_random_knee
from kneecart.anatomy.mean_knee import mean_knee
from kneecart.image.volume import Grid, Volume
from kneecart.labels.structures import BONES, FC, FEMUR, LTC, MENISCI, MTC, PC, TIBIA
from kneecart.simulate.canvas import Canvas
from kneecart.simulate.menisci import transplant_menisci
from kneecart.simulate.scans import Protocol, simulate_scan

SMALL = {"voxel": (1.0, 1.0, 1.5), "field_of_view": (100, 110, 100)}


def test_distance_fields_are_sub_voxel_on_a_sphere():
    grid = Grid.around([0, 0, 0], (100, 100, 56), (0.365, 0.365, 0.7))
    ball = Volume(np.linalg.norm(positions(grid), axis=-1) < 14, grid.affine)
    probe = Grid.around([0, 0, 0], (40, 40, 40), 0.83)
    truth = np.linalg.norm(positions(probe), axis=-1) - 14
    error = _signed_distance(ball, Grid.covering(grid.corners, 0.6)).on(probe) - truth
    assert np.abs(error[np.abs(truth) < 0.7]).mean() < 0.06
    assert np.abs(error[np.abs(truth) < 4]).mean() < 0.2


def test_an_anatomy_keeps_the_volumes_of_its_label_map(knee):
    labels = knee[1]
    shapes = Anatomy.from_labels(labels).shapes
    grid = shapes[FEMUR].bone.stored.grid
    plate = (shapes[FEMUR].covered.on(grid) < 0) & (shapes[FEMUR].bone.on(grid) >= 0)
    expected = np.count_nonzero(labels.array == FC) * labels.grid.voxel_volume
    assert plate.sum() * grid.voxel_volume == pytest.approx(expected, rel=0.05)


def test_partial_volume_gives_a_cords_volume():
    canvas = Canvas(Grid.around([0, 0, 0], (60, 40, 40), 0.8), np.random.default_rng(0))
    canvas.fill(canvas.lift(canvas.cord([[0, 0, -10], [0, 0, 10]], 9)), 1.0)
    assert canvas.image.sum() * 0.8**3 == pytest.approx(np.pi * 81 * (20 + 12), rel=0.03)


def test_the_mean_knee_has_the_volumes_of_a_knee(knee):
    cm3 = np.bincount(knee[1].array.ravel()) * knee[1].grid.voxel_volume / 1000
    assert 8 < cm3[FC] < 18
    assert all(1.2 < cm3[plate] < 4 for plate in (MTC, LTC, PC))
    assert all(ndimage.label(knee[1].array == bone, np.ones((3, 3, 3)))[1] == 1 for bone in BONES)


def test_a_seed_fixes_the_scan_and_a_left_knee_has_its_medial_plate_on_the_right():
    right, labels = simulate_scan(mean_knee(), 1, Protocol(**SMALL, wear=0))
    left, left_labels = simulate_scan(mean_knee(), 1, Protocol(**SMALL, wear=0), "left")
    assert np.array_equal(right.array, left.array)
    assert labels.points_of(MTC)[:, 0].mean() > 10 > -10 > left_labels.points_of(MTC)[:, 0].mean()
    assert not np.array_equal(
        right.array, simulate_scan(mean_knee(), 2, Protocol(**SMALL, wear=0))[0].array
    )


@pytest.mark.parametrize("sequence", ["dess", "spgr", "pd", "unsuppressed"])
def test_marrow_is_dark_only_under_fat_suppression(sequence):
    image, labels = simulate_scan(mean_knee(), 3, Protocol(sequence, **SMALL))
    marrow, cartilage = (np.median(image.array[labels.array == label]) for label in (FEMUR, FC))
    assert (marrow > cartilage) == (sequence == "unsuppressed")


def test_thick_slices_keep_labels_and_signal_in_register():
    image, labels = simulate_scan(mean_knee(), 3, Protocol("spgr", (1, 1, 4), (100, 110, 100)))
    assert image.array.shape == (100, 110, 25)
    contrast = [
        np.roll(image.array, shift, 2)[labels.array == FEMUR].mean() for shift in (-1, 0, 1)
    ]
    assert np.argmin(contrast) == 1


def test_transplanted_menisci_keep_their_size_and_lie_in_the_other_knees_joint_space(knee):
    donor, recipient = Anatomy.from_labels(knee[1], 1.0), draw_random_knee(np.random.default_rng(2))
    [field] = transplant_menisci([donor], recipient)
    grid, inside = field.stored.grid, field.stored.array < 0
    donated = np.isin(knee[1].array, MENISCI).sum() * knee[1].grid.voxel_volume
    assert inside.sum() * grid.voxel_volume == pytest.approx(donated, rel=0.4)
    for bone in (FEMUR, TIBIA):
        away = recipient.shapes[bone].covered.on(grid)[inside]
        assert (away < -0.5).mean() < 0.05
        assert np.percentile(away, 10) < 1.2
