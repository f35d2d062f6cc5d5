import numpy as np
import pytest
from scipy import ndimage, optimize, special
from scipy.spatial.distance import cdist

from kneecart.image.masks import main_components
from kneecart.labels.structures import FC, MTC
from kneecart.methods.knn.classifier import KnnClassifier, SampleSet
from kneecart.methods.knn.growing import RegionGrowing
from kneecart.methods.knn.postprocess import Claim, resolve_overlaps
from kneecart.methods.knn.selection import forward_selection, merge_rankings
from kneecart.methods.knn.settings import KnnSettings
from kneecart.methods.knn.subsampling import log_selection_weights, subsample
from kneecart.methods.knn.weighting import learn_weights, soft_error_gradient


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def cloud(rng, count, columns=6):
    points = rng.normal(size=(count, columns)).astype("f4")
    return points, points[:, 1] + points[:, 4] ** 2 + 0.3 * rng.normal(size=count) > 1


@pytest.mark.parametrize(
    ("settings", "error"),
    [({"index": "kd-tree", "error_bound": 0}, 0.001), ({"index": "cells"}, 0.03)],
)
def test_votes_across_differently_scaled_sets_agree_with_brute_force(rng, settings, error):
    queries, _ = cloud(rng, 300)
    sets, distances, labels = [], [], []
    for unit in (1.0, 1.3):
        points, truth = cloud(rng, 6000)
        sets.append(
            SampleSet.of(points, truth, np.full(6, unit, "f4"), np.full(6, unit, "f4"), 250, rng)
        )
        distances.append(cdist(queries, points) / unit)
        labels.append(truth)
    expected = np.concatenate(labels)[np.argsort(np.hstack(distances))[:, :40]].mean(1)
    assert (
        np.abs(KnnClassifier(sets, KnnSettings(k=40, **settings))(queries) - expected).mean()
        < error
    )
    quantised = KnnClassifier([one.quantise() for one in sets], KnnSettings(k=40, **settings))
    assert np.abs(quantised(queries) - expected).mean() < 0.03


def test_cells_smaller_than_k_borrow_from_their_neighbours(rng):
    points, truth = cloud(rng, 300)
    tiny = SampleSet.of(points, truth, np.zeros(6, "f4"), np.ones(6, "f4"), 5, rng)
    assert np.allclose(KnnClassifier([tiny], KnnSettings(k=300))(points[:20]), truth.mean())


@pytest.mark.parametrize("seed", range(4))
def test_growing_finds_the_seeds_components_and_asks_about_no_voxel_twice(seed):
    rng = np.random.default_rng(seed)
    probability = special.ndtr(
        12 * ndimage.gaussian_filter(rng.normal(size=(20, 24, 22)), 1) - 1.5
    ).astype("f4")
    asked = []
    growth = RegionGrowing(
        probability.shape, lambda voxels: asked.append(voxels) or probability.take(voxels), 0.9
    )
    seeds = rng.integers(-2, 25, (400, 3))
    growth.add_seeds(seeds)
    growth.grow()
    numbered = ndimage.label(probability >= 0.9, np.ones((3, 3, 3)))[0]
    hit = numbered[tuple(seeds[((seeds >= 0) & (seeds < probability.shape)).all(1)].T)]
    assert growth.region.any()
    assert np.array_equal(growth.region, np.isin(numbered, hit[hit > 0]))
    assert np.bincount(np.concatenate(asked)).max() == 1
    shell = ndimage.binary_dilation(growth.region, np.ones((3, 3, 3)))
    assert np.array_equal(growth.probability[shell], probability[shell])


def test_ninety_votes_of_a_hundred_reach_the_threshold_and_seeding_gives_up(rng):
    growth = RegionGrowing(
        (9, 9, 9), lambda voxels: np.where(voxels == 364, 90, 89).astype("f4") / 100, 0.9
    )
    growth.sample_seeds(np.full(3, 4), np.full(3, 2), 100, rng)
    assert np.argwhere(growth.region).tolist() == [[4, 4, 4]]


def slab():
    plate = np.zeros((90, 40, 40), bool)
    plate[:2] = True
    return plate


