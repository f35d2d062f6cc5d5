"""The joint model of the plates' positions, and the lost tissue."""

from dataclasses import replace

import numpy as np
import pytest
from support import dice, positions

from kneecart.image.volume import Grid, Volume
from kneecart.labels.structures import FC, LTC, MTC, PC, PLATES
from kneecart.methods.aam import terms
from kneecart.methods.aam.error_maps import measure_error_depths
from kneecart.methods.aam.joint import NO_FACES, Expectation, JointModel, learn_joint_model
from kneecart.methods.aam.lost_tissue import find_lost_tissue
from kneecart.methods.aam.method import attach_lost_tissue, fit_model
from kneecart.methods.aam.settings import AamSettings
from kneecart.methods.base import Prediction
from kneecart.progress import silent
from kneecart.shape.distribution import ShapeModel
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import Mesh
from kneecart.shape.pose import motion_about, transform_points
from kneecart.shape.surfaces import extract_surface
from kneecart.workflows.appearance.lost_tissue import estimate_lost_tissue
from kneecart.workflows.models import load_model

CENTRES = {FC: [0, 0, 20], MTC: [20, 0, 0], LTC: [-20, 0, 0], PC: [0, -40, 35]}
CLOUD = np.random.default_rng(0).uniform(-10, 10, (100, 3))
GRID = Grid.around([0, 0, 0], (20, 80, 80), 0.5)
RADII = np.hypot(*np.moveaxis(positions(GRID)[..., :2], -1, 0))
HEIGHTS = np.abs(positions(GRID)[..., 2])
DISC = Volume((RADII < 17) & (HEIGHTS < 1.5), GRID.affine)


def made_up_knee(width, rng):
    """Its tibial plates move apart together, and it lies anywhere."""
    pose = motion_about(np.zeros(3), rng.normal(0, [0.2] * 3 + [20] * 3 + [0.08]))
    apart = {MTC: [width, 0, 0], LTC: [-width, 0, 0]}
    return {
        plate: Mesh(transform_points(pose, CLOUD + centre + apart.get(plate, 0)), NO_FACES)
        for plate, centre in CENTRES.items()
    }


def test_the_joint_model_puts_a_plate_where_the_others_imply():
    rng = np.random.default_rng(1)
    learned = learn_joint_model([made_up_knee(width, rng) for width in np.linspace(-8, 8, 7)])
    model, knee = JointModel.from_arrays(learned.as_arrays()), made_up_knee(7, rng)
    expected = model.expect(MTC, knee | {MTC: knee[PC]})
    assert np.abs(expected.points - knee[MTC].vertices[expected.vertices]).max() < 1.5
    assert model.expect(MTC, {PC: knee[PC]}) is None


def test_two_knees_or_one_plate_give_no_joint_model():
    knees = [made_up_knee(0, np.random.default_rng(seed)) for seed in range(3)]
    assert learn_joint_model(knees[:2]) is None
    assert learn_joint_model([{FC: knee[FC]} for knee in knees]) is None


def test_the_constraint_alone_moves_a_plate_to_its_expected_pose():
    fit = ShapeFit.at(ShapeModel(Mesh(CLOUD, NO_FACES), np.zeros((1, 100, 3))), np.eye(4))
    goal = transform_points(motion_about(np.zeros(3), np.array([0.2, 0, 0, 3, -2, 1, 0.1])), CLOUD)
    expected = Expectation(np.arange(30), goal[:30], 1.5, 1.5)
    for _ in range(30):
        fit = fit.step(*map(np.concatenate, zip(*terms.joint_terms(fit, expected), strict=True)))
    assert np.abs(fit.mesh.vertices - goal).max() < 0.05


def test_lost_tissue_is_a_hole_and_not_the_skin_that_a_fit_misses():
    left = DISC.array & (RADII > 6) & (HEIGHTS < 1)
    lost = find_lost_tissue(
        {MTC: extract_surface(DISC, 0.5)}, DISC.with_array(np.uint8(MTC) * left)
    )
    assert dice(lost.array == MTC, DISC.array & (RADII <= 6)) > 0.85
    assert not lost.array[RADII > 7.5].any()


def test_errors_stay_shallow_where_a_mesh_is_squeezed_to_a_point():
    mesh = extract_surface(DISC, 1.0)
    squeezed = np.where(mesh.vertices[:, :1] > 8, [19, 0, 0], mesh.vertices)
    found = DISC.with_array(DISC.array | ((RADII < 19.5) & (HEIGHTS < 1.5)))
    assert measure_error_depths(mesh.with_vertices(squeezed), found, DISC.array).max() < 60


def lost_volumes(knee, labels, model):
    fits = fit_model(knee[0], knee[1].with_array(labels), model, AamSettings(), silent)
    prediction = attach_lost_tissue(Prediction(labels, PLATES), knee[0], labels, fits, model)
    return np.bincount(prediction.extras.lost_tissue.array.ravel(), minlength=PC + 1)


@pytest.mark.parametrize("share", [0.5, 1])
def test_a_plate_worn_from_its_edge_or_away_counts_as_lost(knee, share):
    labels, depths = knee[1].array * np.isin(knee[1].array, PLATES), knee[1].points_of(MTC)[:, 1]
    gone = depths <= np.quantile(depths, share)
    labels[labels == MTC] = np.where(gone, 0, MTC)
    lost = lost_volumes(knee, labels, load_model("aam", None))
    assert lost[MTC] == pytest.approx(gone.sum(), rel=0.5)
    assert lost[[FC, LTC, PC]].sum() < 0.1 * gone.sum()


def test_a_model_without_a_joint_model_fits_each_plate_alone(knee):
    model, labels = load_model("aam", None), knee[1].array * np.isin(knee[1].array, (MTC, LTC, PC))
    older = replace(model, arrays={k: v for k, v in model.arrays.items() if "joint" not in k})
    old, alone, joint = (
        fit_model(knee[0], knee[1].with_array(labels), own, settings, silent)[PC].mesh.vertices
        for own, settings in (
            (older, AamSettings()), (model, AamSettings(joint=False)), (model, AamSettings()),
        )
    )  # fmt: skip
    assert np.array_equal(old, alone)
    assert not np.allclose(joint, alone, atol=0.01)


def test_a_hole_in_a_readers_labels_is_measured(knee):
    labels, points = knee[1].array.copy(), knee[1].points_of(PC)
    centre = points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]
    gone = np.linalg.norm(points - centre, axis=1) < 7
    labels[labels == PC] = np.where(gone, 0, PC)
    lost = estimate_lost_tissue((knee[0], knee[1].with_array(labels)), side="right")
    assert lost.pop("PC") == pytest.approx(gone.sum() * knee[1].grid.voxel_volume, rel=0.4)
    assert max(lost.values()) < 50
