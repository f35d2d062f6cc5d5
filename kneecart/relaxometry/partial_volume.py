"""Read a map in a structure's voxels, and tell how far each is mixed with what lies around it.

A map's voxel at the edge of a plate also holds fluid or bone, and a tenth of fluid adds half to a
T2. Eroding the plate by a fixed margin would leave nothing of thin cartilage on a coarse map, and
discarding high values would discard lesions. So each voxel's mixing is estimated instead: how much
of its blur falls outside the structure, times how much the map differs there.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from kneecart.image.masks import crop_to_mask
from kneecart.image.resample import sample, values_at
from kneecart.image.volume import Array, Volume

BLUR, WIDEST_BLUR = 0.65, 1.2
"""How far a voxel takes in more than itself, as an SD in voxels, and at most in mm: a thick slice
has sharper edges than its thickness suggests."""
UNKNOWN_CONTRAST = 1.5  # of a neighbour without a value, which is often fluid
HARMLESS_MIXING, LEAST_PURE = 0.025, 0.1


@dataclass(frozen=True)
class Samples:
    """A map at a structure's `n` voxels, in the order of `np.argwhere`."""

    values: Array
    """Of the map's voxel in which each lies, `(n,)`. NaN where there is none."""
    covered: Array
    """Whether it lies within the map's field of view."""
    mixing: Array
    """By what share of the structure's usual value its surroundings may have moved the value."""

    def weights(self, parts: Array) -> Array:
        """Let the purest voxels of each part stand for all of its valid ones.

        `parts` `(n,)` numbers the layers of the regions. A voxel's weight falls steeply beyond
        `HARMLESS_MIXING`. Each part keeps the weight of its volume: otherwise the thick regions
        would be favoured, and the layer whose neighbour is the more like it. Only a part with
        under `LEAST_PURE` of pure voxels counts for less, as it has little to speak for it.
        """
        purity = 1 / (1 + (self.mixing.astype(float) / HARMLESS_MIXING) ** 8)
        weights = np.zeros(len(parts))
        for part in np.unique(parts):
            if (own := (parts == part) & ~np.isnan(self.values)).any():
                weights[own] = purity[own] / max(purity[own].mean(), LEAST_PURE)
        return weights


def sample_map(volume: Volume, mask: Volume) -> Samples:
    """Read a float map, with NaN for no value, in a boolean mask that is not empty, on any grid.

    Values are never interpolated, since that would mix them further.
    """
    # The map's blur along each of the mask's axes, in the mask's voxels.
    widths = np.hypot(12**-0.5, np.minimum(BLUR, WIDEST_BLUR / volume.grid.spacing[::-1]))
    steps = np.linalg.solve(mask.affine[:3, :3], volume.affine[:3, :3] * widths)
    sigmas = np.linalg.norm(steps, axis=1)[::-1]
    mask = crop_to_mask(mask, np.minimum(np.ceil(3 * sigmas) + 1, mask.grid.shape).astype(int))
    points = mask.points_of(1)
    values, covered = nearest_values(volume, points)
    if np.isnan(values).all():
        return Samples(values, covered, np.zeros(len(values)))

    usual = np.nanmedian(values)
    nearby = volume.crop(volume.grid.box_around(mask.grid.corners))
    contrast = np.abs(nearby.array - usual) / max(np.nanmedian(np.abs(values)), 1e-30)
    contrast = np.nan_to_num(contrast, nan=UNKNOWN_CONTRAST).clip(max=100)
    outside = sample(nearby.with_array(contrast).to_sitk(), mask.grid, nearest=True, extend=True)
    # Where an outline takes in fluid, that has no valid value, and is as bad a neighbour.
    outside[mask.array] = np.isnan(values) * UNKNOWN_CONTRAST
    mixing = mask.with_array(ndimage.gaussian_filter(outside, sigmas, truncate=3))
    centres = volume.grid.points(np.round(volume.grid.indices(points)))  # of the map's voxels
    return Samples(values, covered, values_at(mixing, centres))


def nearest_values(volume: Volume, points: Array) -> tuple[Array, Array]:
    """The values of the voxels at points `(n, 3)`, NaN outside the volume, and which are inside."""
    voxels = np.round(volume.grid.indices(points)).astype(int)
    inside: Array = np.all((voxels >= 0) & (voxels < volume.grid.shape), axis=1)
    values = np.full(len(voxels), np.nan, np.float32)
    values[inside] = volume.array[tuple(voxels[inside].T)]
    return values, inside
