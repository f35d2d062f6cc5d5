"""What a volume holds along lines through a surface."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.masks import crop_to_mask, dilate
from kneecart.image.resample import values_at
from kneecart.image.volume import Array, Grid, Volume, voxels_in

RAY_STEP = 0.2  # mm
RAY = np.arange(-1.2, 9, RAY_STEP)
RAYS_AT_ONCE = 1000  # their samples fit in the processor's cache
WIDEST_GAP = 1.6  # mm between a bone and its cartilage; some tools leave a layer of voxels there
BREAK = 0.8  # mm without cartilage that end a layer


def points_along(points: Array, directions: Array, offsets: Array) -> Array:
    """Place points at `offsets` mm along straight lines: `(len(points), len(offsets), 3)`.

    Each line starts at one of `points` `(n, 3)` and follows one of the unit `directions` `(n, 3)`.
    """
    return points[:, None] + offsets[:, None] * directions[:, None]


def sample_profiles(volume: Volume, lines: Array) -> Array:
    """Interpolate a volume at points `(..., 3)` in mm, such as those from `points_along`."""
    return values_at(volume, lines.reshape(-1, 3)).reshape(lines.shape[:-1])


def inside_grid(grid: Grid, points: Array, margin: float = 0) -> Array:
    """Which points `(..., 3)` lie at least `margin` mm inside a grid's outermost voxel centres."""
    indices, extra = grid.indices(points), margin / grid.spacing
    return ((indices >= extra) & (indices <= np.array(grid.shape) - 1 - extra)).all(-1)


@dataclass(frozen=True)
class Layer:
    """Where each of `n` rays first passes through a mask. All are 0 for a ray that does not."""

    depth: Array
    """The layer's thickness in mm: the mask's integral, which no blur of its edges changes."""
    middle: Array
    """How far its centre lies from the surface, in mm."""
    peak: Array
    """Its largest value: under a half beyond the layer's rim."""


def measure_layer(mask: Volume, points: Array, normals: Array) -> Layer:
    """Measure the layer that a mask forms on a surface, by a ray from each point `(n, 3)`.

    The layer must begin within `WIDEST_GAP` of the surface, and ends at the first `BREAK`; what the
    ray meets later is another structure. The mask is boolean, and not empty.
    """
    mask = crop_to_mask(mask)
    rays, values = _rays_through(mask.with_array(mask.array.view(np.uint8)), points, normals)
    filled, steps = values > 0.05, np.arange(len(RAY), dtype=np.int8)
    last = np.maximum.accumulate(np.where(filled, steps, np.int8(-1)), axis=1)
    ended = np.logical_or.accumulate((last >= 0) & (steps - last > round(BREAK / RAY_STEP)), axis=1)
    values[ended | (RAY[(values > 0.3).argmax(1)] > WIDEST_GAP)[:, None]] = 0
    total, layer = values.sum(1), np.zeros((3, len(points)))
    layer[:, rays] = total * RAY_STEP, values @ RAY / np.maximum(total, 1e-6), values.max(1)
    return Layer(*layer)


def _rays_through(mask: Volume, points: Array, normals: Array) -> tuple[Array, Array]:
    """The indices `(m,)` of the rays that touch a mask, and its values `(m, len(RAY))` along them.

    Most of a ray runs through empty space, so only the samples beside the mask are interpolated.
    """
    starts = mask.grid.indices(points)
    slopes = mask.grid.indices(points + normals) - starts
    ends = starts + RAY[0] * slopes, starts + RAY[-1] * slopes
    near = np.flatnonzero(((np.maximum(*ends) > 0) & (np.minimum(*ends) < mask.grid.shape)).all(1))
    around, parts = dilate(mask.array > 0), np.array_split(near, len(near) // RAYS_AT_ONCE + 1)
    beside = np.concatenate([_nearest_along(around, starts[part], slopes[part]) for part in parts])
    touching = beside.any(1)
    rays, (row, step) = near[touching], voxels_in(beside[touching]).T
    values = np.zeros((len(rays), len(RAY)), np.float32)
    places = points.take(rays[row], 0) + RAY[step, None] * normals.take(rays[row], 0)
    values[row, step] = values_at(mask, places)
    return rays, values


def _nearest_along(array: Array, starts: Array, slopes: Array) -> Array:
    """The nearest voxel's value at each step of `RAY`, given indices and their slopes `(n, 3)`."""
    voxels = np.zeros((len(starts), len(RAY)), np.int32)
    for start, slope, count in zip(starts.T, slopes.T, array.shape, strict=True):
        along = np.multiply.outer(slope.astype(np.float32), RAY.astype(np.float32))
        along += (start[:, None] + 0.5).astype(np.float32)
        voxels *= count
        voxels += along.clip(0, count - 1, out=along).astype(np.int32)
    return array.take(voxels)
