"""A scan under Gaussians of 0.5, 1 and 2 mm."""

from dataclasses import dataclass

import numpy as np

from kneecart.filters.separable import smooth
from kneecart.image.intensity import signal_level
from kneecart.image.resample import block_average
from kneecart.image.volume import Array, Volume
from kneecart.shape.mesh import Mesh
from kneecart.shape.profiles import along, profiles

LEVEL_LEEWAY = 1.3


@dataclass(frozen=True)
class Scales:
    """Relative to the signal of muscle and cartilage. The finest includes the scan's own blur."""

    fine: Volume
    medium: Volume
    coarse: Volume

    @classmethod
    def of(cls, image: Volume) -> "Scales":
        """The coarser ones have fewer voxels."""
        typical = signal_level(image)
        volumes = []
        for spacing, sigma in ((0.33, 0.35), (0.7, 0.85), (1.3, 1.7)):
            image = block_average(image, spacing)
            image = image.with_array(smooth(image.array, sigma, image.grid.spacing, 3))
            volumes.append(image.with_array(image.array / typical))
        return cls(*volumes)


def cartilage_levels(
    image: Volume, meshes: dict[int, Mesh], covers: dict[int, Array]
) -> dict[int, Array]:
    """The signal that cartilage would have at each vertex, under this scan's coil bias.

    It is the median of all bones' plates, bent a little towards what lies near each vertex.
    """
    points, signals = [], []
    for bone, mesh in meshes.items():
        usual = np.flatnonzero(covers[bone] >= 0.9 * covers[bone].max())[::3]
        lines = along(mesh.vertices[usual], mesh.normals[usual], np.array([0.8, 1.2, 1.6]))
        points.append(mesh.vertices[usual])
        signals.append(np.median(profiles(image, lines), axis=1))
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
