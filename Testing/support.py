"""Helpers that many tests share."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kneecart.volume import Grid

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
REAL = SHARED / "data" / "real"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the maintainers' data in ../shared")


def dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def dice_by_label(first, second, labels=range(1, 8)):
    return np.array([dice(first == label, second == label) for label in labels])


def oblique_grid(shape, spacing, seed=0, centre=(0, 0, 0)):
    return Grid.around(centre, shape, spacing, Rotation.random(random_state=seed).as_matrix())


def positions(grid):
    """The LPS position of every voxel, `(z, y, x, 3)`."""
    return grid.points(np.moveaxis(np.indices(grid.shape), 0, -1))


def scorer():
    """The independent scorer in ../shared."""
    spec = importlib.util.spec_from_file_location("score", SHARED / "bench" / "score.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
