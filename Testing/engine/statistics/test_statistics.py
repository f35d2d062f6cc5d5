"""The statistics of groups, against SciPy's own tests, brute force and published numbers."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from kneecart.statistics.estimates import difference, estimate
from kneecart.statistics.outliers import robust_scores
from kneecart.statistics.permutation import permutation_test
from kneecart.statistics.sample_size import knees_per_arm


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_single_knees_get_students_interval_and_welchs_test(rng):
    values, first = rng.normal(2, 0.3, (25, 3)), np.arange(25) < 10
    values[[1, 20], 1] = np.nan
    found, between = estimate(values, np.arange(25)), difference(values, np.arange(25), first)
    for n, column in enumerate(values.T):
        known = np.isfinite(column)
        assert (found.n[n], found.sd[n]) == pytest.approx((known.sum(), column[known].std(ddof=1)))
        alone = stats.ttest_1samp(column[known], 0)
        assert found.interval[:, n] == pytest.approx(alone.confidence_interval())
        welch = stats.ttest_ind(column[known & first], column[known & ~first], equal_var=False)
        assert between.p[n] == pytest.approx(welch.pvalue)
        assert between.interval[:, n] == pytest.approx(welch.confidence_interval())


def test_a_second_knee_that_is_a_copy_narrows_no_interval(rng):
    values = rng.normal(-0.1, 0.2, (30, 2))
    once = estimate(values, np.arange(30))
    twice = estimate(np.vstack([values, values]), np.tile(np.arange(30), 2))
    assert (list(twice.n), list(twice.people)) == ([60, 60], [30, 30])
    assert twice.design_effect == pytest.approx(2, rel=0.1)
    assert np.ptp(twice.interval, 0) == pytest.approx(np.ptp(once.interval, 0), rel=0.05)
    assert np.ptp(twice.srm_interval, 0) == pytest.approx(np.ptp(once.srm_interval, 0), rel=0.05)


def test_a_knee_in_each_group_gives_the_paired_test(rng):
    control = rng.normal(2, 0.5, 15)
    treated = control + rng.normal(0.1, 0.05, 15)
    values, people = np.r_[treated, control][:, None], np.tile(np.arange(15), 2)
    found = difference(values, people, np.arange(30) < 15)
    paired = stats.ttest_rel(treated, control).confidence_interval()
    assert found.interval[:, 0] == pytest.approx(paired, abs=0.002)


@pytest.mark.filterwarnings("error")
def test_too_few_or_equal_values_give_nan_and_no_warning():
    values = np.array([[np.nan, 1, 0.1], [np.nan, np.nan, 0.1], [np.nan, np.nan, 0.1]])
    for people in ([0, 1, 2], [0, 0, 1], [0, 0, 0]):
        found = estimate(values, np.array(people))
        assert list(found.n) == [0, 1, 3]
        assert np.isnan([*found.sd[:2], *found.srm, *found.interval[:, :2].flat]).all()
        assert np.isnan(difference(values, np.array(people), np.arange(3) == 0).p).all()
        assert np.isnan(permutation_test(values, np.array(people), np.arange(3) == 0, 99).p).all()


def test_the_map_test_agrees_with_trying_every_grouping(rng):
    maps, first = rng.normal(2, 0.3, (10, 12)), np.arange(10) < 5
    maps[first, :3] += [1.2, 0.6, 0.3]
    maps[0, 1] = np.nan

    def t(chosen):
        halves = np.ma.masked_invalid(maps[chosen]), np.ma.masked_invalid(maps[~chosen])
        return stats.mstats.ttest_ind(*halves, equal_var=False).statistic.data

    largest = np.array([abs(t(np.isin(range(10), c))).max() for c in combinations(range(10), 5)])
    found = permutation_test(maps, np.arange(10), first, 9999)
    assert found.t == pytest.approx(t(first), abs=1e-3)
    assert found.p == pytest.approx((largest[:, None] >= abs(t(first)) - 1e-9).mean(0), abs=0.015)


@pytest.mark.parametrize(
    "first", [np.arange(24) < 12, np.arange(24) % 2 == 0, np.arange(24) % 6 < 3]
)
def test_with_no_effect_and_two_like_knees_5_percent_of_studies_show_one(rng, first):
    people, found = np.arange(24) // 2, 0
    for seed in range(400):
        maps = rng.normal(size=(12, 20))[people] + 0.5 * rng.normal(size=(24, 20))
        found += (permutation_test(maps, people, first, 39, seed).p <= 0.05).any()
    assert stats.binomtest(found, 400, 0.05).pvalue > 0.01


@pytest.mark.parametrize(("effect", "knees"), [(0.2, 394), (0.5, 64), (-0.8, 26), (100, 2)])
def test_the_knees_per_arm_are_those_of_the_power_tables(effect, knees):
    assert knees_per_arm(effect * 0.2, 0.2, 0.8) == knees


def test_two_like_knees_need_more_and_no_effect_has_no_size():
    assert knees_per_arm(0.5, 1, 0.8, design_effect=1.5) == 96
    assert [knees_per_arm(0, 1, 0.8), knees_per_arm(1, np.nan, 0.8)] == [None, None]


def test_an_outlier_is_held_against_its_own_group(rng):
    groups = np.arange(40) % 2
    values = groups + rng.uniform(-0.1, 0.1, 40)
    values[[0, 1]] = 1, np.nan
    assert list(np.flatnonzero(abs(robust_scores(values, groups)) > 3.5)) == [0]
    assert np.isnan(robust_scores(values[:5], groups[:5])).all()
