import numpy as np
import pytest
from scipy import ndimage
from support import positions

from kneecart.image.volume import Grid
from kneecart.labels.classes import CERTAIN, DEFECT, ClassMaps
from kneecart.labels.structures import FC, FEMUR
from kneecart.methods.auto.holes import settle_defects
from kneecart.simulate.render import TISSUES

GRID = Grid.around([0, 0, 22], (40, 90, 64), (0.5, 0.5, 0.7))
POINTS = positions(GRID)
HEIGHT = np.linalg.norm(POINTS, axis=-1) - 25  # over a ball of bone
ASIDE = np.linalg.norm(POINTS[..., :2], axis=-1) * 25 / (HEIGHT + 25)
PLATE = (HEIGHT > 0) & (HEIGHT < 2.4)


def settled(factor, fluid=0.0):
    """A network outlines all of a layered plate whose signal is multiplied by `factor`."""
    values = np.zeros((len(TISSUES.labels), *GRID.shape), np.uint8)
    maps = ClassMaps(values, GRID.affine, TISSUES)
    bone, covered = (np.clip(0.5 - (HEIGHT - top) / 0.55, 0, 1) for top in (0, 2.4))
    maps[FEMUR][:], maps[FC][:] = bone * CERTAIN, (covered - bone) * (1 - fluid) * CERTAIN
    values[TISSUES.channel(DEFECT)] = (covered - bone) * fluid * CERTAIN
    values[0] = CERTAIN - values[1:].sum(0)
    signal = np.where(PLATE, factor * (0.8 + HEIGHT / 6), np.where(HEIGHT < 0, 0.15, 0.5))
    signal = ndimage.gaussian_filter(signal, 0.5) + np.random.default_rng(0).normal(
        0, 0.05, GRID.shape
    )
    suspected = settle_defects(maps, signal.astype(np.float32))
    assert np.abs(values.sum(0, int) - CERTAIN).max() <= 1
    return maps[FC] > CERTAIN // 2, suspected


def hole(brightness, radius=6):
    """Fluid has no layers."""
    return np.where(radius > ASIDE, brightness / (0.8 + np.clip(HEIGHT, 0, 3) / 6), 1)


def test_a_hole_with_a_sharp_rim_is_opened_and_the_rest_is_kept():
    outlined, suspected = settled(hole(1.55))
    assert outlined[PLATE & (ASIDE < 5.5)].mean() < 0.1
    assert outlined[PLATE & (ASIDE > 7)].mean() > 0.97
    assert not suspected


@pytest.mark.parametrize(
    "factor",
    [1 + 0.7 * np.exp(-((ASIDE / 10) ** 2)), np.where((ASIDE < 6) & (HEIGHT > 1.6), 1.7, 1)],
    ids=["gradual", "superficial"],
)
def test_healthy_cartilage_that_is_as_bright_is_kept(factor):
    outlined, suspected = settled(factor)
    assert outlined[PLATE].mean() > 0.97
    assert not suspected


def test_a_faint_hole_stays_outlined_and_is_suspected_where_it_lies():
    outlined, [suspected] = settled(hole(1.36))
    assert outlined[PLATE].mean() > 0.97
    assert np.linalg.norm(suspected.voxels.mean(0) - [0, 0, 26]) < 1.5
    assert suspected.volume == pytest.approx(np.pi * 6**2 * 2.4, rel=0.35)


@pytest.mark.parametrize(
    ("fluid", "kept", "count"), [(0.3, True, 0), (0.55, True, 1), (0.8, False, 0)]
)
def test_the_networks_own_defect_is_judged_as_a_whole(fluid, kept, count):
    outlined, suspected = settled(1.0, fluid * (ASIDE < 6))
    assert outlined[PLATE & (ASIDE < 5.5)].mean() == pytest.approx(float(kept), abs=0.04)
    assert len(suspected) == count


def test_a_whole_plate_of_fluid_has_no_rim_and_is_suspected():
    outlined, [suspected] = settled(hole(1.5, radius=99))
    assert suspected.volume == pytest.approx(outlined.sum() * GRID.voxel_volume, rel=0.4)
