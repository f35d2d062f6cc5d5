"""Choose the background voxels to learn from (thesis section 4.2).

A scan has far more background than cartilage, and most of it is easy. Which of it is kept decides
how well the classifier knows the tissues next to the plate.
"""

import numpy as np

from kneecart.image.masks import distance_to
from kneecart.image.volume import Array, Volume
from kneecart.methods.knn.settings import Background, Subsampling

SPARSENESS = {"vc-sparse": 0.9, "vc-dense": 0.67}  # a ring's weight over that of the one before
RING_WIDTH = 2  # voxels that one dilation by a sphere of 5 voxels' diameter adds
GAUSSIAN_WIDTH = 1 / 6  # of the image's size


def log_selection_weights(plate: Array, technique: Subsampling) -> Array:
    """Give the logarithm of each voxel's weight in the draw, up to a constant.

    `plate` is a `(z, y, x)` mask, and the result has its shape.

    - `uniform` weighs all voxels alike (section 4.2.1).
    - `gaussian` follows a Gaussian about the plate's centre (section 4.2.2).
    - `vc-sparse` and `vc-dense` are vicinity-correlated: the weight falls by a constant factor from
      each ring around the plate to the next, and so follows any shape (section 4.2.3).
    """
    if technique == "uniform":
        return np.zeros(plate.shape, np.float32)
    if technique == "gaussian":
        axes = zip(plate.shape, np.argwhere(plate).mean(0), strict=True)
        z, y, x = np.ix_(*((np.arange(n) - middle) / (GAUSSIAN_WIDTH * n) for n, middle in axes))
        return ((z**2 + y**2 + x**2) / -2).astype(np.float32)
    rings = np.ceil(distance_to(Volume(plate, np.eye(4))) / RING_WIDTH)
    return rings * np.float32(np.log(SPARSENESS[technique]))


def subsample(
    plate: Array,
    technique: Subsampling,
    background: Background,
    most: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Draw about `most` training voxels at most, from a plate's mask and its background.

    Returns their sorted flat indices, and whether each is of the plate.

    - `equal` draws as many of the background as of the plate, as the thesis does (section 4.1.3.2).
      They are spread more thinly than the plate's, which favours the plate in any vote.
    - `matched` draws the weightiest background as densely as the plate, so that a vote at the
      plate's surface is fair on any voxel size.
    """
    inside = np.flatnonzero(plate)
    logs = log_selection_weights(plate, technique).ravel()
    logs[inside] = -np.inf
    if background == "matched":
        chances = np.exp(logs - logs.max())
        chances[inside] = 1
        chances *= min(1, most / chances.sum(dtype=float))
        voxels = np.flatnonzero(rng.random(plate.size, np.float32) < chances)
    else:
        # The least of exponential numbers divided by the weights are a draw without replacement.
        keys = np.log(rng.standard_exponential(plate.size, np.float32) + np.float32(1e-30)) - logs
        count = min(len(inside), plate.size - len(inside))
        outside = np.flatnonzero(keys <= np.partition(keys, count - 1)[count - 1])
        kept = min(count, most // 2)
        voxels = np.sort(np.r_[rng.choice(inside, kept, False), rng.choice(outside, kept, False)])
    return voxels, plate.take(voxels)
