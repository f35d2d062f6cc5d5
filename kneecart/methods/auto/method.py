"""The `auto` method's entry points."""

from collections.abc import Mapping, Sequence

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.threads import Background
from kneecart.image.volume import Volume, mask_of
from kneecart.io.model_file import Model
from kneecart.labels.classes import CERTAIN
from kneecart.labels.compartments import split_compartments
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.structures import BONES, MM, MTC, STRUCTURES
from kneecart.methods.auto.fine import run_fine_network
from kneecart.methods.auto.holes import settle_defects
from kneecart.methods.auto.labelling import most_probable
from kneecart.methods.auto.postprocessing import postprocess
from kneecart.methods.auto.settings import AutoSettings, AutoTraining
from kneecart.methods.auto.shafts import with_shafts
from kneecart.methods.base import Knee, Prediction, TrainingCase
from kneecart.methods.extras import Extras
from kneecart.progress import Progress, subprogress
from kneecart.quality.fat_suppression import marrow_is_bright
from kneecart.quality.preprocessing import thick_slices
from kneecart.quality.uncertainty import estimate_doubts, measure_cells

BONES_ONLY = Finding(
    FindingKind.NOT_FAT_SUPPRESSED,
    "The scan is not fat-suppressed, so only its bones were outlined: the fat's chemical shift "
    "hides or thickens the cartilage, which cannot be measured from it.",
)
SHARED_CLASSES = {MTC: "TC", MM: "menisci"}


def segment(knee: Knee, model: Model, settings: AutoSettings, progress: Progress) -> Prediction:
    """Draw the structures that the model states, and estimate how far each plate can be trusted.

    The fine network gives probabilities around the joint. Holes are opened in them, what no knee
    has is removed, the shafts are added, and all is carried onto the scan's grid as labels.
    """
    coarse = knee.coarse
    assert coarse is not None  # noqa: S101 - every model of this method starts from one
    maps, signal = run_fine_network(knee.image, coarse, model, subprogress(progress, 0, 0.85))
    progress(0.85, "Drawing bones and cartilage")
    suspected = settle_defects(maps, signal)
    if thick_slices(knee.image.grid):
        suspected = []  # such slices give no denuded area, and mix every plate with its fluid
    postprocess(maps, settings.smallest_piece / maps.grid.voxel_volume)
    knows_bright_marrow, calibration = map(model.values.get, ("knows_bright_marrow", "doubt"))
    bones_only = not knows_bright_marrow and marrow_is_bright(coarse.labels, knee.image)
    cells = Background(measure_cells, maps, signal) if calibration and not bones_only else None
    whole = with_shafts(maps, coarse)
    labels = knee.image.with_array(most_probable(whole, knee.image.grid))
    if bones_only:
        extras = _probability_maps(whole, BONES) if settings.probabilities else Extras()
        return Prediction(
            labels.array * mask_of(labels.array, *BONES), BONES, extras, (BONES_ONLY,)
        )
    labels, structures = labels.with_array(split_compartments(labels)), maps.classes.structures
    extras = _probability_maps(whole, structures) if settings.probabilities else Extras()
    if not (cells and calibration):
        return Prediction(labels.array, structures, extras)
    doubts = estimate_doubts(cells.result(), suspected, labels, knee.image, calibration)
    return Prediction(labels.array, structures, extras, doubts=doubts)


def train(
    cases: Sequence[TrainingCase], settings: AutoTraining, seed: int, progress: Progress
) -> Model:
    """Fine-tune the built-in model."""
    try:
        from kneecart.methods.auto.tuning import fine_tune  # noqa: PLC0415 - needs PyTorch
    except ImportError as error:
        raise KneeCartError(
            "Training 'auto' needs PyTorch and onnx: pip install \"kneecart[train]\"."
        ) from error
    return fine_tune(cases, settings, seed, segment, progress)


def _probability_maps(maps: Mapping[int, Volume], structures: Sequence[int]) -> Extras:
    return Extras(
        {
            SHARED_CLASSES.get(label, STRUCTURES[label].key): shares.with_array(
                shares.array / np.float32(CERTAIN)
            )
            for label, shares in maps.items()
            if label in structures
        }
    )
