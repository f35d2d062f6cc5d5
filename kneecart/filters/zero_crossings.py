"""Zero crossings of a Laplacian (Öztürk 2016, section 5.1.2)."""

from collections.abc import Iterator, Sequence

import numpy as np

from kneecart.image.volume import Array


def crossing_jumps(laplacian: Array, axes: Sequence[int] = (0, 1, 2)) -> Array:
    """Compute, at each voxel of a 3-D Laplacian, the largest jump across a change of sign.

    There are two cases. A negative voxel crosses to any positive neighbour along `axes`. A voxel of
    exactly 0 crosses between two opposite neighbours of different sign; their jump spans two steps,
    so it is halved. All other voxels get 0.
    """
    jumps = np.zeros_like(laplacian)
    for axis in axes:
        # Plane by plane, so that the temporaries stay in the processor's cache.
        order = (int(axis == 0), axis, 1 if axis == 2 else 2)
        for values, out in zip(laplacian.transpose(order), jumps.transpose(order), strict=True):
            _raise_to_jumps(values, out)
    return jumps


def _raise_to_jumps(values: Array, out: Array) -> None:
    """Raise `out` to the jumps along the first axis of `values`."""
    negative, positive = values < 0, values > 0
    step = np.abs(values[1:] - values[:-1])
    np.maximum(out[:-1], step * (negative[:-1] & positive[1:]), out=out[:-1])
    np.maximum(out[1:], step * (negative[1:] & positive[:-1]), out=out[1:])
    opposed = (negative[:-2] & positive[2:]) | (positive[:-2] & negative[2:])
    between = opposed & (values[1:-1] == 0)
    if between.any():
        half = (step[:-1][between] + step[1:][between]) / 2
        out[1:-1][between] = np.maximum(out[1:-1][between], half)


def crossing_indices(laplacian: Array, edges: Array, axes: Sequence[int] = (0, 1, 2)) -> Array:
    """Interpolate the fractional indices `(n, 3)` at which the Laplacian is 0 beside the edges.

    `edges` is a boolean mask. An edge voxel gives one point for each neighbour that it crosses to.
    """
    voxels = np.argwhere(edges)
    values = laplacian[edges]
    return np.vstack([voxels[values == 0], *_interpolated(laplacian, voxels[values < 0], axes)])


def _interpolated(laplacian: Array, voxels: Array, axes: Sequence[int]) -> Iterator[Array]:
    here = laplacian[tuple(voxels.T)]
    for step in (sign * np.eye(3, dtype=int)[axis] for axis in axes for sign in (-1, 1)):
        there = laplacian[tuple(np.clip(voxels + step, 0, np.array(laplacian.shape) - 1).T)]
        crosses = there > 0
        yield voxels[crosses] + step * (here[crosses] / (here[crosses] - there[crosses]))[:, None]
