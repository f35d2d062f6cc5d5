import numpy as np
import pytest

from kneecart.image.volume import Grid, Volume
from kneecart.labels.structures import FC, FEMUR
from kneecart.methods.auto.augmentation import cut_defects, fluid_signal

NOISE = 0.05


def layers(fluid):
    """Bone, 4 mm of cartilage and fluid, under a coil whose gain doubles across the scan."""
    grid = Grid.around(np.zeros(3), (30, 200, 200), (0.5, 0.5, 0.5))
    labels = np.zeros(grid.shape, np.uint8)
    labels[:10], labels[10:18] = FEMUR, FC
    gain = np.geomspace(0.7, 1.4, 200)
    signal = np.choose(labels, [fluid, 0.15, 1.0]) + np.random.default_rng(0).normal(
        0, NOISE, grid.shape
    )
    return (
        Volume(np.abs(signal * gain).astype(np.float32), grid.affine),
        Volume(labels, grid.affine),
        gain,
    )


@pytest.mark.parametrize(("fluid", "least", "most"), [(2.0, 1.3, 2.1), (0.5, 0.25, 0.6)])
def test_defects_take_the_scans_own_fluid_and_keep_its_noise(fluid, least, most):
    image, labels, gain = layers(fluid)
    found = fluid_signal(image, labels)
    assert found == pytest.approx(fluid, abs=0.2)
    cartilage = labels.array == FC
    after, kept = cut_defects(image, cartilage, found, 0.3, np.random.default_rng(1))
    gone = cartilage & (kept < 0.5)
    assert 0.15 < gone[10:18].mean() < 0.45
    relative = after / gain
    assert least < np.median(relative[gone]) < most
    assert np.median(relative[cartilage & ~gone]) == pytest.approx(1, abs=0.02)
    assert np.array_equal(after[:7], image.array[:7])
    inner = gone[13] & gone[14]
    assert np.std((relative[13] - relative[14])[inner]) > NOISE
