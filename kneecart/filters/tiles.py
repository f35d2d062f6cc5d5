"""Filter a large volume tile by tile.

A detector keeps twenty arrays of its input's size. For one tile they are small, and tiles can be
filtered side by side. A tile is read with a *halo*, the voxels around it that its filters reach, so
the cuts do not show in the result. They do not depend on the number of cores either.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise, product
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kneecart.image.threads import Background
from kneecart.image.volume import Array, Box
from kneecart.progress import Progress

T = TypeVar("T")

TILE_VOXELS = 4_500_000
VOXELS_AT_ONCE = 24_000_000  # in all tiles under way, with their halos; 1.3 GB for Harris
SHORTEST_SIDE = 3  # halos; smaller tiles would mostly repeat their neighbours' work


def split(shape: Sequence[int], halo: Array) -> list[Box]:
    """Cut an array into tiles, across the axes where a `halo` `(3,)` in voxels adds least work."""
    counts = np.ones(3, int)
    while np.prod(shape / counts) > TILE_VOXELS:
        sides = shape // (counts + 1) / np.maximum(halo, 1e-3)  # in halos, after one more cut
        if sides.max() < SHORTEST_SIDE:
            break
        counts[sides.argmax()] += 1
    cuts = (np.arange(count + 1) * n // count for n, count in zip(shape, counts, strict=True))
    return list(product(*([slice(*ends) for ends in pairwise(c.tolist())] for c in cuts)))


def with_halo(box: Box, halo: ArrayLike, shape: Sequence[int]) -> tuple[Box, Box]:
    """Widen a box as far as an array of this shape allows. Also gives where it lies in that."""
    starts, stops = np.transpose([(cut.start, cut.stop) for cut in box])
    low, high = np.maximum(starts - halo, 0), np.minimum(stops + halo, shape)
    return tuple(map(slice, low, high)), tuple(map(slice, starts - low, stops - low))


def slices_of(box: Box, axes: Sequence[int]) -> Box:
    """A box's part of an array that has been reduced along `axes`, with `keepdims`."""
    return tuple(slice(None) if axis in axes else cut for axis, cut in enumerate(box))


def for_each_tile(
    function: Callable[[Box], T], shape: Sequence[int], halo: Array, progress: Progress
) -> Iterator[tuple[Box, T]]:
    """Call a function for the tiles of `split`, side by side, and yield each with its result."""
    tiles = split(shape, halo)
    voxels = np.prod(np.minimum([cut.stop for cut in tiles[0]] + 2 * halo, shape))
    calls = (Background(function, tile) for tile in tiles)
    under_way = deque(islice(calls, max(VOXELS_AT_ONCE // voxels, 1)))
    for number, tile in enumerate(tiles, 1):
        result = under_way.popleft().result()
        progress(number / len(tiles), "Filtering")
        under_way.extend(islice(calls, 1))
        yield tile, result
