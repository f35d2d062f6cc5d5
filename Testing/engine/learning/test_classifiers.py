import numpy as np
from sklearn.ensemble import RandomForestClassifier

from kneecart.learning import forest
from kneecart.learning.boosting import AdaBoost
from kneecart.learning.perceptron import Perceptron

POINTS = np.random.default_rng(0).normal([5, -3, 0], [2, 0.1, 1], (6000, 3)).astype(np.float32)
INSIDE = np.hypot((POINTS[:, 0] - 5) / 2, (POINTS[:, 1] + 3) / 0.1) < 1.2


def test_a_stored_forest_predicts_as_scikit_learns():
    stored = forest.RandomForest.from_arrays(
        forest.RandomForest.train(POINTS[:3000], INSIDE[:3000], 5, 1).as_arrays("a"), "a"
    )
    theirs = RandomForestClassifier(
        5,
        max_depth=forest.DEPTH,
        max_leaf_nodes=forest.LEAVES,
        min_samples_leaf=8,
        random_state=1,
        max_samples=3000,
    ).fit(POINTS[:3000], INSIDE[:3000])
    assert np.allclose(stored(POINTS[3000:]), theirs.predict_proba(POINTS[3000:])[:, 1], atol=1e-3)


def test_stumps_together_draw_a_slanted_plane():
    above = (POINTS[:, 0] - 5) / 2 + POINTS[:, 2] > 0
    boosted = AdaBoost.train(POINTS[:3000], above[:3000], 150)
    assert np.mean((boosted(POINTS[3000:]) > 0) == above[3000:]) > 0.94


def test_a_perceptron_draws_a_disc_in_the_features_own_units():
    network = Perceptron.train(
        POINTS[:3000], INSIDE[:3000], 600, np.random.default_rng(0), penalty=0.01
    )
    assert np.mean((network(POINTS[3000:]) > 0.5) == INSIDE[3000:]) > 0.97
