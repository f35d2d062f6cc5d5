"""One of the k-NN method's voxel features as a volume, to look at."""

import numpy as np

from kneecart.errors import UsageError
from kneecart.image.orientation import Side, Turn
from kneecart.image.volume import Volume
from kneecart.localise.template import make_centred_frame
from kneecart.methods.knn.catalogue import FEATURES
from kneecart.methods.knn.features import FeatureBank
from kneecart.methods.knn.frame import normalise_intensity
from kneecart.progress import Progress, silent
from kneecart.quality.preprocessing import preprocess_signal

VOXELS_AT_ONCE = 500_000


def compute_feature_volume(
    volume: Volume, name: str, side: Side = "right", progress: Progress = silent
) -> Volume:
    """Compute one of the k-NN method's features at every voxel of a scan, to look at it.

    The features are those of the thesis's section 4.1.2, named as in `FEATURES`. As in the method,
    they are of the normalised signal of an upright right knee, so a left knee is mirrored first.
    Unlike there, positions (in mm) count from the scan's centre, because the knee is not located.
    Returns a float32 volume on the scan's own grid.
    """
    if name not in FEATURES:
        raise UsageError(
            f"There is no feature '{name}'. Names are such as cz, Izy_1.1, H1_0.65, ST3_2.5_1.1."
        )
    turn = Turn.of(volume.grid, side)
    image = normalise_intensity(turn.apply(preprocess_signal(volume)[0]), "cartilage")
    to_centre = make_centred_frame(image.grid, image.grid.corners.mean(0))
    bank = FeatureBank(Volume(image.array, to_centre @ image.affine))
    values = np.empty(image.array.size, np.float32)
    for start in range(0, values.size, VOXELS_AT_ONCE):
        progress(start / values.size, f"Computing {name}")
        voxels = np.arange(start, min(start + VOXELS_AT_ONCE, values.size))
        values[voxels] = bank.at([name], voxels)[:, 0]
    return turn.undo(values.reshape(image.array.shape))
