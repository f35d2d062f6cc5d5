"""Map where results err, on an appearance model's mean shapes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume
from kneecart.io.label_files import read_labels
from kneecart.io.model_file import Model
from kneecart.labels.compartments import upright_labels
from kneecart.labels.numbering import LabelMap
from kneecart.labels.schemes import TC
from kneecart.labels.structures import LTC, MTC, STRUCTURES
from kneecart.methods.aam.error_maps import ErrorMap, measure_error_depths
from kneecart.methods.aam.method import fit_plates, unpack_appearance_models
from kneecart.methods.aam.settings import AamSettings
from kneecart.progress import Progress, silent, subprogress
from kneecart.workflows.label_checks import side_of_label_map
from kneecart.workflows.models import load_model


def compute_error_maps(
    model: Model | Path | str | None = None, pairs: Sequence[Sequence[Volume | LabelMap]] = (),
    progress: Progress = silent,
) -> dict[int, ErrorMap]:  # fmt: skip
    """Map where results are too thick or too thin, on average, on each plate's mean shape.

    Each of `pairs` is a result and its reference, as label maps on one grid. The `aam` model is
    fitted to the reference, which gives every knee the same vertices; the wrong voxels are counted
    at their nearest vertex, as a depth in mm, and averaged over the knees (thesis figures 6.12 and
    6.13). The maps are returned by the plate's label. A pair counts for the plates that its
    reference holds, and that its result's numbering has a label for.

    Without pairs, they are the maps that a `hybrid` model stores: the errors of k-NN on scans that
    it had not learned from.
    """
    if not pairs:
        return _stored_error_maps(load_model("hybrid", model))
    models = unpack_appearance_models(load_model("aam", model))
    depths: dict[int, list[Array]] = {plate: [] for plate in models}
    for index, pair in enumerate(pairs):
        result, reference = map(read_labels, pair)
        side = side_of_label_map(reference, None)
        prediction, truth = (upright_labels(each.volume, side) for each in (result, reference))
        outlined = result.expressible | ({MTC, LTC} if TC in result.expressible else set())
        shared = {plate: appearance for plate, appearance in models.items() if plate in outlined}
        step = subprogress(progress, index / len(pairs), (index + 1) / len(pairs))
        # There is no scan, so the model is fitted to the reference's shape on a constant signal.
        constant = truth.with_array(np.ones(truth.grid.shape, np.float32))
        for plate, fit in fit_plates(constant, truth, shared, AamSettings(), step).items():
            predicted = prediction.with_array(prediction.array == plate)
            depths[plate].append(measure_error_depths(fit.mesh, predicted, truth.array == plate))
    if not any(depths.values()):
        raise KneeCartError("The results and references share none of the model's plates.")
    return {
        plate: ErrorMap(models[plate].shape.mean, np.mean(per_knee, 0))
        for plate, per_knee in depths.items()
        if per_knee
    }


def _stored_error_maps(model: Model) -> dict[int, ErrorMap]:
    return {
        plate: ErrorMap(
            appearance.shape.mean, model.arrays[f"{STRUCTURES[plate].key}_errors"].astype(float)
        )
        for plate, appearance in unpack_appearance_models(model.submodel("aam")).items()
    }
