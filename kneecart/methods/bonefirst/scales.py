"""A scan at three scales, and the signal that cartilage has in it."""

from dataclasses import dataclass

import numpy as np

from kneecart.filters.separable import smooth
from kneecart.image.intensity import signal_level
from kneecart.image.resample import block_average
from kneecart.image.volume import Array, Volume
from kneecart.shape.mesh import Mesh
from kneecart.shape.profiles import points_along, sample_profiles

LEVEL_LEEWAY = 1.3  # the largest ratio of a vertex's cartilage signal to the knee's, either way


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
    def of(cls, image: Volume) -> "ScaleSpace":
        """Smooth a scan step by step, with larger voxels at each coarser scale."""
        typical = signal_level(image)
        volumes = []
        for spacing, sigma in ((0.33, 0.35), (0.7, 0.85), (1.3, 1.7)):
            image = block_average(image, spacing)
            image = image.with_array(smooth(image.array, sigma, image.grid.spacing, 3))
            volumes.append(image.with_array(image.array / typical))
        return cls(*volumes)


def estimate_cartilage_signal(
    image: Volume, meshes: dict[int, Mesh], covers: dict[int, Array]
) -> dict[int, Array]:
    """Estimate the signal that cartilage would have at each vertex of each bone.

    The scan is read 0.8 to 1.6 mm over the vertices at which nearly everyone has cartilage;
    `covers` gives that share of people for each vertex. The median over all bones is the level. A
    linear trend across the knee, held within `LEVEL_LEEWAY`, follows the coil's bias. Returns
    `(vertices,)` for each bone, in the image's units.
    """
    points, signals = [], []
    for bone, mesh in meshes.items():
        usual = np.flatnonzero(covers[bone] >= 0.9 * covers[bone].max())[::3]
        lines = points_along(mesh.vertices[usual], mesh.normals[usual], np.array([0.8, 1.2, 1.6]))
        points.append(mesh.vertices[usual])
        signals.append(np.median(sample_profiles(image, lines), axis=1))
    places, signal = np.vstack(points).astype(np.float32), np.concatenate(signals)
    level = max(float(np.median(signal)), 1e-3)
    ratios = np.clip(signal / level, 1 / LEVEL_LEEWAY, LEVEL_LEEWAY) - 1
    terms = np.column_stack([np.ones(len(places)), (places - places.mean(0)) / 30])
    slope = np.linalg.solve(terms.T @ terms + 0.05 * len(terms) * np.eye(4), terms.T @ ratios)
    return {
        bone: level
        * np.clip(
            1 + slope[0] + (mesh.vertices - places.mean(0)) / 30 @ slope[1:],
            1 / LEVEL_LEEWAY,
            LEVEL_LEEWAY,
        )
        for bone, mesh in meshes.items()
    }
