"""Choose the background voxels to learn from (thesis section 4.2)."""

import numpy as np

from kneecart.masks import distance_to
from kneecart.methods.knn.settings import Subsampling
from kneecart.volume import Array, Volume

SPARSENESS = {"vc-sparse": 0.9, "vc-dense": 0.67}
RING_WIDTH = 2  # voxels that one dilation by a sphere of 5 voxels' diameter adds
GAUSSIAN_WIDTH = 1 / 6  # of the image's size


def log_weights(plate: Array, technique: Subsampling) -> Array:
    """The logarithm of each voxel's selection weight, up to a constant."""
    if technique == "uniform":
        return np.zeros(plate.shape, np.float32)
    if technique == "gaussian":
        lines = zip(plate.shape, np.argwhere(plate).mean(0), strict=True)
        z, y, x = np.ix_(*((np.arange(n) - middle) / (GAUSSIAN_WIDTH * n) for n, middle in lines))
        return ((z**2 + y**2 + x**2) / -2).astype(np.float32)
    rings = np.ceil(distance_to(Volume(plate, np.eye(4))) / RING_WIDTH)
    return rings * np.float32(np.log(SPARSENESS[technique]))


def subsample(
    plate: Array, technique: Subsampling, ratio: int, most: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Sorted flat indices of the plate's voxels and `ratio` times as many others, and their labels.

    Where these would be more than `most`, both are thinned alike.
    """
    inside = np.flatnonzero(plate)
    kept = max(min(len(inside), most // (1 + ratio), (plate.size - len(inside)) // ratio), 1)
    # As many are drawn as the whole plate asks for, so that thinning leaves their spread as it is.
    count = max(len(inside), kept * ratio)
    # The smallest of exponential numbers divided by the weights are a draw without replacement.
    with np.errstate(divide="ignore"):
        keys = np.log(rng.standard_exponential(plate.size, np.float32))
    keys -= log_weights(plate, technique).ravel()
    keys[inside] = np.inf
    outside = np.flatnonzero(keys <= np.partition(keys, count - 1)[count - 1])
    voxels = np.sort(
        np.r_[rng.choice(inside, kept, False), rng.choice(outside, kept * ratio, False)]
    )
    return voxels, plate.take(voxels)
