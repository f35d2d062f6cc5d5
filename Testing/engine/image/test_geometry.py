from itertools import permutations

import numpy as np
import pytest
import SimpleITK as sitk
from support import oblique_grid, positions

from kneecart.image.orientation import Turn, upright
from kneecart.image.resample import block_average, interpolate, resample, sample
from kneecart.image.volume import Grid, Volume, bounding_box, contiguous


def ramp(grid):
    return Volume((positions(grid) @ [1.0, -2, 3]).astype(np.float32), grid.affine)


@pytest.mark.parametrize("seed", range(3))
def test_positions_agree_with_simpleitk(seed):
    grid = oblique_grid((4, 5, 6), (2, 0.5, 1), seed, (10, -20, 30))
    image = ramp(grid).to_sitk()
    assert np.allclose(image.TransformIndexToPhysicalPoint((5, 1, 2)), grid.points([2, 1, 5]))
    assert np.allclose(Volume.from_sitk(image).affine, grid.affine)
    assert np.allclose(grid.indices(grid.points([2, 1.5, 5])), [2, 1.5, 5])


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("side", ["left", "right"])
def test_turning_keeps_each_voxel_in_its_place_and_can_be_undone(seed, side):
    volume = ramp(oblique_grid((4, 5, 6), (2, 0.5, 1), seed))
    turn = Turn.of(volume.grid, side)
    turned = turn.apply(volume.array)
    weights = [-1 if side == "left" else 1, -2, 3]
    assert np.allclose(turned.array, positions(turned.grid) @ weights, atol=1e-4)
    assert (np.diag(turned.grid.axes) > 0.3).all()
    assert np.array_equal(turn.undo(turned.array).array, volume.array)


@pytest.mark.parametrize("code", ["PIR", "RAS", "SLA", "IPL"])
def test_upright_agrees_with_simpleitk(code):
    image = sitk.GetImageFromArray(np.random.default_rng(0).random((3, 4, 5)))
    stored = Volume.from_sitk(sitk.DICOMOrient(image, code))
    assert np.array_equal(upright(stored).array, sitk.GetArrayFromImage(image))


def test_resampling_reproduces_a_linear_function():
    target = oblique_grid((5, 6, 7), (0.7, 0.9, 1.1), 2)
    result = resample(ramp(oblique_grid((20, 40, 30), (2, 0.5, 1), 1)), target)
    assert np.allclose(result.array, ramp(target).array, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_quick_interpolation_equals_simpleitks_inside_and_outside(seed):
    rng, grid = np.random.default_rng(seed), oblique_grid((9, 40, 30), (2, 0.5, 1), seed)
    volume = Volume(rng.integers(256, size=grid.shape, dtype=np.uint8), grid.affine)
    parallel = np.diag([*rng.uniform(0.3, 2, 3) * rng.choice([-1, 1], 3), 1])
    parallel[:3, 3] = np.where(np.diag(parallel)[:3] > 0, -2.1, 12.2)
    for target in (
        Grid((30, 20, 25), grid.affine @ parallel),
        oblique_grid((5, 6, 7), (0.7, 0.9, 1.1), 9),
    ):
        expected = resample(volume, target).array
        assert expected.any()
        assert np.allclose(interpolate(volume, target), expected, atol=1e-3)


def test_averaging_keeps_the_mean_and_the_place():
    fine = ramp(oblique_grid((23, 41, 30), (2, 0.3, 0.45), 1))
    coarse = block_average(fine, 1.4)
    assert coarse.array.shape == (23, 9, 10)
    assert np.allclose(coarse.array, ramp(coarse.grid).array, atol=0.05)


def test_a_bounding_box_stays_inside_the_array():
    mask = np.zeros((5, 6, 7), bool)
    mask[0, 2:4, 6] = True
    assert bounding_box(mask, 1) == (slice(0, 2), slice(1, 5), slice(5, 7))


@pytest.mark.parametrize("seed", range(12))
def test_the_same_voxels_in_another_order_and_crop_are_resampled_as_itk_does(seed):
    rng, grid = np.random.default_rng(seed), oblique_grid((5, 6, 7), (0.7, 0.4, 0.3), seed)
    volume = Volume(rng.integers(1, 200, grid.shape, np.uint8), grid.affine)
    change = np.eye(4)
    change[:3, :3] = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3)
    change[:3, 3] = rng.integers(-3, 9, 3)
    other = Grid((8, 4, 9), grid.affine @ change)
    expected = sample(volume.to_sitk(), other, nearest=True)
    assert np.array_equal(resample(volume, other, nearest=True).array, expected)


@pytest.mark.parametrize("order", [*permutations(range(3))])
def test_a_transposed_view_is_copied_as_numpy_copies_it(order):
    view = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 6).transpose(order)[::-1, 1:]
    copy = contiguous(view, np.float32)
    assert copy.flags.c_contiguous
    assert copy.dtype == np.float32
    assert np.array_equal(copy, view)
