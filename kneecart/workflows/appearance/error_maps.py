"""Map where results err, on an appearance model's mean shapes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import Model
from kneecart.labels.compartments import upright_labels
from kneecart.labels.structures import STRUCTURES
from kneecart.localise.side import side_of_labels
from kneecart.methods.aam.error_maps import ErrorMap, measure_error_depths
from kneecart.methods.aam.method import fit_plates, unpack_appearance_models
from kneecart.methods.aam.settings import AamSettings
from kneecart.progress import Progress, silent, subprogress
from kneecart.workflows.models import load_model


def error_maps(
    model: Model | Path | str | None = None, pairs: Sequence[Sequence[Volume]] = (),
    progress: Progress = silent,
) -> dict[int, ErrorMap]:  # fmt: skip
    """Of results against their references, which share a grid, on an `aam` model's shapes.

    Without pairs, those that a `hybrid` model keeps: of k-NN on scans that it had not learned from.
    """
    if not pairs:
        return _stored(load_model("hybrid", model))
    models = unpack_appearance_models(load_model("aam", model))
    depths: dict[int, list[Array]] = {plate: [] for plate in models}
    for number, pair in enumerate(pairs):
        side = side_of_labels(pair[1], None)
        found, truth = (upright_labels(labels, side) for labels in pair)
        step = subprogress(progress, number / len(pairs), (number + 1) / len(pairs))
        flat = truth.with_array(np.ones(truth.grid.shape, np.float32))
        for plate, fit in fit_plates(flat, truth, models, AamSettings(), step).items():
            drawn = found.with_array(found.array == plate)
            depths[plate].append(measure_error_depths(fit.mesh, drawn, truth.array == plate))
    if not any(depths.values()):
        raise KneeCartError("The references hold none of the model's plates.")
    return {p: ErrorMap(models[p].shape.mean, np.mean(own, 0)) for p, own in depths.items() if own}


def _stored(model: Model) -> dict[int, ErrorMap]:
    return {
        plate: ErrorMap(
            own.shape.mean, model.arrays[f"{STRUCTURES[plate].key}_errors"].astype(float)
        )
        for plate, own in unpack_appearance_models(model.submodel("aam")).items()
    }
