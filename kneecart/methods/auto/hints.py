"""Where femur and tibia usually carry cartilage, whatever is left of it in this knee.

The fine network sees too little of a bone to tell a condyle from the shaft; this map tells it.
"""

import numpy as np

from kneecart.anatomy.mean_knee import mean_knee
from kneecart.filters.separable import smooth
from kneecart.image.volume import Array, Grid

REACH = 14.0  # mm from the mean knee's cartilage at which the map falls to 0


def articular_map(poses: dict[int, Array], grid: Grid) -> Array:
    """1 at the mean knee's cartilage, carried along with each bone, and 0 far from it."""
    distances = [mean_knee().shapes[b].cartilage.on(grid.moved(pose)) for b, pose in poses.items()]
    return np.clip(1 - np.minimum.reduce(distances) / REACH, 0, 1)


def blur_hints(hints: Array) -> Array:
    """Blur the fine network's maps of the bones, so that it takes its edges from the scan."""
    return np.stack([smooth(hint, np.array([1, 1, 0.7]), np.ones(3)) for hint in hints])
