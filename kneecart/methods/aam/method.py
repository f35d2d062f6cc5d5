"""The `aam` method's entry points."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import Model
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.methods.aam.appearance import Appearance
from kneecart.methods.aam.atlases import Atlas
from kneecart.methods.aam.search import PlateFit, fit_plate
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
    """Fit each plate's model to the scan under the k-NN result."""
    classified = knn.segment(knee, model.submodel("knn"), settings, subprogress(progress, 0, 0.8))
    found = knee.image.with_array(classified.labels)
    fits = fit_plates(
        knee.image, found, appearances(model), settings, subprogress(progress, 0.8, 1)
    )
    return with_fits(classified, synthesised(fits, found), fits, settings)


def appearances(model: Model) -> dict[int, Appearance]:
    """Of each plate that an `aam` model knows."""
    keys = {plate: STRUCTURES[plate].key for plate in PLATES}
    return {
        plate: Appearance.from_arrays(model.arrays, key)
        for plate, key in keys.items()
        if key in model.values["plates"]
    }


def fit_plates(
    image: Volume, found: Volume, models: Mapping[int, Appearance], settings: AamSettings,
    progress: Progress,
) -> dict[int, PlateFit]:  # fmt: skip
    """A plate of which next to nothing was found gets no fit."""
    fits = {}
    for number, (plate, model) in enumerate(models.items()):
        progress(number / len(models), f"Fitting the {STRUCTURES[plate].name}")
        mask = found.array == plate
        if np.count_nonzero(mask) * found.grid.voxel_volume >= SMALLEST_MASK:
            fits[plate] = fit_plate(model, Atlas.of(image, mask), settings.flexibility)
    return fits


def synthesised(fits: Mapping[int, PlateFit], found: Volume) -> Array:
    """The fitted plates as labels. Where two overlap, the k-NN result decides."""
    labels = np.zeros(found.grid.shape, np.uint8)
    for plate, fit in fits.items():
        box = found.grid.box_around(fit.mesh.vertices)
        free = (labels[box] == 0) | (found.array[box] == plate)
        labels[box][voxelise(fit.mesh, found.grid.crop(box)) & free] = plate
    return labels


def with_fits(
    classified: Prediction, labels: Array, fits: Mapping[int, PlateFit], settings: AamSettings
) -> Prediction:
    """The k-NN drawing with other labels, the surfaces if wanted, and the fits that failed."""
    surfaces = tuple(Surface(plate, fit.mesh) for plate, fit in fits.items())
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
