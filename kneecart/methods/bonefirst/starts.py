"""Start the bones' shape models from a coarse segmentation, in place of the papers' searches."""

import numpy as np

from kneecart.anatomy.labelled_bones import BoneSurface, fit_bone_poses
from kneecart.anatomy.population import BoneModel, fit_to_surface
from kneecart.image.volume import Volume
from kneecart.labels.structures import FEMUR
from kneecart.shape.fitting import ShapeFit

FEWEST_VOXELS = 100  # of a bone in the coarse label map, to be fitted to


def fit_to_coarse_segmentation(coarse: Volume, bones: dict[int, BoneModel]) -> dict[int, ShapeFit]:
    """Fit each bone's shape model to that bone in a coarse label map, which must have a femur.

    A bone that the map lacks starts where the mean knee has it beside the femur.
    """
    found = [bone for bone in bones if np.count_nonzero(coarse.array == bone) >= FEWEST_VOXELS]
    poses = fit_bone_poses(coarse, found)
    fits = {
        label: ShapeFit.at(model.loosened(), poses.get(label, poses[FEMUR]))
        for label, model in bones.items()
    }
    return fits | {
        label: fit_to_surface(fits[label], BoneSurface.of(coarse, label, 1.5), 6) for label in found
    }
