"""A grid to paint tissues on, with partial volume, smooth noise and simple solids."""

import numpy as np
from numpy.typing import ArrayLike

from kneecart.image.resample import along_axis, linear_weights
from kneecart.image.volume import Array, Grid

Signal = Array | float


class Canvas:
    """Smooth solids are evaluated on a sparse guide grid and lifted to the voxels."""

    def __init__(self, grid: Grid, rng: np.random.Generator, *, oddities: bool = True) -> None:
        self.grid, self.rng = grid, rng
        self.oddities = oddities
        """Whether to add what a plain knee lacks, such as lesions, flexion and uneven cartilage."""
        self.image = np.zeros(grid.shape, np.float32)
        self.voxel = grid.voxel_volume ** (1 / 3)
        guides = [
            np.linspace(0, n - 1, min(n, int(n * step / max(1.8, 1.5 * self.voxel)) + 2))
            for n, step in zip(grid.shape, grid.spacing, strict=True)
        ]
        self._lifts = [
            linear_weights(len(guide), np.linspace(0, len(guide) - 1, n))
            for guide, n in zip(guides, grid.shape, strict=True)
        ]
        indices = np.stack(np.meshgrid(*guides, indexing="ij"), -1)
        self.guide = np.moveaxis(grid.points(indices), -1, 0).astype(np.float32, order="C")
        """x, y and z of the guide points."""

    def between(self, low: float, high: float) -> float:
        """A uniform random number."""
        return float(self.rng.uniform(low, high))

    def chance(self, probability: float) -> bool:
        """True with this probability."""
        return bool(self.rng.random() < probability)

    def lift(self, values: Array) -> Array:
        """Values at the guide points, interpolated to every voxel."""
        for axis in (2, 1, 0):
            values = along_axis(self._lifts[axis], values, axis)
        return values

    def noise(self, size: ArrayLike) -> Array:
        """Smooth noise of unit variance with features about `size` mm across (in array order)."""
        steps = np.minimum(self.grid.spacing / np.asarray(size), 1.0)
        counts = (np.array(self.grid.shape) * steps).astype(int) + 4
        field: Array = self.rng.standard_normal(tuple(counts), np.float32)
        for axis in (2, 1, 0):
            positions = np.arange(self.grid.shape[axis]) * steps[axis] + self.between(1, 2)
            offsets = positions[:, None] - np.arange(counts[axis])
            weights = np.where(np.abs(offsets) < 3, np.exp(-np.minimum(offsets**2, 9) / 0.6), 0)
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
            field = along_axis(weights.astype(np.float32), field, axis)
        return field

    def texture(self, strength: float) -> Array:
        """A random factor about 1, with a fine and a coarse grain."""
        fine = self.between(0.7, 2.0)
        grain = self.noise(fine) * (self.between(0.2, 1) * min(fine / self.voxel, 1.0))
        return np.exp(strength * (grain + self.between(0.2, 1) * self.noise(self.between(3, 10))))

    def share(self, distance: Array) -> Array:
        """How much of each voxel lies where a signed distance is negative."""
        return np.clip(0.5 - distance * (1 / self.voxel), 0, 1)

    def sheet(self, distance: Array, thickness: Signal) -> Array:
        """How much of each voxel lies in a sheet about the zero level of a distance."""
        return np.maximum(
            self.share(distance - thickness / 2) - self.share(distance + thickness / 2), 0
        )

    def blend(self, share: Array, signal: Signal) -> None:
        """Replace a share of each voxel with a tissue."""
        self.image += share * (signal - self.image)

    def fill(self, distance: Array, signal: Signal) -> None:
        """Paint a tissue where a signed distance is negative."""
        self.blend(self.share(distance), signal)

    def ellipsoid(self, centre: ArrayLike, radii: ArrayLike) -> Array:
        """Approximate signed distance at the guide points."""
        half = _column(radii)
        scaled = (self.guide - _column(centre)) / half
        level = _length(scaled)
        return (level - 1) * level / (_length(scaled / half) + 1e-9)

    def cord(self, path: ArrayLike, radius: float, widening: ArrayLike = (1, 1, 1)) -> Array:
        """Signed distance at the guide points to a cord along a path, widened along x, y or z."""
        stretch = np.asarray(widening, float)
        corners = np.asarray(path) / stretch
        points = self.guide / _column(stretch)
        distances = []
        for start, step in zip(corners, np.diff(corners, axis=0), strict=False):
            offsets, direction = points - _column(start), _column(step)
            along = np.clip((offsets * direction).sum(0) / float(step @ step), 0, 1)
            distances.append(_length(offsets - along * direction))
        return np.minimum.reduce(distances) - radius


def _column(vector: ArrayLike) -> Array:
    return np.asarray(vector, np.float32).reshape(3, 1, 1, 1)


def _length(vectors: Array) -> Array:
    return np.sqrt((vectors * vectors).sum(0))
