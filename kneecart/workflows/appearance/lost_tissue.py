"""Estimate the lost tissue of a segmentation that a reader has made or corrected."""

from pathlib import Path

import numpy as np

from kneecart.image.orientation import Side, check_side
from kneecart.io.model_file import Model
from kneecart.labels.structures import STRUCTURES
from kneecart.methods.aam.method import find_lost_labels, fit_model
from kneecart.methods.aam.settings import AamSettings
from kneecart.progress import Progress, silent
from kneecart.workflows.models import load_model
from kneecart.workflows.train.cases import Pair, read_training_case


def estimate_lost_tissue(
    pair: Pair, model: Model | Path | str | None = None, *, scheme: str | None = None,
    side: Side | None = None, progress: Progress = silent,
) -> dict[str, float]:  # fmt: skip
    """Fit an appearance model to labelled plates, and give what they lack of it, in mm3.

    `pair` is a scan and its labels, and `scheme` and `side` are as for `train`. The result has the
    key of each plate that the labels and the `aam` model both hold.
    """
    check_side(side)
    image, labels = read_training_case("The knee", pair, scheme, side).load()
    shapes = load_model("aam", model)
    fits = fit_model(image, labels, shapes, AamSettings(), progress)
    lost = find_lost_labels(image, labels.array, fits, shapes).array
    return {
        STRUCTURES[plate].key: int(np.count_nonzero(lost == plate)) * image.grid.voxel_volume
        for plate in fits
    }
