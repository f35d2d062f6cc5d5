"""The `aam` method's entry points."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import Model
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.methods.aam.appearance import AppearanceModel
from kneecart.methods.aam.atlases import Atlas
from kneecart.methods.aam.joint import JointModel
from kneecart.methods.aam.lost_tissue import find_lost_tissue, restore_worn_plates
from kneecart.methods.aam.search import PlateFit, fit_plate, place_mean_shape
from kneecart.methods.aam.settings import AamSettings
from kneecart.methods.aam.training import train
from kneecart.methods.base import Knee, Prediction
from kneecart.methods.extras import Surface
from kneecart.methods.knn import method as knn
from kneecart.progress import Progress, subprogress
from kneecart.shape.surfaces import voxelise

__all__ = ["segment", "train"]

SMALLEST_MASK = 40.0  # mm3


def segment(knee: Knee, model: Model, settings: AamSettings, progress: Progress) -> Prediction:
    """Segment with `knn`, and replace each plate by the appearance model's fit to it."""
    classified = knn.segment(knee, model.submodel("knn"), settings, subprogress(progress, 0, 0.8))
    knn_labels = knee.image.with_array(classified.labels)
    fits = fit_model(knee.image, knn_labels, model, settings, subprogress(progress, 0.8, 1))
    prediction = attach_fits(classified, rasterise_fits(fits, knn_labels), fits, settings)
    if settings.lost_tissue:
        return attach_lost_tissue(prediction, knee.image, classified.labels, fits, model)
    return prediction


def unpack_appearance_models(model: Model) -> dict[int, AppearanceModel]:
    """Rebuild the appearance model of each plate that an `aam` model knows, by its label."""
    keys = {plate: STRUCTURES[plate].key for plate in PLATES}
    return {
        plate: AppearanceModel.from_arrays(model.arrays, key)
        for plate, key in keys.items()
        if key in model.values["plates"]
    }


def fit_model(
    image: Volume, labels: Volume, model: Model, settings: AamSettings, progress: Progress
) -> dict[int, PlateFit]:
    """Run `fit_plates` with all that an `aam` model holds."""
    joint = JointModel.from_arrays(model.arrays) if settings.joint else None
    return fit_plates(image, labels, unpack_appearance_models(model), settings, progress, joint)


def fit_plates(
    image: Volume, labels: Volume, models: Mapping[int, AppearanceModel], settings: AamSettings,
    progress: Progress, joint: JointModel | None = None,
) -> dict[int, PlateFit]:  # fmt: skip
    """Fit each plate's model to the scan under that plate's label.

    `labels` lie on the image's grid. A plate with less than `SMALLEST_MASK` there gets no fit.
    With a `joint` model, each fit is constrained by the other plates: by their fits as far as they
    are done and have not diverged, and by their mean shapes laid on their masks until then.
    """
    masked = {}
    for plate in models:
        mask = labels.array == plate
        if np.count_nonzero(mask) * labels.grid.voxel_volume >= SMALLEST_MASK:
            masked[plate] = Atlas.of(image, mask)
    guides = {p: place_mean_shape(models[p], own.binary) for p, own in masked.items() if joint}
    fits = {}
    for number, (plate, atlas) in enumerate(masked.items()):
        progress(number / len(masked), f"Fitting the {STRUCTURES[plate].name}")
        expected = joint.expect(plate, guides) if joint else None
        fits[plate] = fit_plate(models[plate], atlas, settings, expected)
        guides[plate] = fits[plate].mesh
        if fits[plate].diverged:
            del guides[plate]
    return fits


def rasterise_fits(fits: Mapping[int, PlateFit], knn_labels: Volume) -> Array:
    """Turn the fitted meshes into labels on the k-NN result's grid, which decides overlaps."""
    labels = np.zeros(knn_labels.grid.shape, np.uint8)
    for plate, fit in fits.items():
        box = knn_labels.grid.box_around(fit.mesh.vertices)
        free = (labels[box] == 0) | (knn_labels.array[box] == plate)
        labels[box][voxelise(fit.mesh, knn_labels.grid.crop(box)) & free] = plate
    return labels


def attach_fits(
    classified: Prediction, labels: Array, fits: Mapping[int, PlateFit], settings: AamSettings
) -> Prediction:
    """Give the k-NN prediction new labels, the meshes if wanted, and a finding for a bad fit."""
    surfaces = tuple(Surface(plate, fit.mesh, steps=fit.steps) for plate, fit in fits.items())
    findings = tuple(
        Finding(
            FindingKind.DIVERGED,
            f"The appearance model does not fit the {STRUCTURES[plate].name} that k-NN found "
            f"(Dice {fit.agreement:.2f}). Check that plate.",
            plate,
        )
        for plate, fit in fits.items()
        if fit.diverged
    )
    extras = replace(classified.extras, surfaces=surfaces if settings.surfaces else ())
    return replace(classified, labels=labels, extras=extras, findings=findings)


def find_lost_labels(
    image: Volume, segmented: Array, fits: Mapping[int, PlateFit], model: Model
) -> Volume:
    """Label what the `aam` model's plates hold and the labels `segmented` lack."""
    meshes = {plate: fit.mesh for plate, fit in fits.items()}
    if joint := JointModel.from_arrays(model.arrays):
        meshes |= restore_worn_plates(
            meshes, image, segmented, unpack_appearance_models(model), joint
        )
    return find_lost_tissue(meshes, image.with_array(segmented))


def attach_lost_tissue(
    prediction: Prediction, image: Volume, segmented: Array, fits: Mapping[int, PlateFit],
    model: Model,
) -> Prediction:  # fmt: skip
    """Add the result of `find_lost_labels` to a prediction."""
    lost = find_lost_labels(image, segmented, fits, model)
    return replace(prediction, extras=replace(prediction.extras, lost_tissue=lost))
