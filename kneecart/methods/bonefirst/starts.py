"""Start the bones' shapes from the coarse network's outline."""

import numpy as np

from kneecart.anatomy.labelled_bones import BoneSurface, poses_of_bones
from kneecart.anatomy.population import BoneModel, fit_to_surface
from kneecart.image.volume import Volume
from kneecart.labels.structures import FEMUR
from kneecart.shape.fitting import ShapeFit

FEWEST_VOXELS = 100


def fits_to_outline(outline: Volume, bones: dict[int, BoneModel]) -> dict[int, ShapeFit]:
    """A bone that the outline lacks starts where the mean knee has it."""
    found = [bone for bone in bones if np.count_nonzero(outline.array == bone) >= FEWEST_VOXELS]
    poses = poses_of_bones(outline, found)
    fits = {b: ShapeFit.at(own.loosened(), poses.get(b, poses[FEMUR])) for b, own in bones.items()}
    return fits | {b: fit_to_surface(fits[b], BoneSurface.of(outline, b, 1.5), 6) for b in found}
