"""Zero crossings of a Laplacian (Öztürk 2016, section 5.1.2)."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from kneecart.filters.peaks import neighbour_values
from kneecart.image.volume import Array, voxels_in


def crossing_jumps(laplacian: Array, axes: Sequence[int] = (0, 1, 2)) -> Array:
    """Compute, at each voxel of a 3-D Laplacian, the largest jump across a change of sign.

    There are two cases. A negative voxel crosses to any positive neighbour along `axes`. A voxel of
    exactly 0 crosses between two opposite neighbours of different sign; their jump spans two steps,
    so it is halved. All other voxels get 0.
    """
    highest = np.zeros_like(laplacian)  # of the neighbours
    for axis in axes:
        values, out = np.moveaxis(laplacian, axis, 0), np.moveaxis(highest, axis, 0)
        np.maximum(out[:-1], values[1:], out=out[:-1])
        np.maximum(out[1:], values[:-1], out=out[1:])
    beside_positive = highest > 0
    jumps = np.subtract(highest, laplacian, out=highest)
    jumps *= beside_positive & (laplacian < 0)
    zeros = voxels_in(beside_positive & (laplacian == 0))
    for axis in axes:
        before, after = (neighbour_values(laplacian, zeros, axis, step) for step in (-1, 1))
        half = np.abs(after - before) / 2 * (np.sign(before) * np.sign(after) < 0)
        jumps[tuple(zeros.T)] = np.maximum(jumps[tuple(zeros.T)], half)
    return jumps


def crossing_indices(laplacian: Array, edges: Array, axes: Sequence[int] = (0, 1, 2)) -> Array:
    """Interpolate the fractional indices `(n, 3)` at which the Laplacian is 0 beside the edges.

    `edges` is a boolean mask. An edge voxel gives one point for each neighbour that it crosses to.
    """
    voxels = voxels_in(edges)
    values = laplacian[edges]
    return np.vstack([voxels[values == 0], *_interpolated(laplacian, voxels[values < 0], axes)])


def _interpolated(laplacian: Array, voxels: Array, axes: Sequence[int]) -> Iterator[Array]:
    here = laplacian[tuple(voxels.T)]
    for axis, sign in product(axes, (-1, 1)):
        there = neighbour_values(laplacian, voxels, axis, sign)
        crosses = there > 0
        share = here[crosses] / (here[crosses] - there[crosses])
        yield voxels[crosses] + sign * np.eye(3)[axis] * share[:, None]
