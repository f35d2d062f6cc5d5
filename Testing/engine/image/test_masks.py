import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from kneecart.filters.overlap import overlap_of_masks
from kneecart.image.masks import dice, erode, main_components, remove_small_objects
from kneecart.image.volume import Grid, Volume
from kneecart.morphometry.agreement import compare_masks


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("1110", "0111", 2 / 3), ("1100", "0011", 0), ("1000", "0000", 0), ("0000", "0000", 1)],
)
def test_dice_is_the_same_wherever_it_is_reported(first, second, expected):
    masks = [np.array([[list(digits)]]) == "1" for digits in (first, second)]
    assert dice(*masks) == expected
    assert overlap_of_masks(*masks).dice == expected
    assert compare_masks(*masks, Grid((1, 1, 4), np.eye(4)))["dice"] == expected


@pytest.mark.parametrize("smallest", [1, 2, 5, 1000])
def test_small_components_go_as_in_simpleitk(smallest):
    mask = np.random.default_rng(0).random((12, 13, 14)) < 0.08
    components = sitk.ConnectedComponent(sitk.GetImageFromArray(mask.view(np.uint8)), True)
    expected = sitk.GetArrayFromImage(sitk.RelabelComponent(components, smallest)) > 0
    assert np.array_equal(main_components(mask, smallest_voxels=smallest), expected)

    labels = Volume(np.where(mask, 2, 1), np.diag([1.0, 1, 2, 1]))
    remove_small_objects(labels, 2, 2 * smallest - 1)
    assert np.array_equal(labels.array, np.where(mask, 2 * expected, 1))


@pytest.mark.parametrize("shape", [(30, 20), (9, 12, 10)])
@pytest.mark.parametrize("outside", [False, True])
def test_erosion_is_scipys(shape, outside):
    mask = np.random.default_rng(0).random(shape) < 0.97
    expected = ndimage.binary_erosion(mask, iterations=2, border_value=outside)
    assert expected.any()
    assert np.array_equal(erode(mask, 2, outside=outside), expected)
