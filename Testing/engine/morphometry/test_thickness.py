import numpy as np
import pytest
from support import positions

from kneecart.anatomy.labelled_bones import BoneSurface
from kneecart.image.volume import Grid, Volume
from kneecart.labels.structures import PATELLA, PC
from kneecart.morphometry.measures import plate_values
from kneecart.morphometry.plates import PlateMap, SubchondralArea
from kneecart.morphometry.thickness import Cartilage, smooth_voxel_steps

RADIUS, OPENING = 24.0, np.radians(50)
GRIDS = {"OAI": (0.365, 0.365, 0.7), "1.5 mm slices": (0.31, 0.31, 1.5)}


def measured(spacing, thickness, gap=0.0, taper=False):
    """A cap of cartilage on a ball."""
    grid = Grid.around([0.11, 0.07, 13.2], np.divide((38, 60, 60), spacing).astype(int), spacing)
    points = positions(grid)
    radii = np.linalg.norm(points, axis=-1)
    angle = np.arccos(points[..., 2] / radii) / OPENING
    height = radii - RADIUS - gap
    cap = (angle < 1) & (height >= 0) & (height < thickness * (1 - taper * angle**4))
    labels = Volume(np.where(radii < RADIUS, PATELLA, PC * cap).astype(np.uint8), grid.affine)
    mesh = smooth_voxel_steps(BoneSurface.of(labels, PATELLA, 0.7).mesh)
    cartilage = Cartilage.on(mesh, labels.with_array(cap))
    return plate_values(
        PC, PlateMap(SubchondralArea(mesh, cartilage.covered * 1.0, None), cartilage)
    )["P"]


def cap_area(radius):
    return 2 * np.pi * radius**2 * (1 - np.cos(OPENING)) / 100


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("thickness", [1, 2, 4])
def test_a_shell_has_its_thickness_and_areas(grid, thickness):
    values = measured(GRIDS[grid], thickness)
    assert values["ThCcAB"] == pytest.approx(thickness, abs=0.05)
    assert values["cAB"] == pytest.approx(cap_area(RADIUS), 0.03)
    assert values["AC"] == pytest.approx(cap_area(RADIUS + thickness), 0.03)


def test_a_gap_under_the_cartilage_is_not_thickness():
    assert measured(GRIDS["OAI"], 2, gap=0.7)["ThCcAB"] == pytest.approx(2, abs=0.05)


def test_a_tapering_plate_has_the_mean_of_the_shortest_distances():
    angles = np.linspace(0, 1, 1500)
    heights = 3 * (1 - angles**4)
    curves = [(RADIUS + h) * np.exp(1j * angles * OPENING) for h in (0, heights)]
    apart = np.abs(curves[0][:, None] - curves[1])
    areas = [curve.imag * np.abs(np.gradient(curve)) for curve in curves]
    exact = (
        np.average(apart.min(1), weights=areas[0]) + np.average(apart.min(0), weights=areas[1])
    ) / 2
    values = measured(GRIDS["OAI"], 3, taper=True)  # no voxel shows the thinnest rim
    assert values["ThCcAB"] * values["cAB"] / cap_area(RADIUS) == pytest.approx(exact, abs=0.05)
