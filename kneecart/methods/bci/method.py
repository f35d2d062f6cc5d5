"""The `bci` method's entry points."""

import numpy as np

from kneecart.anatomy.labelled_bones import smoothed_normals
from kneecart.anatomy.population import BoneModel, bone_models
from kneecart.anatomy.template import joint_end
from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import Model
from kneecart.labels.structures import PATELLA, STRUCTURES
from kneecart.localise.template import affine_frame
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.bci.active_shape import (
    FROM_AFFINE,
    FROM_OUTLINE,
    fitted,
    profile_models,
    shifted_to_best,
)
from kneecart.methods.bci.interface import interfaces_of
from kneecart.methods.bci.thickness import learned_thickness, paper_thickness
from kneecart.methods.bci.training import train
from kneecart.methods.bonefirst.rasterising import rasterise_surfaces, supported
from kneecart.methods.bonefirst.scales import Scales
from kneecart.methods.bonefirst.settings import BciSettings
from kneecart.methods.bonefirst.starts import fits_to_outline
from kneecart.progress import Progress, subprogress
from kneecart.shape.alignment import similarity
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import Mesh
from kneecart.shape.pose import transform_points

__all__ = ["segment", "train"]

LEAST_SUPPORT = 0.3
PATELLA_LEEWAY = np.array([9, 6, 15])  # mm by which it rides off its usual place on the femur


def segment(knee: Knee, model: Model, settings: BciSettings, progress: Progress) -> Prediction:
    """The bones, then their interfaces, then the cartilage."""
    bones, scales = bone_models(model.submodel("population")), Scales.of(knee.image)
    meshes = bones_in(knee, model, bones, scales, subprogress(progress, 0, 0.7))
    progress(0.7, "Searching for the cartilage")
    weights = model.arrays["search_weights"] if settings.search == "learned" else None
    surfaces = with_cartilage(meshes, bones, scales.fine, weights)
    progress(0.9, "Drawing the labels")
    return rasterise_surfaces(surfaces, bones, knee.image.grid, keep=settings.surfaces)


def bones_in(
    knee: Knee, model: Model, bones: dict[int, BoneModel], scales: Scales, progress: Progress
) -> dict[int, Mesh]:
    """By active shape models, from an affine registration or from the outline."""
    progress(0, "Locating the bones")
    if model.values["starts_from_outline"] and (outline := knee.bones):
        fits, rounds = fits_to_outline(outline, bones), FROM_OUTLINE
    else:
        onto_scan = np.linalg.inv(affine_frame(knee.image, model.arrays["template"]))
        fits, rounds = {}, FROM_AFFINE
        for bone, own in bones.items():
            end = own.shape.mean.vertices[joint_end(own.shape.mean, bone)]
            placed = transform_points(onto_scan @ model.arrays[f"{STRUCTURES[bone].key}_pose"], end)
            fits[bone] = ShapeFit.at(own.loosened(), similarity(end, placed))
        if PATELLA in fits:
            level = profile_models(model.arrays, STRUCTURES[PATELLA].key)[1]
            fits[PATELLA] = shifted_to_best(fits[PATELLA], level, scales, PATELLA_LEEWAY)
    meshes, supports = {}, {}
    for number, (bone, fit) in enumerate(fits.items()):
        progress(0.25 * (number + 1), f"Fitting the {STRUCTURES[bone].name}")
        meshes[bone], supports[bone] = fitted(
            fit, profile_models(model.arrays, STRUCTURES[bone].key), scales, rounds
        )
    return supported(meshes, supports, LEAST_SUPPORT)


def with_cartilage(
    meshes: dict[int, Mesh], bones: dict[int, BoneModel], image: Volume, weights: Array | None
) -> dict[int, tuple[Mesh, Mesh]]:
    """Each bone's surface, and that with its cartilage. Without `weights`, as in the paper."""
    surfaces = {}
    for bone, own in interfaces_of(meshes, bones, image).items():
        thickness = paper_thickness(own) if weights is None else learned_thickness(own, weights)
        outer = own.mesh.vertices + thickness[:, None] * smoothed_normals(own.mesh)
        surfaces[bone] = own.mesh, own.mesh.with_vertices(outer)
    return surfaces
