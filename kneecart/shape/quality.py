"""How good a shape model is (Davies 2002). Distances are mean point to point, in mm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array
from kneecart.shape.distribution import principal_components, procrustes_align

DRAWS = 100


@dataclass(frozen=True)
class ModelQuality:
    """The three usual measures of a shape model that keeps its first `modes` modes."""

    modes: int
    compactness: float
    """The share of the variance that they hold."""
    generalisation: float
    """The error in rebuilding a shape that was left out."""
    specificity: float
    """How far a random instance lies from the nearest training shape."""


def evaluate_shape_model(shapes: Sequence[Array]) -> list[ModelQuality]:
    """Measure the shape model of three or more corresponding shapes `(n, 3)`, mode by mode.

    Returns one record for each number of modes, up to two fewer than there are shapes. Large meshes
    are compared on about 2,000 of their vertices.
    """
    rows = procrustes_align(shapes)[:, :: max(len(shapes[0]) // 2000, 1)]
    mean, modes, _ = principal_components(rows, 1)
    variances = np.square(modes).sum((1, 2))
    rng, result = np.random.default_rng(0), []
    leave_one_out = [principal_components(np.delete(rows, n, 0), 1) for n in range(len(rows))]
    for count in range(1, min(len(modes), len(rows) - 2) + 1):
        errors = []
        for shape, (centre, known, _) in zip(rows, leave_one_out, strict=True):
            basis = known[:count].reshape(-1, shape.size).T
            rebuilt = basis @ np.linalg.lstsq(basis, (shape - centre).ravel())[0]
            errors.append(_distance(centre + rebuilt.reshape(-1, 3), shape))
        instances = mean + np.tensordot(rng.standard_normal((DRAWS, count)), modes[:count], 1)
        nearest = [_distance(instance, rows).min() for instance in instances]
        held = variances[:count].sum() / variances.sum()
        result.append(
            ModelQuality(count, float(held), float(np.mean(errors)), float(np.mean(nearest)))
        )
    return result


def _distance(first: Array, second: Array) -> Array:
    return np.linalg.norm(first - second, axis=-1).mean(-1)
