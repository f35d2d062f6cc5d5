import numpy as np
import pytest
from support import positions

from kneecart.image.volume import Grid, Volume
from kneecart.methods.knn.catalogue import FEATURES, THESIS_FEATURES, THESIS_TABLE
from kneecart.methods.knn.classifier import adjust_features
from kneecart.methods.knn.features import FeatureBank
from kneecart.workflows.feature_volume import compute_feature_volume

GRID = Grid.around([0, 0, 0], (131, 101, 71), (0.36, 0.45, 0.7))
X, Y, Z = np.moveaxis(positions(GRID), -1, 0)
VOXEL = (68, 48, 37)
x, y, z = GRID.points(VOXEL)


def features(values, names, **options):
    voxels = np.array([np.ravel_multi_index(VOXEL, GRID.shape)])
    return FeatureBank(Volume(values, GRID.affine)).at(names, voxels, **options)[0]


def test_there_are_150_features_and_18_of_them_for_each_plate():
    assert len(THESIS_FEATURES) == 150
    known = [set(names.split()) & set(THESIS_FEATURES) for names in THESIS_TABLE.values()]
    assert list(map(len, known)) == [18] * 4


@pytest.mark.parametrize("scale", [0.65, 1.1, 2.5])
def test_derivatives_of_polynomials_are_per_millimetre(scale):
    quadratic = 2 * X * X - Y * Y + 0.5 * Z * Z + 3 * X * Y - X * Z + 4 * Y * Z
    expected = {
        "Ix": 4 * x + 3 * y - z, "Iy": -2 * y + 3 * x + 4 * z, "Iz": z - x + 4 * y,
        "Ixx": 4, "Iyy": -2, "Izz": 1, "Iyx": 3, "Izx": -1, "Izy": 4,
    }  # fmt: skip
    assert np.allclose(
        features(quadratic, [f"{n}_{scale}" for n in expected]), list(expected.values()), atol=1e-3
    )
    values, vectors = np.linalg.eigh([[1, 4, -1], [4, -2, 3], [-1, 3, 4]])
    hessian = features(quadratic, [f"H{n}_{scale}" for n in range(1, 13)])
    assert np.allclose(hessian[:3], values, atol=1e-3)
    assert np.allclose(np.abs(hessian[3:].reshape(3, 3) @ vectors), np.eye(3), atol=1e-3)
    third = features(X**3 - 2 * Y**3 + 0.5 * Z**3, [f"I{axis * 3}_{scale}" for axis in "xyz"])
    assert np.allclose(third, [6, -12, 3], atol=0.01)
    assert np.allclose(features(X, ["cx", "cy", "cz"]), [x, y, z])


@pytest.mark.parametrize("outer", [1.1, 2.5])
def test_the_structure_tensor_of_a_ramp_and_of_a_bowl(outer):
    ramp = features(2 * X - Y + 2 * Z, [f"ST{n}_{outer}_1.1" for n in (1, 2, 3, 10, 11, 12)])
    assert np.allclose(ramp, [0, 0, 9, 2 / 3, -1 / 3, 2 / 3], atol=2e-3)
    # The gradient of r^2/2 is the position, whose second moments are p p^T + outer^2.
    bowl = features((X * X + Y * Y + Z * Z) / 2, [f"ST{n}_{outer}_0.65" for n in (1, 2, 3)])
    assert np.allclose(bowl, outer**2 + np.array([0, 0, x * x + y * y + z * z]), rtol=0.03)


@pytest.mark.parametrize("scale", [0.65, 1.1, 2.5])
def test_a_gaussian_blob_stays_a_gaussian(scale):
    variance = 4.0**2 + scale**2
    level = (16 / variance) ** 1.5 * np.exp(-(x * x + y * y + z * z) / 2 / variance)
    found = features(
        np.exp(-(X * X + Y * Y + Z * Z) / 32), [f"{n}_{scale}" for n in ("I", "Ix", "Izz", "H1")]
    )
    assert found[0] == pytest.approx(level, rel=1e-3)
    # Prewitt's filters blur a little more.
    assert np.allclose(
        found[1:], level / variance * np.array([-x, z * z / variance - 1, -1]), rtol=0.06
    )


def test_a_gain_and_a_shift_need_no_new_filtering():
    grid = Grid.around([0, 0, 0], (20, 22, 18), 1.0)
    image = Volume(np.random.default_rng(0).random(grid.shape), grid.affine)
    moved = Volume(3 * image.array, Grid.around([1, 2, -4], grid.shape, 1.0).affine)
    names, voxels = list(FEATURES), np.arange(100, 7000, 500)
    expected = FeatureBank(moved).at(names, voxels, keep=False)
    assert np.allclose(
        adjust_features(FeatureBank(image).at(names, voxels), names, [1, 2, -4], 3),
        expected,
        atol=2e-3,
    )


def test_a_feature_volume_lies_on_the_scans_grid(knee):
    turned = Volume(knee[0].array.transpose(2, 0, 1), knee[0].affine[:, [1, 2, 0, 3]])
    assert np.allclose(
        compute_feature_volume(turned, "cx", "left").array,
        -positions(turned.grid)[..., 0],
        atol=1e-3,
    )
