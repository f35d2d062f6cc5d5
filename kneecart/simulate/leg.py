"""What the painters of soft tissue share: a knee on its canvas, and places relative to it.

Positions are in mm for a right femur 80 mm wide: x medial, y posterior, z superior.
"""

import numpy as np
from numpy.typing import ArrayLike

from kneecart.anatomy.fields import Landmarks
from kneecart.image.volume import Array
from kneecart.simulate.canvas import Canvas
from kneecart.simulate.contrast import Contrast
from kneecart.simulate.skeleton import Skeleton


class Leg:
    """One knee's skeleton and signals, with the random grain that all its soft tissues have."""

    def __init__(
        self, canvas: Canvas, skeleton: Skeleton, landmarks: Landmarks, contrast: Contrast
    ) -> None:
        self.canvas, self.skeleton, self.marks = canvas, skeleton, landmarks
        self.contrast = contrast
        self.ragged = canvas.noise(canvas.between(5, 10))
        """Added to a distance, it roughens an outline by about 1 mm."""
        self.grain = canvas.texture(canvas.between(0.08, 0.28))
        """A factor about 1 for a tissue's signal."""

    def at(self, positions: ArrayLike, jitter: float = 2.0) -> Array:
        """Scale positions to this knee, and shake them by an SD of `jitter` mm."""
        points = np.asarray(positions, float) * self.marks.size
        return points + self.canvas.rng.normal(0, jitter, points.shape)

    def behind(self, positions: ArrayLike, jitter: float = 2.0) -> Array:
        """The same for positions whose y counts from the back of the condyles."""
        return self.at(positions, jitter) + np.array([0, self.marks.condyle_back, 0])

    def solid(self, distance: Array, signal: Array | float, roughness: float = 0.4) -> None:
        """Paint a body from its signed distance at the guide points, if it reaches the canvas."""
        if distance.min() < 3:
            self.canvas.fill(self.canvas.lift(distance) + roughness * self.ragged, signal)
