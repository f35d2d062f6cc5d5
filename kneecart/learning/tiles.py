"""Cut the fine network's work into slabs, which bound its memory and follow the narrow shafts."""

from dataclasses import dataclass
from math import prod

from kneecart.image.volume import Array, Box, bounding_box

# All in folded voxels.
STEP = 4  # the network halves its input twice
TALLEST, OVERLAP, MARGIN = 56, 8, 6


@dataclass(frozen=True)
class Tile:
    """What the network is shown, and the part of its answer that is kept."""

    shown: Box
    kept: Box

    @property
    def rows(self) -> slice:
        """The kept slices among the shown ones."""
        first = self.shown[0].start
        return slice(self.kept[0].start - first, self.kept[0].stop - first)

    @property
    def size(self) -> int:
        """The number of voxels shown."""
        return prod(cut.stop - cut.start for cut in self.shown)


def plan_tiles(wanted: Array) -> list[Tile]:
    """The slabs that cover a mask with the fewest voxels. Its sides are multiples of `STEP`."""
    shadows = wanted.reshape(-1, STEP, *wanted.shape[1:]).max(1)
    best: list[list[Tile]] = [[]]
    for stop in range(1, len(shadows) + 1):
        choices = [
            best[start]
            + _around(shadows[start:stop].any(0), start * STEP, stop * STEP, len(wanted))
            for start in range(max(stop - TALLEST // STEP, 0), stop)
        ]
        best.append(min(choices, key=lambda tiles: sum(tile.size for tile in tiles)))
    return best[-1]


def _around(shadow: Array, start: int, stop: int, height: int) -> list[Tile]:
    if not shadow.any():
        return []
    across = [
        slice(cut.start // STEP * STEP, -(-cut.stop // STEP) * STEP)
        for cut in bounding_box(shadow, MARGIN)
    ]
    shown = slice(max(start - OVERLAP, 0), min(stop + OVERLAP, height))
    return [Tile((shown, *across), (slice(start, stop), *across))]
