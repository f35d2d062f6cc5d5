"""Put bones, cartilage, menisci and soft tissue together."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from kneecart.anatomy.fields import Anatomy
from kneecart.image.volume import Array
from kneecart.labels.classes import DEFECT, Classes, ClassMaps
from kneecart.labels.structures import BONES, MM, PLATES_OF
from kneecart.simulate.bone import paint_bones
from kneecart.simulate.canvas import Canvas
from kneecart.simulate.cartilage import OUTLINE_SHIFT, CartilageLayer
from kneecart.simulate.contrast import Contrast
from kneecart.simulate.leg import Leg
from kneecart.simulate.skeleton import vary_skeleton
from kneecart.simulate.soft_tissue import paint_soft_tissue

TISSUES = Classes(
    (
        ("femur",),
        ("FC",),
        ("tibia",),
        ("MTC", "LTC"),
        ("patella",),
        ("PC",),
        ("MM", "LM"),
        (DEFECT,),
    )
)
"""What `Scene.paint` gives the shares of."""


class Scene:
    """A random variant of a knee on a canvas.

    Its soft tissue takes most of the work, so the cartilage is painted apart: training sees one
    scene many times, with and without defects.
    """

    def __init__(self, anatomy: Anatomy, canvas: Canvas, contrast: Contrast, wear: float) -> None:
        self.canvas, self.contrast = canvas, contrast
        self.skeleton = vary_skeleton(anatomy, canvas, wear)
        paint_soft_tissue(Leg(canvas, self.skeleton, anatomy.landmarks, contrast))
        paint_bones(canvas, self.skeleton, contrast)
        self._without_cartilage = canvas.image.copy()
        self._cartilage = CartilageLayer(canvas, self.skeleton)

    def paint(self, holes: int = 0) -> Array:
        """Finish the canvas anew, and give each voxel's share of `TISSUES`, `(8, z, y, x)`."""
        canvas, skeleton = self.canvas, self.skeleton
        canvas.image = self._without_cartilage.copy()
        cartilage, defects = self._cartilage.paint(canvas, self.contrast, holes)
        if self.contrast.fat > 1.2:
            _shift_fat(canvas, self.contrast)
        shares = np.zeros((len(TISSUES.labels), *canvas.grid.shape), np.float32)
        maps = ClassMaps(shares, canvas.grid.affine, TISSUES)
        for bone, plate in zip(BONES, cartilage, strict=True):
            maps[bone][:] = canvas.share(skeleton.bone[bone] - OUTLINE_SHIFT)
            maps[PLATES_OF[bone][0]].put(self._cartilage.voxels, plate)
        maps[MM][:] = canvas.share(skeleton.to_menisci)
        shares[TISSUES.channel(DEFECT)].put(self._cartilage.voxels, defects)
        shares = shares[1:]
        shares /= np.maximum(shares.sum(0), 1)
        return shares


def _shift_fat(canvas: Canvas, contrast: Contrast) -> None:
    """Unsuppressed fat appears up to 1.5 mm from its place along the readout direction."""
    fatty = (canvas.image - contrast.muscle) / (min(contrast.fat, contrast.marrow) - 0.9)
    fat = canvas.image * np.clip(fatty, 0, 1)
    shift = np.zeros(3)
    shift[canvas.rng.integers(2)] = canvas.between(-1.5, 1.5) / canvas.grid.spacing[0]
    canvas.image += ndimage.shift(fat, shift, order=1, mode="nearest") - fat


def random_pose(rng: np.random.Generator, degrees: float, scaling: float) -> Array:
    """A 3 x 3 rotation with scale and shear. Both arguments are standard deviations."""
    rotation = Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True).as_matrix()
    strain = np.eye(3) + rng.normal(0, 0.4 * scaling, (3, 3))
    return rotation @ strain * np.exp(rng.normal(0, scaling))
