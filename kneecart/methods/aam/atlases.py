"""Binary and intensity atlases (thesis section 6.1.1)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.image.masks import crop_to_mask, distance_to, main_components
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume, bounding_box
from kneecart.labels.structures import PLATES
from kneecart.methods.aam.settings import CLOSING_RADIUS
from kneecart.shape.mesh import Mesh
from kneecart.shape.surfaces import extract_surface

SMALLEST_PIECE = 0.1
MARGIN = 8.0  # mm of zeros around a plate, for the coarsest scale's blur


@dataclass(frozen=True)
class Atlas:
    """One knee's plate as a mask and as the signal under it, on a crop of its scan's grid."""

    binary: Volume
    intensity: Volume
    """The scan within the plate, and 0 elsewhere."""

    @classmethod
    def of(cls, image: Volume, mask: Array) -> "Atlas":
        """Crop a scan to a `(z, y, x)` mask plus `MARGIN`. The mask must not be empty."""
        box = bounding_box(mask, MARGIN / image.grid.spacing)
        crop = image.crop(box)
        return cls(crop.with_array(mask[box].copy()), crop.with_array(crop.array * mask[box]))

    @property
    def volume(self) -> float:
        """In mm3."""
        return np.count_nonzero(self.binary.array) * self.binary.grid.voxel_volume

    @property
    def level(self) -> float:
        """The plate's median signal."""
        return max(float(np.median(self.intensity.array[self.binary.array])), 1e-6)

    def surface(self) -> Mesh:
        """Extract the plate's surface, finely enough to be a target of the correspondence."""
        return extract_surface(self.binary, 0.7, 0.35)


def close_mask(mask: Volume, radius: float) -> Array:
    """Close a mask morphologically by a ball of `radius` mm, which fills its small holes.

    Dilation and erosion are thresholds on distance transforms, so the ball is round whatever the
    voxel's shape. The mask is padded, so that the array's edge does not erode it.
    """
    box = bounding_box(mask.array)
    margins = np.ceil(radius / mask.grid.spacing).astype(int) + 2
    padded = crop_to_mask(mask, margins)
    dilated = padded.with_array(distance_to(padded) > radius)
    result = mask.array.copy()
    result[box] |= (distance_to(dilated) > radius)[tuple(slice(n, -n) for n in margins)]
    return result


def make_plate_atlases(
    image: Volume, labels: Volume, radius: float = CLOSING_RADIUS
) -> dict[int, Atlas]:
    """Make an atlas of each cartilage plate that the labels hold, by the plate's label.

    Connected components under `SMALLEST_PIECE` of a plate's largest are removed, and the rest is
    closed by a ball of `radius` mm.
    """
    masks = {plate: main_components(labels.array == plate, SMALLEST_PIECE) for plate in PLATES}
    return {
        plate: Atlas.of(image, close_mask(labels.with_array(mask), radius))
        for plate, mask in masks.items()
        if mask.any()
    }


def combine_atlases(atlases: Mapping[int, Atlas], grid: Grid) -> tuple[Volume, Volume]:
    """Join the plates' atlases into the thesis's multi-object atlas, on the scan's grid.

    Returns a label map, and the scan's signal within it.
    """
    labels, intensity = np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, np.float32)
    for plate, atlas in atlases.items():
        box = grid.box_around(atlas.binary.grid.corners)
        inside = resample(atlas.binary, grid.crop(box), nearest=True).array > 0
        signal = resample(atlas.intensity, grid.crop(box), nearest=True).array
        labels[box][inside], intensity[box][inside] = plate, signal[inside]
    return Volume(labels, grid.affine), Volume(intensity, grid.affine)
