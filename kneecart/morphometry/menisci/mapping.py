r"""One meniscus seen from above its tibial plate, and the measures that this view gives.

The parts are sectors about the plate's middle (+). Outwards is to the right:

    ########  /     anterior horn
         ###/##
        + <  ###    body, within 45 degrees of outwards; extrusion is read at its middle
         ###\##
    ########  \     posterior horn
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from kneecart.image.masks import crop_to_mask
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume
from kneecart.morphometry.measures import Values
from kneecart.morphometry.menisci.plateau import STEP, TibialPlate
from kneecart.shape.pose import transform_points

EDGE_BLUR = 0.7  # mm along the outer wall, so that the voxels' corners do not count as its edge
LEAST_BODY = 1 / 3  # of the middle fifth's rows; with fewer, only a stump or a horn's tip is there
SECTOR = 3.0  # degrees about the plate's middle; a meniscus's crest is about 1 mm long in each
CREST_SECTORS = 5  # over which the crest's height is averaged, which evens out the voxels' steps
PARTS = {"anterior": (-180, -45), "body": (-45, 45), "posterior": (45, 180)}
"""In degrees from outwards towards the back."""


@dataclass(frozen=True)
class MeniscusMap:
    """A meniscus on pixels of `STEP` mm, `[backwards, outwards]` in its plate's coordinates."""

    plate: TibialPlate
    origin: Array
    """Where the first pixel lies: outwards and backwards, in mm."""
    heights: Array
    """How much meniscus there is over each pixel, in mm."""
    shadow: Array
    """The mask's largest value over each pixel: over a half where the meniscus is."""
    edge: Array
    """How far out the body's outer edge lies in each of the plate's `rows`; NaN in a gap."""

    @classmethod
    def of(cls, mask: Volume, plate: TibialPlate) -> "MeniscusMap":
        """Project a boolean mask, which must not be empty, along the plate's upward axis."""
        mask = crop_to_mask(mask)
        reach = transform_points(np.linalg.inv(plate.frame), mask.points_of(1))
        low = np.floor((reach.min(0) - mask.grid.spacing.max()) / STEP) - 1
        high = np.ceil((reach.max(0) + mask.grid.spacing.max()) / STEP) + 1
        steps = np.diag([STEP, STEP, STEP, 1.0])
        steps[:3, 3] = low * STEP
        grid = Grid(tuple((high - low + 1)[::-1].astype(int).tolist()), plate.frame @ steps)
        field = resample(mask, grid).array

        along_wall = ndimage.gaussian_filter(field, (EDGE_BLUR / STEP, EDGE_BLUR / STEP, 0)).max(0)
        rows = np.round(plate.rows / STEP - low[1]).astype(int)
        # The first and the last row are empty, and stand for those beyond them.
        edge = np.array([_last_crossing(line) for line in along_wall.take(rows, 0, mode="clip")])
        edge = (edge + low[0]) * STEP
        # On the inner side of the plate, the middle rows meet only the horns' roots.
        edge[edge < 0] = np.nan
        return cls(plate, low[:2] * STEP, field.sum(0) * STEP, field.max(0), edge)

    @property
    def extrusion(self) -> float | None:
        """By how many mm the body's edge lies beyond the plate's margin; `None` without a body."""
        return None if self._outermost is None else self._outermost[1] - self._outermost[0]

    @cached_property
    def _outermost(self) -> tuple[float, float] | None:
        """How far out the margin and the edge reach, in the rows that have both."""
        both = np.isfinite(self.edge - self.plate.margin)
        if both.mean() < LEAST_BODY:
            return None
        return float(self.plate.margin[both].max()), float(self.edge[both].max())

    @property
    def coverage(self) -> float:
        """The percentage of the plate's area that has meniscus over it."""
        covered = self.at(self.shadow, self.plate.points) > 0.5
        return 100 * float(np.average(covered, weights=self.plate.areas))

    @cached_property
    def part_heights(self) -> dict[str, float]:
        """The greatest height in mm of each of the `PARTS`; 0 where that part is gone.

        The crest is the highest pixel of each sector. It is smoothed along the meniscus only:
        smoothing across would cut off the top of the wedge.
        """
        backwards, outwards = np.indices(self.heights.shape) * STEP + self.origin[::-1, None, None]
        middles = np.arange(-180 + SECTOR / 2, 180, SECTOR)
        sectors = (np.degrees(np.arctan2(backwards, outwards)) + 180) // SECTOR % len(middles)
        crest = np.zeros(len(middles))
        np.maximum.at(crest, sectors.astype(int), self.heights)
        heights = {}
        for part, (start, stop) in PARTS.items():
            own = crest[(middles > start) & (middles < stop)]
            heights[part] = (
                float(np.convolve(own, np.ones(CREST_SECTORS), "valid").max()) / CREST_SECTORS
            )
        return heights

    def values(self) -> Values:
        """All measures but the volume, by name."""
        heights = {f"height_{part}": height for part, height in self.part_heights.items()}
        return {"extrusion": self.extrusion, "coverage": self.coverage, **heights}

    def at(self, pixels: Array, points: Array) -> Array:
        """Interpolate `heights` or `shadow` under points `(n, 2 or 3)` of the plate's space."""
        indices = (points[:, :2] - self.origin)[:, ::-1].T / STEP
        return ndimage.map_coordinates(pixels, indices, order=1)


def _last_crossing(line: Array) -> float:
    """The fractional index at which a line that ends in 0 last falls through a half, or NaN."""
    inside = np.flatnonzero(line > 0.5)
    if not len(inside):
        return np.nan
    last = inside[-1]
    return float(last + (line[last] - 0.5) / (line[last] - line[last + 1]))
