"""Search a whole volume for a detector's peaks over space and scale, tile by tile."""

from collections.abc import Callable, Iterable

import numpy as np

from kneecart.filters.detector_input import DetectorInput
from kneecart.filters.peaks import HALO, ROUNDING, ScaleResponse, Window, suppress_non_maxima
from kneecart.filters.tiles import for_each_tile, slices_of, with_halo
from kneecart.image.volume import Array, Box
from kneecart.progress import Progress

Detector = Callable[[Array, Box], Iterable[list[ScaleResponse]]]
"""Filters an array, and yields the response within a box, from the finest scale to the coarsest.

A detector whose minima count too then yields the negated response.
"""


def find_peaks(
    prepared: DetectorInput, detector: Detector, halo: Array, window: Window, progress: Progress
) -> Array:
    """Find all wanted peaks, as `PEAK` records. The detector's filters reach `halo` voxels `(3,)`.

    Maxima come before minima. Each are ordered by scale, and then as their voxels are.
    """
    shape = prepared.crop.grid.shape
    margin = HALO * window.reach * np.isin(range(3), window.axes)

    def search(tile: Box) -> list[tuple[Array, Array]]:
        """For the maxima and any minima: the peaks, and each scale's `_extremes`."""
        searched, own = with_halo(tile, margin, shape)
        read, inner = with_halo(searched, halo, shape)
        found = []
        for layers in detector(prepared.values(read), inner):
            peaks = suppress_non_maxima(layers, window, own)
            peaks["voxel"] += [cut.start for cut in searched]
            if prepared.wanted is not None:
                peaks = peaks[prepared.wanted[tuple(peaks["voxel"].T)]]
            wanted = prepared.wanted_in(tile)
            found.append(
                (peaks, np.array([_extremes(s.response[own], wanted, window) for s in layers]))
            )
        return found

    tiles, found = zip(*for_each_tile(search, shape, halo + margin, progress), strict=True)
    return np.concatenate(
        [_join(tiles, parts, shape, window) for parts in zip(*found, strict=True)]
    )


def _extremes(response: Array, wanted: Array | bool, window: Window) -> tuple[Array, Array]:
    """The lowest and the highest wanted response; in the 2-D form, of each slice."""
    return (
        response.min(window.axes, keepdims=True, where=wanted, initial=np.inf),
        response.max(window.axes, keepdims=True, where=wanted, initial=-np.inf),
    )


def _join(
    tiles: Iterable[Box],
    parts: tuple[tuple[Array, Array], ...],
    shape: tuple[int, ...],
    window: Window,
) -> Array:
    """Sort the tiles' peaks, and give each its `level` between the extremes of all tiles."""
    scales, reduced = len(parts[0][1]), [1 if a in window.axes else n for a, n in enumerate(shape)]
    low, high = (np.full((scales, *reduced), end, np.float32) for end in (np.inf, -np.inf))
    for tile, (_, extremes) in zip(tiles, parts, strict=True):
        part = (slice(None), *slices_of(tile, window.axes))
        low[part] = np.minimum(low[part], extremes[:, 0])
        high[part] = np.maximum(high[part], extremes[:, 1])
    peaks = np.concatenate([peaks for peaks, _ in parts])
    peaks = peaks[np.lexsort((*peaks["voxel"].T[::-1], peaks["scale"]))]
    at = (peaks["scale"], *peaks["voxel"].T)
    low, high = (np.broadcast_to(end, (scales, *shape))[at] for end in (low, high))
    peaks["level"] = (peaks["strength"] - low) / np.maximum(high - low, ROUNDING)
    return peaks
