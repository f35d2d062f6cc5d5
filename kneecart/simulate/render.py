"""Put bones, cartilage and soft tissue together."""

import numpy as np
from scipy.spatial.transform import Rotation

from kneecart.simulate.anatomy import Anatomy
from kneecart.simulate.canvas import Canvas
from kneecart.simulate.contrast import Contrast
from kneecart.simulate.skeleton import Skeleton, paint_skeleton, vary
from kneecart.simulate.soft_tissue import SoftTissue
from kneecart.volume import Array


def render(anatomy: Anatomy, canvas: Canvas, contrast: Contrast, wear: float) -> Skeleton:
    """Paint a random variant of the knee, and return the bones and cartilage that were painted."""
    skeleton = vary(anatomy, canvas, wear)
    SoftTissue(canvas, skeleton, anatomy.landmarks, contrast).paint()
    paint_skeleton(canvas, skeleton, contrast)
    return skeleton


def random_pose(rng: np.random.Generator, degrees: float, scaling: float) -> Array:
    """A 3 x 3 rotation with scale and shear. Both arguments are standard deviations."""
    rotation = Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True).as_matrix()
    strain = np.eye(3) + rng.normal(0, 0.4 * scaling, (3, 3))
    return rotation @ strain * np.exp(rng.normal(0, scaling))
