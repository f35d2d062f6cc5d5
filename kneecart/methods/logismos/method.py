"""The `logismos` method's entry points."""

from dataclasses import replace

import numpy as np

from kneecart.anatomy.population import BoneModel, bone_models
from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.model_file import Model
from kneecart.labels.structures import BONES, FEMUR, STRUCTURES
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.bonefirst.cartilage_signal import estimate_cartilage_signal, trend_of
from kneecart.methods.bonefirst.rasterising import keep_supported_bones, rasterise_surfaces
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.methods.bonefirst.settings import LogismosSettings
from kneecart.methods.bonefirst.starts import fit_to_coarse_segmentation
from kneecart.methods.bonefirst.training_bones import known_structures
from kneecart.methods.logismos.boxes import PADDING, BoxFinder, IntegralImage
from kneecart.methods.logismos.columns import Classifiers, Columns, build_columns
from kneecart.methods.logismos.correction import follow_points
from kneecart.methods.logismos.joint import JointGraph
from kneecart.methods.logismos.presegmentation import FROM_BOX, FROM_COARSE, presegment
from kneecart.methods.logismos.training import joint_end_box, train
from kneecart.progress import Progress, subprogress
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.graph import InfeasibleError

__all__ = ["segment", "train"]

LEAST_SUPPORT = 0.42  # of `Columns.support`, under which a bone was not found
LEEWAY = 18.0  # mm by which a bone's box may lie off its usual place beside the femur's


def segment(knee: Knee, model: Model, settings: LogismosSettings, progress: Progress) -> Prediction:
    """Find the surfaces of the model's bones and of their cartilage, all at once.

    Given the `graph` that an earlier run kept, the scan is not classified again: only the graph is
    solved. The user's points are applied to the result, as `kneecart.correct` does it.
    """
    if settings.graph:
        keys = {bone: STRUCTURES[bone].key for bone in BONES}
        arrays = settings.graph.arrays
        bones = {
            label: Columns.from_arrays(arrays, key)
            for label, key in keys.items()
            if f"{key}_points" in arrays
        }
    else:
        bones = find_columns(knee, model, subprogress(progress, 0, 0.7))
    progress(0.7, "Solving the graph")
    graph = JointGraph.of(bones, settings)
    try:
        surfaces = graph.surfaces(graph.solve())
    except InfeasibleError as error:
        raise KneeCartError("No knee was found: what looked like its bones overlap.") from error
    progress(0.9, "Drawing the labels")
    structures = known_structures(model, bone_models(model.submodel("population")))
    prediction = rasterise_surfaces(surfaces, structures, knee.image.grid, keep=settings.surfaces)
    if settings.keep_graph:
        kept = Model("logismos-graph")
        prediction = replace(prediction, extras=replace(prediction.extras, graph=kept))
        for bone, columns in bones.items():
            kept.arrays.update(columns.as_arrays(STRUCTURES[bone].key))
    return follow_points(prediction, knee.image, settings)


def find_columns(knee: Knee, model: Model, progress: Progress) -> dict[int, Columns]:
    """Locate and pre-segment each bone, and give the columns of those that the scan bears out."""
    progress(0, "Locating the bones")
    bones, scales = bone_models(model.submodel("population")), ScaleSpace.of(knee.image)
    classifiers = {
        bone: Classifiers.from_arrays(model.arrays, STRUCTURES[bone].key) for bone in bones
    }
    if model.values["starts_from_outline"] and (coarse := knee.bones):
        fits, rounds = fit_to_coarse_segmentation(coarse, bones), FROM_COARSE
    else:
        fits, rounds = _fit_to_boxes(scales, model, bones), FROM_BOX
    meshes, columns = {}, {}
    for number, (bone, bone_model) in enumerate(bones.items()):
        progress(0.2 + 0.1 * number, f"Pre-segmenting the {STRUCTURES[bone].name}")
        meshes[bone] = presegment(fits[bone], bone_model, classifiers[bone].rough, scales, rounds)
    levels = estimate_cartilage_signal(scales.fine, meshes, bones, trend_of(model))
    for number, (bone, bone_model) in enumerate(bones.items()):
        progress(0.55 + 0.15 * number, f"Classifying the columns of the {STRUCTURES[bone].name}")
        columns[bone] = build_columns(
            meshes[bone], bone_model, classifiers[bone], scales, levels[bone]
        )
    return keep_supported_bones(
        columns, {bone: columns[bone].support for bone in columns}, LEAST_SUPPORT
    )


def _fit_to_boxes(
    scales: ScaleSpace, model: Model, bones: dict[int, BoneModel]
) -> dict[int, ShapeFit]:
    """Put each mean shape into its box. The femur's is sought first, and the others beside it."""
    integral, fits = IntegralImage.of(scales.coarse), {}
    centres: dict[int, Array] = {}
    corners = integral.grid.corners
    margin = np.minimum(PADDING + 20, np.ptp(corners, axis=0) / 2)
    region = np.array([corners.min(0) + margin, corners.max(0) - margin])
    for bone, bone_model in bones.items():
        key = STRUCTURES[bone].key
        if bone != FEMUR:
            region = centres[FEMUR] + model.arrays[f"{key}_place"] + [[-LEEWAY], [LEEWAY]]
        finder = BoxFinder.from_arrays(model.arrays, f"{key}_box")
        centres[bone], scale = finder.find(integral, region)
        scale *= model.arrays[f"{key}_scale"].item()
        pose = np.diag([scale, scale, scale, 1])
        mean_box = joint_end_box(bone_model.shape.mean, bone_model, bone)
        pose[:3, 3] = centres[bone] - scale * mean_box.mean(0)
        fits[bone] = ShapeFit.at(bone_model.loosened(), pose)
    return fits
