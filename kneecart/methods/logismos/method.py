"""The `logismos` method's entry points."""

from dataclasses import replace

import numpy as np

from kneecart.anatomy.population import BoneModel, bone_models
from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.io.model_file import Model
from kneecart.labels.structures import BONES, FEMUR, STRUCTURES
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.bonefirst.rasterising import rasterise_surfaces, supported
from kneecart.methods.bonefirst.scales import Scales, cartilage_levels
from kneecart.methods.bonefirst.settings import LogismosSettings
from kneecart.methods.bonefirst.starts import fits_to_outline
from kneecart.methods.logismos import correction
from kneecart.methods.logismos.boxes import PADDING, BoxFinder, Integral
from kneecart.methods.logismos.columns import Classifiers, Columns, columns_of
from kneecart.methods.logismos.joint import Joint
from kneecart.methods.logismos.presegmentation import FROM_BOX, FROM_OUTLINE, presegmented
from kneecart.methods.logismos.training import box_of, train
from kneecart.progress import Progress, subprogress
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.graph import InfeasibleError

__all__ = ["segment", "train"]

LEAST_SUPPORT = 0.42
LEEWAY = 18.0  # mm by which a bone's box may lie off its usual place beside the femur's


def segment(knee: Knee, model: Model, settings: LogismosSettings, progress: Progress) -> Prediction:
    """Find all six surfaces at once; with a kept graph, only solve that again."""
    if settings.graph:
        keys = {bone: STRUCTURES[bone].key for bone in BONES}
        arrays = settings.graph.arrays
        bones = {
            b: Columns.from_arrays(arrays, k) for b, k in keys.items() if f"{k}_points" in arrays
        }
    else:
        bones = columns_in(knee, model, subprogress(progress, 0, 0.7))
    progress(0.7, "Solving the graph")
    pins = correction.pins_of(bones, settings.bone_points, outer=False)
    pins += correction.pins_of(bones, settings.cartilage_points, outer=True)
    joint = Joint.of(correction.opened(bones, pins), settings)
    held = correction.pin_down(joint, pins)
    try:
        surfaces = joint.surfaces(joint.solve(), held)
    except InfeasibleError as error:
        raise KneeCartError("No knee was found: what looked like its bones overlap.") from error
    progress(0.9, "Drawing the labels")
    drawing = rasterise_surfaces(
        surfaces, bone_models(model.submodel("population")), knee.image.grid, keep=settings.surfaces
    )
    if settings.keep_graph:
        kept = Model("logismos-graph")
        drawing = replace(drawing, extras=replace(drawing.extras, graph=kept))
        for bone, own in bones.items():
            kept.arrays.update(own.as_arrays(STRUCTURES[bone].key))
    return replace(drawing, findings=correction.missed(pins, surfaces))


def columns_in(knee: Knee, model: Model, progress: Progress) -> dict[int, Columns]:
    """Locate and pre-segment each bone, and classify the nodes of its columns."""
    progress(0, "Locating the bones")
    bones, scales = bone_models(model.submodel("population")), Scales.of(knee.image)
    learned = {bone: Classifiers.from_arrays(model.arrays, STRUCTURES[bone].key) for bone in bones}
    if model.values["starts_from_outline"] and (outline := knee.bones):
        fits, rounds = fits_to_outline(outline, bones), FROM_OUTLINE
    else:
        fits, rounds = _fits_to_boxes(scales, model, bones), FROM_BOX
    meshes, columns = {}, {}
    for number, (bone, own) in enumerate(bones.items()):
        progress(0.2 + 0.1 * number, f"Pre-segmenting the {STRUCTURES[bone].name}")
        meshes[bone] = presegmented(fits[bone], own, learned[bone].rough, scales, rounds)
    levels = cartilage_levels(scales.fine, meshes, {bone: own.cover for bone, own in bones.items()})
    for number, (bone, own) in enumerate(bones.items()):
        progress(0.55 + 0.15 * number, f"Classifying the columns of the {STRUCTURES[bone].name}")
        columns[bone] = columns_of(meshes[bone], own, learned[bone], scales, levels[bone])
    return supported(columns, {bone: own.support for bone, own in columns.items()}, LEAST_SUPPORT)


def _fits_to_boxes(
    scales: Scales, model: Model, bones: dict[int, BoneModel]
) -> dict[int, ShapeFit]:
    """The femur is sought everywhere, and the others beside it."""
    integral, fits = Integral.of(scales.coarse), {}
    centres: dict[int, Array] = {}
    corners = integral.grid.corners
    margin = np.minimum(PADDING + 20, np.ptp(corners, axis=0) / 2)
    region = np.array([corners.min(0) + margin, corners.max(0) - margin])
    for bone, own in bones.items():
        key = STRUCTURES[bone].key
        if bone != FEMUR:
            region = centres[FEMUR] + model.arrays[f"{key}_place"] + [[-LEEWAY], [LEEWAY]]
        centres[bone], scale = BoxFinder.from_arrays(model.arrays, f"{key}_box").find(
            integral, region
        )
        scale *= model.arrays[f"{key}_scale"].item()
        pose = np.diag([scale, scale, scale, 1])
        pose[:3, 3] = centres[bone] - scale * box_of(own.shape.mean, own, bone).mean(0)
        fits[bone] = ShapeFit.at(own.loosened(), pose)
    return fits
