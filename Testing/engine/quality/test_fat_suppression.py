from dataclasses import replace

import numpy as np
import pytest

from kneecart.anatomy.mean_knee import mean_knee
from kneecart.quality.fat_suppression import marrow_is_bright
from kneecart.simulate.contrast import random_contrast
from kneecart.simulate.scans import Protocol, simulate_scan


def is_taken_for_unsuppressed(sequence, seed):
    image, labels = simulate_scan(
        mean_knee(), seed, Protocol(sequence, (2, 2, 1.6), (110, 120, 100))
    )
    return marrow_is_bright(labels, image)


@pytest.mark.parametrize("seed", range(4))
def test_only_unsuppressed_marrow_counts_as_bright_though_t2_weighting_darkens_the_cartilage(seed):
    t2 = random_contrast("t2", np.random.default_rng(seed))
    dark_cartilage = replace(t2, marrow=1.15, fat=1.2, muscle=1.15, deep_loss=0.8)
    assert not is_taken_for_unsuppressed(dark_cartilage, seed)
    assert is_taken_for_unsuppressed("unsuppressed", seed)
