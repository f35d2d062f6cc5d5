import numpy as np

from kneecart.image.quantiles import weighted_quantiles


def test_a_weight_counts_like_repeating_the_value():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=50), random.integers(0, 5, 50)
    shares = [0.01, 1 / 3, 0.5, 0.99, 1]
    expected = np.quantile(np.repeat(values, weights), shares, method="inverted_cdf")
    assert np.array_equal(weighted_quantiles(values, weights, shares), expected)
