"""How a knee has moved between two images."""

from dataclasses import dataclass

import numpy as np

from kneecart.image.orientation import angle_of
from kneecart.image.registration import register_rigidly
from kneecart.image.volume import Array, Volume
from kneecart.shape.pose import transform_points


@dataclass(frozen=True)
class Motion:
    """What registering a later image to a first one has found.

    A registration always answers, also where an image shows nothing to go by. So whoever asks must
    check that undoing the motion makes the images fit better.
    """

    back: Array
    """The 4 x 4 transform that lays the later image onto the first."""
    shift: float
    """How far that moves the points of the mask, as the root of their mean square, in mm."""

    @classmethod
    def between(cls, first: Volume, later: Volume, mask: Volume) -> "Motion":
        """Register two finite images of any contrasts, by what lies in a boolean mask."""
        return cls.of(np.linalg.inv(register_rigidly(first, later, mask)), mask)

    @classmethod
    def of(cls, back: Array, mask: Volume) -> "Motion":
        """That of a 4 x 4 transform, with its shift of a boolean mask."""
        points = mask.points_of(1)
        squares = ((transform_points(back, points) - points) ** 2).sum() / max(len(points), 1)
        return cls(back, float(np.sqrt(squares)))

    def __str__(self) -> str:
        return f"{self.shift:.1f} mm, with a turn of {angle_of(self.back):.1f} degrees"