@pytest.mark.parametrize(("technique", "sparseness"), [("vc-sparse", 0.9), ("vc-dense", 0.67)])
def test_vicinity_weights_are_those_of_repeated_dilation(technique, sparseness):
    ball = np.linalg.norm(np.indices((5, 5, 5)) - 2, axis=0) <= 2
    current, expected, weight = slab(), np.zeros(slab().shape), 1.0
    while not current.all():
        dilated = ndimage.binary_dilation(current, ball)
        weight *= sparseness
        expected[dilated & ~current], current = weight, dilated
    assert np.allclose(
        np.exp(log_selection_weights(slab(), technique))[2:], expected[2:], rtol=1e-4
    )


@pytest.mark.parametrize("technique", ["uniform", "gaussian", "vc-sparse", "vc-dense"])
def test_subsampling_is_a_weighted_draw_without_replacement(rng, technique):
    plate = slab()
    voxels, labels = subsample(plate, technique, "equal", 10**9, rng)
    assert np.array_equal(voxels[labels], np.flatnonzero(plate))
    assert len(np.unique(voxels)) == 2 * plate.sum()
    weights = np.exp(log_selection_weights(plate, technique).astype(float)) * ~plate
    expected = rng.choice(plate.size, plate.sum(), False, weights.ravel() / weights.sum())
    assert voxels[~labels].mean() == pytest.approx(expected.mean(), rel=0.06)
    assert np.bincount(subsample(plate, technique, "equal", 1000, rng)[1]).tolist() == [500, 500]


def test_matched_background_is_as_dense_at_the_plate_as_the_plate(rng):
    voxels, _ = subsample(slab(), "vc-sparse", "matched", 20_000, rng)
    layers = np.bincount(voxels // 1600)
    assert len(voxels) == pytest.approx(20_000, rel=0.03)
    assert np.allclose(layers[:6] / layers[:2].mean(), [1, 1, 1, 1, 0.9, 0.9], atol=0.12)


def test_selection_and_weighting_find_the_features_that_matter(rng):
    points, truth = cloud(rng, 900, 10)
    assert set(forward_selection(points, truth, 2)) == {1, 4}
    assert set(np.argsort(learn_weights(points, truth, np.arange(900) % 3, rng))[-2:]) == {1, 4}


def test_the_weights_gradient_is_that_of_the_soft_vote(rng):
    (asked, truth), (known, labels) = cloud(rng, 20), cloud(rng, 50)

    def error(weights):
        vote = special.softmax(-cdist(asked * weights, known * weights, "sqeuclidean"), 1) @ labels
        return np.mean((vote - truth) ** 2)

    weights = rng.uniform(0.3, 1, 6)
    found = soft_error_gradient(
        weights, asked, known, truth * 1.0, labels * 1.0, np.zeros((20, 50), bool)
    )
    assert np.allclose(found, optimize.approx_fprime(weights, error), atol=1e-5)


def test_consensus_prefers_shared_features_then_shared_families():
    rankings = [["cx", "Izz_1.1", "H1_0.65"], ["Iy_2.5", "H1_0.65", "Izz_2.5"], ["cy"]]
    assert merge_rankings(rankings, 4) == ["H1_0.65", "Izz_1.1", "Izz_2.5", "cx"]


def test_sizeable_pieces_stay_unless_only_the_largest_is_wanted():
    region = np.array([1] * 20 + [0] + [1] * 5 + [0, 1], bool).reshape(1, 1, -1)
    assert [main_components(region, share).sum() for share in (1, 0.1, 0)] == [20, 25, 26]


def test_a_voxel_claimed_twice_goes_to_the_more_probable_plate_and_crumbs_go():
    def claim(*probabilities):
        probability = np.array([[probabilities]], "f4")
        return Claim((slice(None),) * 3, probability > 0, probability)

    claims = {FC: claim(1, 1, 1, 0.9, 0.9, 1, 0, 0), MTC: claim(0, 0, 0, 1, 0.9, 0.9, 0, 0)}
    labels = resolve_overlaps(claims, (1, 1, 8), 1)
    assert labels.ravel().tolist() == [FC, FC, FC, MTC, MTC, 0, 0, 0]
