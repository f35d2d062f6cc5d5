"""How `logismos` and `bci` judge the layer over a bone: its level, its thickness and its edge."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from support import dice_by_label, positions

import kneecart
from kneecart.anatomy.population import as_model, builtin_bones
from kneecart.image.masks import distance_to
from kneecart.image.volume import Grid, Volume
from kneecart.labels.structures import FC, FEMUR, PATELLA
from kneecart.methods.bci.edge_score import DECAY, EdgeScore
from kneecart.methods.bci.thickness import scores_from_arrays
from kneecart.methods.bonefirst.cartilage_signal import estimate_cartilage_signal, trend_of
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.methods.logismos import columns
from kneecart.workflows.models import load_model


def test_the_local_level_follows_a_gradual_change_but_not_a_hole():
    model = builtin_bones()[FEMUR]
    mesh, plate = model.shape.mean, model.cover > 0.95
    centre = mesh.vertices[plate][mesh.vertices[plate][:, 2].argmin()]

    def gain(points):
        return np.exp(0.25 * np.cos(points[..., 1] / 11))

    grid = Grid.covering(mesh.vertices[plate], 1.0, margin=8)
    points = positions(grid)
    hole = np.linalg.norm(points - centre, axis=-1) < 5
    image = Volume((gain(points) * np.where(hole, 2, 1)).astype(np.float32), grid.affine)
    errors = {
        trend: estimate_cartilage_signal(image, {FEMUR: mesh}, {FEMUR: model}, trend)[FEMUR]
        / gain(mesh.vertices)
        - 1
        for trend in ("constant", "local")
    }
    assert errors["local"][plate].std() < 0.4 * errors["constant"][plate].std()
    assert np.abs(errors["local"][np.linalg.norm(mesh.vertices - centre, axis=1) < 4]).max() < 0.12


def test_every_node_over_the_bone_is_classified_however_thin_the_training_knees_were():
    model = builtin_bones()[PATELLA]
    mesh, thin = model.shape.mean, replace(model, thickness=0.1 * model.thickness)
    grid = Grid.covering(mesh.vertices, 2.0, margin=14)
    scales = ScaleSpace.of(Volume(np.ones(grid.shape, np.float32), grid.affine))

    def always(features):
        return np.ones(features.shape[:-1])

    classifiers = columns.Classifiers(always, always, always, always)
    built = columns.build_columns(mesh, thin, classifiers, scales, np.ones(len(mesh.vertices)))
    assert (built.cartilage[model.cover > 0, columns.CENTRE :] == 1).all()


def test_logismos_outlines_cartilage_far_thicker_than_any_that_it_was_trained_on(knee):
    image, labels = knee
    plate = labels.points_of(FC)
    centre, thickness = plate[plate[:, 1].argmax()], 6.5
    height = distance_to(labels.with_array(labels.array == FEMUR))
    away = np.linalg.norm(positions(image.grid) - centre, axis=-1)
    top = np.interp(away, [12, 22], [thickness, 2])
    signal = 0.35 + 0.65 * special.expit((top - height) / 0.2)
    signal += np.random.default_rng(0).normal(0, 0.04, signal.shape)
    signal *= np.median(image.array[(labels.array == FC) & (away < 20)])
    painted = np.where((height > 1) & (height < top + 3) & (away < 22), signal, image.array)
    result = kneecart.segment(image.with_array(painted), method="logismos")
    outer_layer = (away < 9) & (height > thickness - 2) & (height < thickness - 0.7)
    assert (result.labels.array[outer_layer] == FC).mean() > 0.7
    assert not (result.labels.array[(away < 9) & (height > thickness + 1)] == FC).any()


def test_the_edge_scores_gradient_is_that_of_differences():
    rng = np.random.default_rng(0)
    terms, chosen, allowed = rng.normal(size=(40, 6, 5)), rng.integers(5, size=40), np.arange(6) < 5
    parts = [rng.normal(size=shape) for shape in (5, (5, 3), 3, 3)]
    changes = [rng.normal(0, 1e-7, part.shape) for part in parts]

    def loss(score):
        chances = special.log_softmax(score(terms)[:, allowed], axis=1)[np.arange(40), chosen]
        return DECAY / 2 * ((score.hidden**2).sum() + (score.output**2).sum()) - chances.mean()

    slopes = EdgeScore(*parts).gradient(terms, np.tile(allowed, (40, 1)), chosen)
    assert loss(EdgeScore(*map(np.add, parts, changes))) - loss(EdgeScore(*parts)) == pytest.approx(
        sum(map(np.vdot, slopes, changes)), rel=1e-4
    )


def test_the_edge_score_learns_a_choice_that_no_weighted_sum_can():
    rng = np.random.default_rng(0)
    terms = rng.normal(5, 3, (4000, 6, 2)).astype(np.float32)
    chosen = np.abs(terms[..., 0] - terms[..., 1]).argmin(1)
    score = EdgeScore.train(terms[:3000], np.ones((3000, 6), bool), chosen[:3000], rng)
    assert (score(terms[3000:]).argmax(1) == chosen[3000:]).mean() > 0.85


def test_a_bci_model_of_the_first_releases_layout_works(knee):
    """It has 28 weights in each round for all bones, and states no trend."""
    weights = [  # of that release's second round
        2.5, 1.8, -1.6, -6.2, -0.2, -1.4, -3.3, -7.7, 1.4, -1.6, 1.1, 0.2, 0.5, 2.4,
        -1.8, 1.9, -1.2, -0.1, -0.4, -1.1, 0.8, 2.3, 0.0, 5.7, -1.4, 0.8, -0.7, -3.4,
    ]  # fmt: skip
    new = load_model("bci", None)
    arrays = {name: array for name, array in new.arrays.items() if "_edge_" not in name}
    old = replace(
        new,
        values={"starts_from_outline": True},
        arrays=arrays | {"search_weights": np.tile(weights, (4, 1))},
        parts={"population": as_model(builtin_bones())},
    )
    terms = np.random.default_rng(0).random((3, 36))
    assert scores_from_arrays(old.arrays, "femur")[0](terms) == pytest.approx(
        terms[:, :28] @ weights
    )
    assert (trend_of(old), trend_of(new)) == ("linear", "local")
    assert (
        dice_by_label(kneecart.segment(knee[0], model=old).labels.array, knee[1].array, [FC]) > 0.8
    )
