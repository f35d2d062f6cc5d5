"""The `bci` method's entry points."""

import numpy as np

from kneecart.anatomy.labelled_bones import smoothed_normals
from kneecart.anatomy.population import BoneModel, bone_models
from kneecart.anatomy.template import joint_end
from kneecart.image.volume import Volume
from kneecart.io.model_file import Model
from kneecart.labels.structures import PATELLA, STRUCTURES
from kneecart.localise.template import register_template
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.bci.active_shape import (
    FROM_AFFINE,
    FROM_COARSE,
    fit_active_shape,
    search_translation,
)
from kneecart.methods.bci.interface import extract_interfaces
from kneecart.methods.bci.profiles import STEPS, ProfileModel
from kneecart.methods.bci.published_search import search_thickness_as_published
from kneecart.methods.bci.thickness import scores_from_arrays, search_thickness
from kneecart.methods.bci.training import train
from kneecart.methods.bonefirst.cartilage_signal import trend_of
from kneecart.methods.bonefirst.rasterising import keep_supported_bones, rasterise_surfaces
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.methods.bonefirst.settings import BciSettings
from kneecart.methods.bonefirst.starts import fit_to_coarse_segmentation
from kneecart.methods.bonefirst.training_bones import known_structures
from kneecart.progress import Progress, subprogress
from kneecart.shape.alignment import fit_similarity
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import Mesh
from kneecart.shape.pose import transform_points

__all__ = ["segment", "train"]

LEAST_SUPPORT = 0.3  # the mean sureness of the profiles under which a bone was not found
PATELLA_LEEWAY = np.array([9, 6, 15])  # mm by which it rides off its usual place on the femur


def segment(knee: Knee, model: Model, settings: BciSettings, progress: Progress) -> Prediction:
    """Segment the bones, extract their interfaces, and search for the cartilage over those."""
    bones, scales = bone_models(model.submodel("population")), ScaleSpace.of(knee.image)
    meshes = segment_bones(knee, model, bones, scales, subprogress(progress, 0, 0.7))
    progress(0.7, "Searching for the cartilage")
    image = knee.image if settings.search == "paper" else scales.fine
    surfaces = add_cartilage(meshes, bones, image, model, settings)
    progress(0.9, "Drawing the labels")
    structures = known_structures(model, bones)
    return rasterise_surfaces(surfaces, structures, knee.image.grid, keep=settings.surfaces)


def segment_bones(
    knee: Knee, model: Model, bones: dict[int, BoneModel], scales: ScaleSpace, progress: Progress
) -> dict[int, Mesh]:
    """Fit each bone's active shape model, and give the meshes that the scan bears out.

    The shapes start from the coarse segmentation if the model was trained for that, and else from
    an affine registration with the training scans' mean pattern.
    """
    progress(0, "Locating the bones")
    profiles = {
        bone: ProfileModel.list_from_arrays(model.arrays, STRUCTURES[bone].key, len(STEPS))
        for bone in bones
    }
    if model.values["starts_from_outline"] and (coarse := knee.bones):
        fits, rounds = fit_to_coarse_segmentation(coarse, bones), FROM_COARSE
    else:
        onto_scan = np.linalg.inv(register_template(knee.image, model.arrays["template"]))
        fits, rounds = {}, FROM_AFFINE
        for bone, bone_model in bones.items():
            end = bone_model.shape.mean.vertices[joint_end(bone_model.shape.mean, bone)]
            placed = transform_points(onto_scan @ model.arrays[f"{STRUCTURES[bone].key}_pose"], end)
            fits[bone] = ShapeFit.at(bone_model.loosened(), fit_similarity(end, placed))
        if PATELLA in fits:
            middle = profiles[PATELLA][1]
            fits[PATELLA] = search_translation(fits[PATELLA], middle, scales, PATELLA_LEEWAY)
    meshes, supports = {}, {}
    for number, (bone, fit) in enumerate(fits.items()):
        progress(0.25 * (number + 1), f"Fitting the {STRUCTURES[bone].name}")
        meshes[bone], supports[bone] = fit_active_shape(fit, profiles[bone], scales, rounds)
    return keep_supported_bones(meshes, supports, LEAST_SUPPORT)


def add_cartilage(
    meshes: dict[int, Mesh], bones: dict[int, BoneModel], image: Volume, model: Model,
    settings: BciSettings,
) -> dict[int, tuple[Mesh, Mesh]]:  # fmt: skip
    """Give each bone's mesh, and that mesh raised along its normals by the cartilage.

    The `image` is the scan itself for the paper's search, and its finest scale for the learned one.
    """
    published, surfaces = settings.search == "paper", {}
    interfaces = extract_interfaces(
        meshes, bones, image, "constant" if published else trend_of(model), cubic=published
    )
    for bone, interface in interfaces.items():
        thickness = (
            search_thickness_as_published(interface)
            if published
            else search_thickness(interface, scores_from_arrays(model.arrays, STRUCTURES[bone].key))
        )
        outer = interface.mesh.vertices + thickness[:, None] * smoothed_normals(interface.mesh)
        surfaces[bone] = interface.mesh, interface.mesh.with_vertices(outer)
    return surfaces
