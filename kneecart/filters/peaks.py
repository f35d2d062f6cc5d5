"""Local maxima over space and scale (Öztürk 2016, section 5.2.3), within one tile."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array, Box, voxels_in

PEAK = np.dtype([
    ("voxel", "i4", 3), ("offset", "f8", 3), ("scale", "u1"),
    ("strength", "f4"), ("level", "f4"), ("lead", "f4"),
])  # fmt: skip
"""A local maximum: its `voxel`, its `offset` from that, the number of its `scale`, its response.

`level` is that response's place in its scale's range, from 0 to 1 (equation 5.8). `lead` is by how
much it exceeds its best neighbour (equation 5.9).
"""
TIE = 1e-4  # relative; symmetric shapes have twin maxima that differ by rounding alone
HALO = 3  # reaches of a window: one to a twin, and two from that along a ridge
ROUNDING = 1e-4  # responses below this are float32's noise on a flat region


@dataclass(frozen=True)
class Window:
    """How far around itself a peak must be the largest."""

    axes: tuple[int, ...]
    reach: int
    """In voxels to either side, along each of `axes`."""
    scale_reach: int
    """In scales to either side."""

    @property
    def steps(self) -> Array:
        """The offsets `(n, 3)` of its voxels."""
        sizes = np.array([2 * self.reach + 1 if axis in self.axes else 1 for axis in range(3)])
        return np.argwhere(np.ones(sizes)) - sizes // 2


@dataclass(frozen=True)
class ScaleResponse:
    """One scale's 3-D response, its maxima's `voxels` `(n, 3)`, and their sub-voxel `offsets`."""

    response: Array
    voxels: Array
    offsets: Array | float


def spatial_maxima(response: Array, window: Window) -> Array:
    """Find the indices `(n, 3)` of the positive voxels that none in their window exceeds."""
    # Few voxels pass along the rows; only those are compared with the rest of their window.
    possible = response > ROUNDING
    along, mask = (np.moveaxis(array, window.axes[-1], 0) for array in (response, possible))
    mask[1:] &= along[1:] >= along[:-1]
    mask[:-1] &= along[:-1] >= along[1:]
    voxels = voxels_in(possible)
    strength = response[tuple(voxels.T)]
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


def suppress_non_maxima(layers: Sequence[ScaleResponse], window: Window, box: Box) -> Array:
    """Keep the spatial maxima that the neighbouring scales do not exceed, as `PEAK` records.

    `layers` run from the finest scale to the coarsest. Only the peaks of the tile `box` are kept,
    around which the layers need a `HALO`. No threshold is applied, and `level` is
    left to the caller, who knows the other tiles' range.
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
        peaks = np.zeros(len(voxels), PEAK)
        peaks["voxel"], peaks["offset"], peaks["scale"] = voxels, layer.offsets, scale
        peaks["strength"], peaks["lead"] = strength, strength - rival
        peaks = peaks[strength >= rival]
        found.append(peaks[_belong_to(box, peaks, layer.response, window)])
    return np.concatenate(found)


def _belong_to(box: Box, peaks: Array, response: Array, window: Window) -> Array:
    """Tell which peaks are a tile's own.

    Of twins on either side of a cut, rounding could let each tile prefer another one, and the peak
    would be found twice or never. So it belongs to the tile of its first twin, whichever one won.
    """
    first = peaks["voxel"].copy()
    for step in window.steps[: len(window.steps) // 2][::-1]:
        others = peaks["voxel"] + step
        twin = _shifted(response, peaks["voxel"], step) >= peaks["strength"] * (1 - TIE)
        twin &= ((others >= 0) & (others < response.shape)).all(1)
        first[twin] = others[twin]
    inside = (first >= [cut.start for cut in box]) & (first < [cut.stop for cut in box])
    return np.all(inside, axis=1)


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
