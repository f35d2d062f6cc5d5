"""Local maxima over space and scale (Öztürk 2016, section 5.2.3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array

PEAK = np.dtype(
    [("index", "f8", 3), ("scale", "u1"), ("strength", "f4"), ("level", "f4"), ("lead", "f4")]
)
"""A local maximum: its fractional array `index`, the number of its `scale`, and its response.

`level` is that response's place in its scale's range, from 0 to 1 (equation 5.8). `lead` is by how
much it exceeds its best neighbour (equation 5.9).
"""
TIE = 1e-4  # relative; symmetric shapes have twin maxima that differ by rounding alone
ROUNDING = 1e-4  # responses below this are float32's noise on a flat region


@dataclass(frozen=True)
class Window:
    """How far around itself a peak must be the largest, and where peaks count."""

    axes: tuple[int, ...]
    reach: int
    """In voxels to either side, along each of `axes`."""
    scale_reach: int
    """In scales to either side."""
    wanted: Array | np.bool_
    """The voxels at which peaks count, or `True` for all."""

    @property
    def steps(self) -> Array:
        """The offsets `(n, 3)` of its voxels."""
        sizes = np.array([2 * self.reach + 1 if axis in self.axes else 1 for axis in range(3)])
        return np.argwhere(np.ones(sizes)) - sizes // 2


@dataclass(frozen=True)
class ScaleResponse:
    """One scale's 3-D response, its maxima's `voxels` `(n, 3)`, and those `located` sub-voxel."""

    response: Array
    voxels: Array
    located: Array


def spatial_maxima(response: Array, window: Window) -> Array:
    """Find the indices `(n, 3)` of the positive voxels that none in their window exceeds."""
    # Few voxels pass along the rows; only those are compared with the rest of their window.
    possible = (response > ROUNDING) & window.wanted
    along, mask = (np.moveaxis(array, window.axes[-1], 0) for array in (response, possible))
    mask[1:] &= along[1:] >= along[:-1]
    mask[:-1] &= along[:-1] >= along[1:]
    voxels = np.column_stack(np.unravel_index(np.flatnonzero(possible), response.shape))
    strength = response[possible]
    for step in sorted(window.steps, key=lambda step: np.abs(step).sum())[1:]:
        largest = strength >= _shifted(response, voxels, step)
        voxels, strength = voxels[largest], strength[largest]
    return voxels


def neighbour_values(array: Array, voxels: Array, axis: int, step: int) -> Array:
    """Read the values `step` voxels along an axis from `voxels` `(n, 3)`, stopping at the faces."""
    return _shifted(array, voxels, step * np.eye(3, dtype=int)[axis])


def _shifted(array: Array, voxels: Array, step: Array) -> Array:
    return array.take(np.ravel_multi_index(tuple((voxels + step).T), array.shape, "clip"))


def parabola_offsets(response: Array, voxels: Array, axes: Sequence[int]) -> Array:
    """Estimate the steps `(n, 3)`, in voxels, from maxima to the response's true tops.

    Along each axis, the top is that of the parabola through the maximum and its two neighbours.
    """
    offsets = np.zeros(voxels.shape)
    for axis in axes:
        before, here, after = (
            neighbour_values(response, voxels, axis, step) for step in (-1, 0, 1)
        )
        inner = (voxels[:, axis] > 0) & (voxels[:, axis] < response.shape[axis] - 1)
        offsets[:, axis] = (
            inner * (after - before) / np.maximum(2 * (2 * here - before - after), 1e-30)
        )
    return offsets


def suppress_non_maxima(layers: Sequence[ScaleResponse], window: Window) -> Array:
    """Keep the spatial maxima that the neighbouring scales do not exceed, as `PEAK` records.

    `layers` run from the finest scale to the coarsest. No threshold is applied: each record holds
    what the thresholds are later compared with.
    """
    found = []
    for scale, layer in enumerate(layers):
        voxels, at = layer.voxels, tuple(layer.voxels.T)
        strength = layer.response[at]
        rival = _rival_in_same_scale(layer, window)
        for other in range(
            max(scale - window.scale_reach, 0), min(scale + window.scale_reach + 1, len(layers))
        ):
            alive = (strength >= rival) & (other != scale)
            around = (
                _shifted(layers[other].response, voxels[alive], step) for step in window.steps
            )
            rival[alive] = np.maximum.reduce([rival[alive], *around])
        # The 2-D form has a range for each slice.
        low = layer.response.min(window.axes, keepdims=True, where=window.wanted, initial=np.inf)
        high = layer.response.max(window.axes, keepdims=True, where=window.wanted, initial=-np.inf)
        low, high = (np.broadcast_to(end, layer.response.shape)[at] for end in (low, high))
        peaks = np.empty(len(voxels), PEAK)
        peaks["index"], peaks["scale"], peaks["strength"] = layer.located, scale, strength
        peaks["level"], peaks["lead"] = (
            (strength - low) / np.maximum(high - low, ROUNDING),
            strength - rival,
        )
        found.append(peaks[strength >= rival])
    return np.concatenate(found)


def _rival_in_same_scale(layer: ScaleResponse, window: Window) -> Array:
    """Find the response of each maximum's best neighbour; infinite where the maximum must lose.

    A symmetric shape can have two adjacent maxima of all but equal height. Such a twin is no rival,
    or both would fail the margin; of exactly equal twins the first wins. A maximum with twins on
    both sides lies on a ridge, which has no peak: it loses.
    """
    strength = layer.response[tuple(layer.voxels.T)]
    rival = np.full(len(strength), -np.inf, np.float32)
    for step in window.steps[len(window.steps) // 2 + 1 :]:
        twins = []
        for sign in (-1, 1):
            indices = layer.voxels + sign * step
            inside = ((indices >= 0) & (indices < layer.response.shape)).all(1)
            values = _shifted(layer.response, layer.voxels, sign * step)
            twins.append(inside & (values >= strength * (1 - TIE)))
            rival = np.maximum(rival, np.where(inside & ~twins[-1], values, -np.inf))
            if sign < 0:
                rival[twins[0] & (values == strength)] = np.inf
        further = _shifted(layer.response, layer.voxels, 2 * step) >= strength * (1 - TIE)
        rival[twins[1] & (twins[0] | further)] = np.inf
    return rival
