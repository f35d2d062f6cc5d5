"""How bright cartilage is, at each place in a scan.

The fine network sees a few cm at a time, and tells fluid from cartilage partly by its brightness.
Dividing by this level makes cartilage about 1, whatever the sequence and the coil.
"""

import numpy as np
from scipy.spatial.distance import cdist

from kneecart.image.intensity import signal_level
from kneecart.image.resample import block_average, interpolate
from kneecart.image.volume import Array, Grid, Volume, bounding_box, voxels_in
from kneecart.labels.structures import FC, MTC, PC
from kneecart.localise.coarse import CoarseSegmentation

QUANTILE = 0.7  # above the median, since the coarse plates take in some dark bone
SPREAD = 0.22  # the SD of the logarithm of healthy cartilage's signal
BUMP_WIDTH = 20.0  # mm; no defect is this wide, so none can pass for a change of the level
BUMP_STIFFNESS = 0.05
FEWEST_SAMPLES, MOST_SAMPLES = 200, 6000
REACH = 6.0  # mm beyond the cartilage over which a slope is carried on


def cartilage_level(image: Volume, coarse: CoarseSegmentation, grid: Grid) -> Array:
    """The signal that femoral cartilage would have at each voxel of a grid.

    Its logarithm is a plane, which a surface coil's slope changes and nothing else, plus a few wide
    bumps. They are fitted to the coarse outline's plates, each of which may differ by a factor.
    """
    points, signal, plates = _samples(image, coarse)
    if len(points) < FEWEST_SAMPLES:
        return np.full(grid.shape, signal_level(image))
    centre = points.mean(0)
    nodes = np.unique(np.round((points - centre) / BUMP_WIDTH), axis=0) * BUMP_WIDTH

    def terms(at: Array) -> Array:
        bumps = np.exp(-0.5 * cdist(at - centre, nodes, "sqeuclidean") / BUMP_WIDTH**2)
        return np.column_stack([np.ones(len(at)), (at - centre) / 40, bumps])

    design = np.column_stack([terms(points), plates == MTC, plates == PC])
    stiffness = np.r_[0, [1e-5] * 3, [BUMP_STIFFNESS] * len(nodes), 0.005, 0.005]
    coefficients = _fit_upper_mode(design, np.log(signal + 0.02 * np.median(signal)), stiffness)
    lattice = Grid.covering(grid.corners, 6.0, grid.axes, margin=6)
    at = lattice.centres
    at = np.clip(at, points.min(0) - REACH, points.max(0) + REACH)
    level = np.exp(terms(at) @ coefficients[:-2]).reshape(lattice.shape).astype(np.float32)
    return interpolate(Volume(level, lattice.affine), grid)


def _samples(image: Volume, coarse: CoarseSegmentation) -> tuple[Array, Array, Array]:
    """Points in the middle of the plates `(n, 3)`, the signal there, and each one's label."""
    maps, found = coarse.maps, []
    small = block_average(image, 0.55)
    for plate in (FC, MTC, PC):
        threshold = 0.6 * max(float(maps[plate].max()), 0.5)
        if (likely := maps[plate] > threshold).any():
            crop = Volume(maps[plate], maps.affine).crop(bounding_box(likely, 1))
            grid = Grid.covering(crop.grid.corners, 1.0, crop.grid.axes)
            signal = interpolate(small, grid)
            sure = (interpolate(crop, grid) > threshold) & (signal > 0)
            points = grid.points(voxels_in(sure))
            found.append(np.column_stack([points, signal[sure], np.full(len(points), plate)]))
    samples = np.vstack([np.empty((0, 5)), *found])
    samples = samples[:: len(samples) // MOST_SAMPLES + 1]
    return samples[:, :3], samples[:, 3], samples[:, 4]


def _fit_upper_mode(design: Array, values: Array, stiffness: Array) -> Array:
    """Ridge regression onto the cartilage among the samples, by iteratively reweighted squares.

    A quantile fit comes close whatever the share of bone and fluid. From there, weights that fall
    off like a Gaussian climb to the nearest peak of the histogram, which is the cartilage's.
    """
    weights = np.ones(len(values))
    for step in range(24):
        weighted = design.T * weights / weights.sum()
        coefficients = np.linalg.solve(weighted @ design + np.diag(stiffness), weighted @ values)
        residuals = values - design @ coefficients
        if step < 14:
            weights = np.where(residuals > 0, QUANTILE, 1 - QUANTILE) / (np.abs(residuals) + 0.02)
        else:
            weights = np.exp(-0.5 * (residuals / SPREAD) ** 2)
    return coefficients
