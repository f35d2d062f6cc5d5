"""Normalised mutual information (Studholme et al. 1999), and how it changes as points move."""

import numpy as np

from kneecart.image.volume import Array, Volume
from kneecart.shape.warp import cubic_weights

BINS = 28
BRIGHTEST = 1.8  # times the signal of muscle and cartilage


def to_bins(values: Array) -> Array:
    """Convert signal, relative to muscle and cartilage, to fractional histogram bins.

    The square root gives the dark tissues (cortex, marrow and fat) bins of their own.
    """
    return (np.sqrt(np.clip(values / BRIGHTEST, 0, 1)) * (BINS - 1.001)).astype(np.float32)


def interpolate_with_gradient(volume: Volume, points: Array) -> tuple[Array, Array]:
    """Interpolate a volume trilinearly at `points` `(n, 3)`, with the exact gradient of that.

    Returns the values `(n,)`, and their change per mm along x, y and z `(n, 3)`. Beyond an edge the
    volume continues level.
    """
    shape = np.array(volume.array.shape)
    wanted = volume.grid.indices(points).T
    indices = np.clip(wanted, 0, shape[:, None] - 1.001)
    cells = indices.astype(np.intp)
    z, y, x = (indices - cells).astype(np.float32)
    corners = np.ravel_multi_index(tuple(np.indices((2, 2, 2))), tuple(shape))
    cube = volume.array.take(np.ravel_multi_index(tuple(cells), tuple(shape)) + corners[..., None])
    along_z = cube[1] - cube[0]
    square = cube[0] + z * along_z
    along_y = square[1] - square[0]
    line, rising = square[0] + y * along_y, along_z[0] + y * (along_z[1] - along_z[0])
    slopes = np.array([line[1] - line[0], *(d[0] + x * (d[1] - d[0]) for d in (along_y, rising))])
    slopes *= (wanted == indices)[::-1]
    per_mm = np.linalg.inv(volume.affine[:3, :3]).astype(np.float32)
    return line[0] + x * slopes[0], slopes.T @ per_mm


def normalised_mutual_information(fixed: Array, moving: Array) -> tuple[float, Array]:
    """Measure how well one image's signal predicts the other's, whatever their contrasts.

    The measure is `(H(fixed) + H(moving)) / H(fixed, moving)`, where `H` is the entropy, and it
    grows as the images align. Both arguments are `(n,)`, in the units of `to_bins`. Each moving
    value is spread over four bins by a cubic B-spline, which makes the measure differentiable.

    Returns the measure, and its derivative by each moving value `(n,)`.
    """
    cells, t = np.divmod(moving, 1)
    columns = BINS + 3
    first_bin = np.rint(fixed).astype(np.intp) * columns + cells.astype(np.intp)
    index = first_bin[:, None] + np.arange(4)
    joint = np.bincount(index.ravel(), cubic_weights(t).ravel(), BINS * columns) / len(t) + 1e-12
    joint = joint.reshape(BINS, columns)
    both, first, second = (-(p * np.log(p)).sum() for p in (joint, joint.sum(1), joint.sum(0)))
    value = (first + second) / both
    gains = ((value * np.log(joint) - np.log(joint.sum(0))) / (both * len(t))).astype(np.float32)
    a, b, c, d = gains.take(index).T
    slopes = (b - a) * (1 - t) ** 2 / 2 + (c - b) * (0.5 + t * (1 - t)) + (d - c) * t**2 / 2
    return float(value), slopes
