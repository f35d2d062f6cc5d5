"""Locate each bone's box by AdaBoost on 3-D Haar features (paper, section III-A).

A Haar feature is a difference between the mean signals of neighbouring cuboids in a box. With an
integral image it costs a few look-ups whatever its size, so boxes can be tried all over a scan.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume
from kneecart.learning.boosting import AdaBoost

SPACING, PADDING = 2.0, 24.0  # mm
CONTEXT = 8.0  # mm around a bone that its box holds too: the cartilage
POOL, ROUNDS, CHOICE = 4000, 400, 10  # random features; each round chooses one among so many
SAMPLES = 3000  # boxes to learn from, over all scans
NOISE = 2.5  # times the spread of a feature over the true boxes
NEAREST_MISS, FARTHEST_MISS = 5.6, 21.0  # mm by which the background samples are shifted

# The signs of two-box, three-box and chequered patterns, and each of them along each axis.
_FLAT = ([[1], [-1]], [[0.5], [-1], [0.5]], [[0.5, -0.5], [-0.5, 0.5]])
PATTERNS = [
    np.transpose(np.array(flat)[..., None], np.roll(range(3), turn))
    for flat in _FLAT
    for turn in range(3)
]


@dataclass(frozen=True)
class IntegralImage:
    """An integral image: `sums[z, y, x]` is the sum of all voxels before that corner."""

    sums: Array
    grid: Grid

    @classmethod
    def of(cls, coarse: Volume) -> "IntegralImage":
        """Sum up a smoothed scan on a padded grid of `SPACING`, with its bright fluid clipped."""
        grid = Grid.covering(coarse.grid.corners, SPACING, margin=PADDING)
        values = np.minimum(resample(coarse, grid, extend=True).array, 1.3).astype(float)
        sums = (values - values.mean()).cumsum(0).cumsum(1).cumsum(2)
        return cls(np.pad(sums, (1, 0)).astype(np.float32), grid)

    def features(self, haars: Array, centres: Array, sizes: Array) -> Array:
        """Compute Haar features `(boxes, haars)` for boxes with `centres` `(boxes, 3)`.

        `sizes` are the boxes' sides along x, y and z, for all or for each; both are in mm. A row of
        `haars` is an index into `PATTERNS`, and then the pattern's lowest and highest corner
        `(z, y, x)` as shares of the box.
        """
        sides = np.broadcast_to(sizes[..., ::-1] / SPACING, centres.shape).T
        first = self.grid.indices(centres).T + 0.5 - sides / 2
        strides = np.array(self.sums.strides) // self.sums.itemsize
        result = np.empty((len(haars), len(centres)), np.float32)
        for row, (kind, *corners) in zip(result, haars, strict=True):
            pattern, cuts, volume = PATTERNS[int(kind)], [], 1
            for axis, count in enumerate(pattern.shape):
                start = np.rint(first[axis] + corners[axis] * sides[axis])
                width = np.maximum(
                    np.rint((corners[3 + axis] - corners[axis]) * sides[axis] / count), 1
                )
                edges = np.clip(
                    start + np.arange(count + 1)[:, None] * width, 0, self.sums.shape[axis] - 1
                )
                cuts.append(edges.astype(np.intp) * strides[axis])
                volume = volume * width
            sums = self.sums.take(cuts[0][:, None, None] + cuts[1][:, None] + cuts[2])
            boxes = np.diff(np.diff(np.diff(sums, axis=0), axis=1), axis=2)
            row[:] = np.tensordot(pattern, boxes, 3) / volume
        return result.T


@dataclass(frozen=True)
class BoxFinder:
    """Finds the box around one bone's end at the joint."""

    haars: Array
    """`(ROUNDS, 7)`: the feature that each of the classifier's stumps looks at."""
    classifier: AdaBoost
    size: Array
    """The training boxes' mean sides in mm, with `CONTEXT`."""
    spread: float
    """The SD of the size's logarithm."""

    @classmethod
    def train(
        cls, integrals: Sequence[IntegralImage], boxes: Array, rng: np.random.Generator
    ) -> "BoxFinder":
        """Learn to tell the true boxes from shifted ones, with a random pool of Haar features.

        `boxes` has the lowest and highest corner of each training scan's box, `(scans, 2, 3)` in
        mm.
        """
        sides = np.diff(boxes, axis=1)[:, 0] + 2 * CONTEXT
        size, scales = sides.mean(0), np.log(sides / sides.mean(0)).mean(1)
        extents = rng.uniform(0.12, 0.7, (POOL, 3))
        starts = rng.random((POOL, 3)) * (1 - extents)
        haars = np.column_stack([rng.integers(len(PATTERNS), size=POOL), starts, starts + extents])
        count = SAMPLES // len(boxes)
        hit, features = np.arange(count) < count // 4, []
        for integral, box, scale in zip(integrals, boxes, scales, strict=True):
            lengths = np.where(
                hit, rng.uniform(0, 2, count), rng.uniform(NEAREST_MISS, FARTHEST_MISS, count)
            )
            lengths[-count // 4 :] *= 3  # so that it also knows the rest of the scan
            directions = rng.standard_normal((count, 3))
            shifts = directions * (lengths / np.linalg.norm(directions, axis=1))[:, None]
            sizes = size * np.exp(
                scale
                + rng.normal(0, np.where(hit, 0.025, 0.08))[:, None]
                + rng.normal(0, 0.02, (count, 3))
            )
            gain = np.exp(rng.normal(0, 0.2, (count, 1)))
            features.append(gain * integral.features(haars, box.mean(0) + shifts, sizes))
        values, labels = np.vstack(features), np.tile(hit, len(boxes))
        # A few knees are easily told from all else. The noise stands for the knees not seen.
        values += NOISE * values[labels].std(0) * rng.standard_normal(values.shape, np.float32)
        found = AdaBoost.train(values, labels, ROUNDS, 7, CHOICE)
        classifier = AdaBoost(np.arange(ROUNDS), found.threshold, found.weight)
        return cls(haars[found.feature], classifier, size, max(float(scales.std()), 0.05))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> "BoxFinder":
        """Rebuild a finder from a model file's arrays."""
        *size, spread = arrays[f"{prefix}_size"]
        return cls(
            arrays[f"{prefix}_haars"], AdaBoost.from_arrays(arrays, prefix), np.array(size), spread
        )

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """Name the arrays for a model file."""
        arrays = {
            f"{prefix}_haars": self.haars,
            f"{prefix}_size": np.append(self.size, self.spread),
        }
        return arrays | self.classifier.as_arrays(prefix)

    def find(self, integral: IntegralImage, region: Array) -> tuple[Array, float]:
        """Search for the box whose centre lies between the two corners `region`, `(2, 3)` in mm.

        A coarse search is followed by a fine one about its best box, with sizes within 3 SD.
        Returns the centre, and the size as a multiple of the mean.
        """
        for step, sds in ((2.5 * SPACING, (-1, 1)), (SPACING, np.linspace(-3, 3, 9))):
            grid = Grid.covering(region, step)
            centres = grid.centres
            scales = np.exp(np.array(sds) * self.spread)
            scores = np.array(
                [
                    self.classifier(integral.features(self.haars, centres, self.size * s))
                    for s in scales
                ]
            )
            best = centres[scores.max(0).argmax()]
            region = np.array([best - 3 * SPACING, best + 3 * SPACING])
        # The boxes that score nearly as well are as good a guess, and their mean is a better one.
        weights = np.exp((scores - scores.max()) / (0.05 * np.abs(self.classifier.weight).sum()))
        return np.average(centres, 0, weights.sum(0)), float(np.average(scales, 0, weights.sum(1)))
