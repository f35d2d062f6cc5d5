"""The noise in a series of magnitude images."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from kneecart.image.intensity import typical_signal
from kneecart.image.volume import Array
from kneecart.relaxometry.decay import fit_decay

TILE = 8  # pixels along a side
FEWEST_TILES = 12
DARK = 0.3  # of the typical signal; air is darker in any scan that is worth fitting
STEADY = 1.35  # the most by which the mean square of air differs between two times, in a tile
SPECKLED = 0.12  # the least SD over mean in air: 0.52 for one coil, less for a sum of many
SAMPLED_VOXELS = 20_000
HIGHEST_FLOOR = 8.0  # times the scatter, as from 64 coils; what is brighter is no air


def estimate_noise(times: Array, images: Sequence[Array]) -> float:
    """The noise's SD in 3-D images at rising `times`: from the air, or else from the misfit.

    They lie on one grid, with NaN where one does not reach. Air shows the floor itself, also
    where several coils raise it. Scanners often blank the air, and then the scatter of bright
    voxels about their fitted curves is all there is. Two times leave no scatter, and give 0.
    """
    level = typical_signal(images[0].ravel()[:: images[0].size // (5 * SAMPLED_VOXELS) | 1])
    in_air = _noise_in_air(images[0], images[-1], level)
    if len(images) < 3:
        return in_air or 0.0
    in_tissue = _scatter_about_fit(times, images, level)
    return in_tissue if in_air is None else min(in_air, HIGHEST_FLOOR * in_tissue)


def _scatter_about_fit(times: Array, images: Sequence[Array], level: float) -> float:
    bright = np.flatnonzero(images[0] > level / 2)
    bright = bright[:: len(bright) // SAMPLED_VOXELS + 1]
    signals = np.array([image.ravel()[bright] for image in images])
    signals = signals[:, ~np.isnan(signals).any(0)]
    noise, freedom = 0.0, len(images) - 2
    for _ in range(2 if signals.size else 0):  # the fit itself depends on the noise
        typical_error = np.median(fit_decay(times, signals, noise).squared_error)
        noise = float(np.sqrt(typical_error / chdtri(freedom, 0.5)))
    return noise


def _noise_in_air(first: Array, last: Array, level: float) -> float | None:
    """Air is where the image is dark, speckled and does not decay. Its mean square is 2 noise²."""
    before, after = _tiles(first), _tiles(last)
    mean = before.mean(1)
    powers = (before * before).mean(1), (after * after).mean(1)
    air = (
        (mean < DARK * level)
        & (powers[0] > mean**2 * (1 + SPECKLED**2))
        & (np.maximum(*powers) < STEADY * np.minimum(*powers))
        & ((before == 0).mean(1) < 0.1)
    )
    if np.count_nonzero(air) < FEWEST_TILES:
        return None
    return float(np.sqrt(np.median(powers[0][air]) / 2))  # aligning has smoothed the last


def _tiles(image: Array) -> Array:
    """The pixels `(tiles, TILE²)` of square tiles in some twenty of an image's slices."""
    image = image[:: len(image) // 20 + 1]
    rows, columns = image.shape[1] // TILE, image.shape[2] // TILE
    tiles = image[:, : rows * TILE, : columns * TILE].reshape(len(image), rows, TILE, columns, TILE)
    return tiles.swapaxes(2, 3).reshape(-1, TILE * TILE).astype(float)
