"""A scan at three scales."""

from dataclasses import dataclass

import numpy as np

from kneecart.filters.separable import smooth
from kneecart.image.intensity import signal_level
from kneecart.image.resample import block_average
from kneecart.image.volume import Volume


@dataclass(frozen=True)
class ScaleSpace:
    """A scan under Gaussians of about 0.5, 1 and 2 mm (Yin et al. 2010, section III-A).

    The signal is relative to that of muscle and cartilage. The finest scale counts the scan's own
    blur towards its 0.5 mm.
    """

    fine: Volume
    medium: Volume
    coarse: Volume

    @classmethod
    def of(cls, image: Volume, typical: np.float32 | None = None) -> "ScaleSpace":
        """Smooth a scan step by step, with larger voxels at each coarser scale.

        For a piece of a scan, give the `signal_level` of the whole as `typical`.
        """
        typical = typical or signal_level(image)
        volumes = []
        for spacing, sigma in ((0.33, 0.35), (0.7, 0.85), (1.3, 1.7)):
            image = block_average(image, spacing)
            image = image.with_array(smooth(image.array, sigma, image.grid.spacing, 3))
            volumes.append(image.with_array(image.array / typical))
        return cls(*volumes)
