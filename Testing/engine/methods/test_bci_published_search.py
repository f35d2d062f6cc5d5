"""The paper's search on a flat plate, whose profiles and thickness model are known exactly."""

import numpy as np
import pytest
from scipy import special
from scipy.spatial import Delaunay
from support import dice_by_label

import kneecart
from kneecart.anatomy.mean_knee import mean_knee
from kneecart.anatomy.population import BoneModel
from kneecart.labels.structures import PLATES
from kneecart.methods.bci.interface import HEIGHTS, STEP, Interface
from kneecart.methods.bci.published_search import search_thickness_as_published
from kneecart.methods.bci.tissues import Gaussian
from kneecart.shape.mesh import Mesh
from kneecart.simulate.scans import Protocol, simulate_scan

XY = np.argwhere(np.ones((51, 51))) - 25.0
MESH = Mesh(np.column_stack([XY, np.zeros(len(XY))]), Delaunay(XY).simplices)
RADIUS = np.linalg.norm(XY, axis=1)
PLATE = np.abs(XY).max(1) <= 20
INNER = np.abs(XY).max(1) < 20
MEAN, TRUE, DARK = 2.0, 14 * STEP, 0.2
MODES = np.array([0.5 * np.ones(len(XY)), 0.8 * np.exp(-((RADIUS / 12) ** 2))])


def below(height):
    return special.expit((np.reshape(height, (-1, 1)) - HEIGHTS) / 0.08)


def profiles(thickness=TRUE):
    return DARK + (1 - DARK) * below(np.broadcast_to(thickness, len(XY)))


def search(signal, region=PLATE):
    model = BoneModel(None, PLATE * 1.0, np.full(len(XY), MEAN), MODES)
    vertices = np.flatnonzero(region)
    return search_thickness_as_published(
        Interface(MESH, model, vertices, signal[vertices], Gaussian(1, 0.1), None)
    )


@pytest.mark.parametrize("in_the_interface", [True, False])
def test_a_hole_is_bare_and_the_ring_around_it_keeps_its_thickness(in_the_interface):
    hole = RADIUS < 7
    found = search(profiles(np.where(hole, -1, TRUE)), PLATE & (in_the_interface | ~hole))
    assert not found[hole].any()
    assert found[INNER & ~hole] == pytest.approx(TRUE, abs=0.05)


def test_the_cartilages_surface_meets_the_bone_at_the_interfaces_margin():
    found = search(profiles())
    assert not found[~INNER].any()
    assert found[INNER] == pytest.approx(TRUE, abs=0.05)


def test_the_range_shrinks_until_a_stronger_edge_close_by_no_longer_pulls():
    signal = profiles()
    signal[::4] += 1.3 * below(TRUE - 4 * STEP)  # a bright deep layer, with a steeper fall
    assert search(signal)[INNER] == pytest.approx(TRUE, abs=0.05)


def test_half_must_be_cartilage_within_the_models_thickness_and_not_the_raw_edges():
    signal, film, streak = profiles(), np.flatnonzero(RADIUS == 5), np.flatnonzero(RADIUS == 13)
    signal[film] = profiles(1.2)[film]  # all cartilage up to its own edge
    signal[streak] += 9 * (below(6.2) - below(5.8))  # the best edge, far beyond the cartilage
    found = search(signal)
    assert not found[film].any()
    assert found[streak] == pytest.approx(TRUE, abs=0.05)


def test_the_probability_is_the_tissues_own_gaussian_and_1_above_its_mean():
    found = Gaussian(1, 0.1).probability(np.array([0.8, 0.9, 1, 1.7]))
    assert found == pytest.approx([np.exp(-2), np.exp(-0.5), 1, 1])
    assert not search(np.minimum(profiles(), 0.85)).any()


def test_the_setting_segments_a_knee_with_dark_fluid_as_in_the_paper():
    protocol = Protocol("spgr", (0.7, 0.7, 1.2), (110, 115, 100), wear=0, oddities=False)
    image, labels = simulate_scan(mean_knee(), 7, protocol)
    result = kneecart.segment(image, method="bci", settings={"search": "paper"})
    assert dice_by_label(result.labels.array, labels.array, PLATES).min() > 0.7


def test_a_bone_without_an_interface_is_bare():
    assert not search(profiles(), np.zeros(len(XY), bool)).any()
