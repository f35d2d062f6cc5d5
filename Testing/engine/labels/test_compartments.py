import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import positions

from kneecart.image.volume import Grid, Volume
from kneecart.labels.compartments import split_compartments
from kneecart.labels.structures import LTC, MTC, TIBIA


def plateau(degrees, plates):
    grid = Grid.around([0, 0, -10], (40, 90, 100), 1.0)
    x, y, z = np.moveaxis(
        positions(grid) @ Rotation.from_euler("z", degrees, degrees=True).as_matrix(), -1, 0
    )
    labels = np.where((np.hypot(x / 38, y / 24) < 1) & (z < 0), TIBIA, 0).astype(np.uint8)
    for label in plates:
        labels[(np.hypot(x - (19 if label == MTC else -19), 0.8 * y) < 16) & (z > 0) & (z < 2)] = (
            label
        )
    return Volume(labels, grid.affine)


@pytest.mark.parametrize("degrees", [-25, 0, 25])
@pytest.mark.parametrize("plates", [(MTC, LTC), (MTC,), (LTC,), ()])
def test_plates_are_told_apart_even_when_one_is_gone(degrees, plates):
    truth = plateau(degrees, plates)
    merged = truth.with_array(np.where(truth.array == LTC, MTC, truth.array))
    assert np.array_equal(split_compartments(merged), truth.array)
