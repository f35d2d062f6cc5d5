"""Whether a knee has moved between two images, and how.

A registration always answers, also for an image that shows nothing to go by. Moving a map that lay
right would do harm, so a motion counts only if the images then match, and clearly better than they
did.
"""

from dataclasses import dataclass

import numpy as np

from kneecart.image.orientation import angle_of
from kneecart.image.registration import register_rigidly, similarity
from kneecart.image.volume import Array, Volume
from kneecart.shape.pose import transform_points


@dataclass(frozen=True)
class Motion:
    """What registering a later image to a first one has shown."""

    back: Array
    """The 4 x 4 transform that lays the later image onto the first."""
    shift: float
    """How far that moves the points of the mask, as the root of their mean square, in mm."""
    match_before: float
    """The images' `similarity` as they lay, from 0 to 1."""
    match_after: float

    @classmethod
    def between(cls, first: Volume, later: Volume, mask: Volume) -> "Motion":
        """Register two finite images of any contrasts, by what lies in a boolean mask."""
        back = np.linalg.inv(register_rigidly(first, later, mask))
        points = mask.downsample(3).points_of(1)
        squares = ((transform_points(back, points) - points) ** 2).sum() / max(len(points), 1)
        matches = (similarity(first, image, mask) for image in (later, later.moved(back)))
        return cls(back, float(np.sqrt(squares)), *matches)

    def is_real(self, least_shift: float, least_match: float, least_gain: float) -> bool:
        """Whether to undo it. `least_gain` is a share of what was unexplained before."""
        gain = self.match_after - self.match_before
        return (
            self.shift >= least_shift
            and self.match_after >= least_match
            and gain >= least_gain * (1 - self.match_before)
        )

    def __str__(self) -> str:
        return f"{self.shift:.1f} mm, with a turn of {angle_of(self.back[:3, :3]):.1f} degrees"
