import numpy as np
import pytest
from support import (
    dice_by_label,
    oblique_grid,
)

import kneecart
from kneecart import KneeCartError
from kneecart.image.orientation import MIRROR
from kneecart.image.resample import values_at
from kneecart.image.volume import Grid, Volume
from kneecart.labels.structures import (
    BONES,
    FC,
    PLATES,
    STRUCTURES,
)
from kneecart.methods.atlas.deformation import evaluate_lattice
from kneecart.methods.atlas.information import (
    BINS,
    interpolate_with_gradient,
    normalised_mutual_information,
)
from kneecart.methods.atlas.method import lattice_spacings
from kneecart.shape.warp import Lattice


def test_the_informations_slope_and_the_images_are_those_of_differences():
    rng = np.random.default_rng(0)
    fixed = rng.uniform(0, BINS - 2, 4000)
    moving, change = (
        np.clip(25 - fixed + rng.normal(0, 2, 4000), 0.1, BINS - 2),
        rng.normal(0, 1e-4, 4000),
    )
    value, slopes = normalised_mutual_information(fixed, moving)
    assert normalised_mutual_information(fixed, moving + change)[0] - value == pytest.approx(
        slopes @ change, 0.02
    )
    assert value > normalised_mutual_information(fixed, rng.permutation(moving))[0] + 0.1
    grid = oblique_grid((9, 9, 9), (2, 1, 1.5))
    volume, points = (
        Volume(rng.random(grid.shape, np.float32), grid.affine),
        grid.points(rng.integers(0, 8, (50, 3)) + 0.5),
    )
    values, gradient = interpolate_with_gradient(volume, points)
    assert np.allclose(
        values + 0.01 * gradient[:, 1], values_at(volume, points + [0, 0.01, 0]), atol=2e-4
    )


def test_a_lattice_on_a_grid_is_scipys_spline():
    lattice = Lattice(
        Grid.around([1, 2, 3], (5, 6, 7), 4), np.random.default_rng(0).normal(0, 1, (5, 6, 7, 3))
    )
    grid = Grid.around([0, 0, 0], (11, 12, 13), 3.1)
    points = grid.points(np.argwhere(np.ones(grid.shape, bool)))
    assert np.allclose(
        evaluate_lattice(lattice, grid).reshape(-1, 3), lattice(points) - points, atol=1e-5
    )


def test_the_same_knees_earlier_scan_is_a_good_atlas_for_all_its_structures(knee):
    left = [volume.moved(MIRROR) for volume in knee]
    motion = np.eye(4)
    motion[:3, 3] = [6, -9, 4]
    motion[0, 1] = 0.05
    earlier = [Volume(volume.array, motion @ volume.affine) for volume in left]
    settings = {"atlas_scan": earlier[0], "atlas_labels": earlier[1], "finest_grid": 10}
    result = kneecart.segment(left[0], method="atlas", side="left", settings=settings)
    assert result.structures == tuple(STRUCTURES)
    assert dice_by_label(result.labels.array, left[1].array, STRUCTURES).min() > 0.9


def test_an_atlas_without_cartilage_is_refused(knee):
    bones = knee[1].with_array(knee[1].array * np.isin(knee[1].array, BONES))
    settings = {"atlas_scan": knee[0], "atlas_labels": bones}
    with pytest.raises(KneeCartError, match="have no cartilage"):
        kneecart.segment(knee[0], method="atlas", side="right", settings=settings)


@pytest.mark.parametrize(
    ("finest", "spacings"), [(2.5, [20, 20, 10, 5, 2.5]), (15, [20, 15]), (20, [20, 20])]
)
def test_the_lattices_end_at_the_finest_grid(finest, spacings):
    assert lattice_spacings(finest) == pytest.approx(spacings)


def test_a_trained_atlas_carries_only_its_own_structures(study, knee):
    model = kneecart.train("atlas", study / "images", study / "labels")
    result = kneecart.segment(knee[0], model=model, side="right", settings={"finest_grid": 5})
    assert result.structures == PLATES
    assert dice_by_label(result.labels.array, knee[1].array, [FC]) > 0.6
