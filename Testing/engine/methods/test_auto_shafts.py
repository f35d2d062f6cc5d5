import numpy as np
import pytest

from kneecart.image.resample import resample
from kneecart.image.volume import Grid
from kneecart.labels.classes import CERTAIN, ClassMaps
from kneecart.labels.structures import FEMUR, TIBIA
from kneecart.localise.coarse import CoarseSegmentation
from kneecart.methods.auto.patches import COARSE
from kneecart.methods.auto.shafts import joint_heights, with_shafts


def two_rods(grid, radius):
    """Shares of a femur above z = 3 and a tibia below z = -3, both cylinders about the z axis."""
    x, y, z = np.moveaxis(grid.points(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    rod = np.clip(0.5 + (radius - np.hypot(x, y)) / grid.spacing[1], 0, 1)
    values = np.zeros((len(COARSE.classes.labels), *grid.shape), np.float32)
    maps = ClassMaps(values, grid.affine, COARSE.classes)
    maps[FEMUR][:], maps[TIBIA][:] = rod * (z > 3), rod * (z < -3)
    values[0] = 1 - values.sum(0)
    return maps


def test_the_fine_outline_gives_way_to_the_coarse_shafts_without_a_step():
    coarse = CoarseSegmentation(two_rods(Grid.around([0, 0, 0], (80, 24, 24), (2, 2, 2)), 14), 0)
    fine = two_rods(Grid.around([0, 0, 10], (140, 80, 80), (0.5, 0.5, 0.5)), 15)
    joint = ClassMaps((fine.values * CERTAIN + 0.5).astype(np.uint8), fine.affine, fine.classes)
    maps, whole = with_shafts(joint, coarse), Grid.around([0, 0, 0], (316, 80, 80), (0.5, 0.5, 0.5))

    bones = (
        sum(resample(maps[bone], whole, nearest=True).array for bone in (FEMUR, TIBIA)) / CERTAIN
    )
    radii = np.sqrt(bones.sum((1, 2)) * 0.25 / np.pi)
    z = whole.points(np.arange(len(radii))[:, None] * [1, 0, 0])[:, 2]
    assert radii[(z < -26) | (z > 46)] == pytest.approx(14, abs=0.1)
    assert radii[(z > -20) & (z < 40) & (np.abs(z) > 4)] == pytest.approx(15, abs=0.05)
    assert np.abs(np.diff(radii))[np.abs(z[1:]) > 5].max() < 0.2


def test_the_joint_of_a_knee_without_cartilage_is_found_from_its_bones():
    coarse = CoarseSegmentation(two_rods(Grid.around([0, 0, 0], (80, 24, 24), (2, 2, 2)), 14), 0)
    assert joint_heights(coarse) == pytest.approx((-5 - 24, 5 + 50))
