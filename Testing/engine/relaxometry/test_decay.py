"""The fit, the noise and the DESS's formula, against SciPy and known times."""

import numpy as np
import pytest
from scipy import optimize, stats

import kneecart
from kneecart.image.volume import Volume
from kneecart.relaxometry.decay import fit_decay, mean_magnitude
from kneecart.relaxometry.dess import Dess
from kneecart.relaxometry.mapping import map_dess
from kneecart.relaxometry.noise import estimate_noise
from kneecart.relaxometry.settings import RelaxSettings

PROTOCOLS = {
    "t1rho": [1, 10, 30, 60],
    "t2": [10, 20, 30, 40, 50, 60, 70],
}


def noisy(signals, noise, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(0, noise, (2, *signals.shape))
    return np.hypot(signals + real, imaginary).astype(np.float32)


def test_the_mean_magnitude_is_that_of_rices_distribution():
    signals = np.linspace(0, 40, 81)
    exact = stats.rice.mean(signals / 3, scale=3)
    assert mean_magnitude(signals, 3) == pytest.approx(exact, rel=0.014)


def test_the_fit_finds_scipys_least_squares():
    times = np.array([4.0, 10, 25, 45, 80])
    truths = np.random.default_rng(1).uniform(20, 80, 40)
    signals = noisy(900 * np.exp(-times[:, None] / truths), 30)

    def curve(time, level, constant):
        return mean_magnitude(level * np.exp(-time / constant), 30)

    fit = fit_decay(times, signals, 30)
    for voxel, signal in enumerate(signals.T):
        best = optimize.curve_fit(curve, times, signal, (900, 40))[0]
        assert fit.time[voxel] == pytest.approx(best[1], rel=2e-3)
        left = ((signal - curve(times, *best)) ** 2).mean()
        assert fit.r2[voxel] == pytest.approx(1 - left / signal.var(), abs=1e-3)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_exact_signals_give_exact_times_at_any_scale(scale):
    times, truths = np.array([0.0, 10, 40, 80]), np.array([5.0, 20, 80, 300])
    fit = fit_decay(times, scale * np.exp(-times[:, None] / truths))
    assert fit.time == pytest.approx(truths, rel=1e-3)


@pytest.mark.parametrize("air", [True, False], ids=["with air", "air blanked"])
@pytest.mark.parametrize("kind", PROTOCOLS)
def test_times_of_20_to_80_ms_are_within_3_percent_at_a_ratio_of_20(kind, air):
    truths, times = np.array([20, 35, 50, 65, 80]), np.array(PROTOCOLS[kind])
    signals = np.zeros((5, 96, 96, len(times)))
    signals[:, 16:] = (1000 * np.exp(-times / truths[:, None]))[:, None, None]
    images = noisy(signals, 50) * (air | (signals > 0))

    result = kneecart.relax(Volume(images, np.eye(4)), kind=kind, times=times)

    tissue = result.map.array[:, 16:]
    assert np.nanmean(tissue, (1, 2)) == pytest.approx(truths, rel=0.03)
    assert np.nanmedian(tissue, (1, 2)) == pytest.approx(truths, rel=0.03)
    assert np.isnan(tissue).mean((1, 2)).max() < 0.1
    assert np.isnan(result.map.array[:, :16]).mean() > 0.995
    assert result.noise == pytest.approx(50, rel=0.08)


def test_a_voxel_that_is_no_number_at_one_time_gets_no_value():
    images = np.tile(np.exp(-np.array([1, 10, 30, 60]) / 30), (3, 4, 5, 1))
    images[1, 2, 3, -1] = np.nan
    values = kneecart.relax(Volume(images, np.eye(4)), times=[1, 10, 30, 60]).map.array
    assert np.argwhere(np.isnan(values)).tolist() == [[1, 2, 3]]


def test_a_plain_fit_takes_the_floor_for_a_slow_decay():
    times = np.arange(2, 9) * 10.0
    signals = noisy(np.tile(20 * np.exp(-times[:, None] / 20), 5000), 1)
    assert np.nanmedian(fit_decay(times, signals).time) > 22
    assert np.nanmedian(fit_decay(times, signals, 1).time) == pytest.approx(20, rel=0.02)


def test_the_floor_of_several_coils_is_read_from_the_air():
    times, signals = np.array([10.0, 30, 60]), np.zeros((4, 3, 4, 64, 64))
    signals[0, :, :, 32:] = 500 * np.exp(-times / 30)[:, None, None, None]
    images = np.sqrt((noisy(signals, 10) ** 2).sum(0))
    assert estimate_noise(times, list(images)) == pytest.approx(20, rel=0.05)


@pytest.mark.parametrize(("spoiler", "t2"), [((3132, 1760), 33.27), ((0, 0), 32.79)])
def test_a_dess_gives_the_t2_of_its_formula(spoiler, t2):
    values = Dess(25, 7.48, 30, *spoiler).t2(np.array([1000.0, 1000, 0]), np.array([300.0, 990, 0]))
    assert values[0] == pytest.approx(t2, abs=0.005)
    assert np.isnan(values[1:]).all()


@pytest.mark.parametrize("t2", [20, 80])
def test_a_noisy_desss_mean_and_median_are_within_three_percent(t2):
    exact = 20 * np.array([1, 0.3 * np.exp(35.04 * (1 / 32.79 - 1 / t2))])[:, None]
    real, imaginary = np.random.default_rng(0).standard_normal((2, 2, 40_000))
    echoes = np.hypot(exact + real, imaginary)
    times = map_dess(Dess(25, 7.48, 30, 0, 0), echoes, 1.0, RelaxSettings()).times
    assert [np.nanmean(times), np.nanmedian(times)] == pytest.approx([t2, t2], rel=0.03)
