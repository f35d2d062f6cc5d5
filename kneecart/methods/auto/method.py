"""The `auto` method's entry points."""

from collections.abc import Sequence

import numpy as np

from kneecart.classes import ClassMaps
from kneecart.errors import KneeCartError
from kneecart.io.model_file import Model
from kneecart.methods.auto.fine import CERTAIN, fine_probabilities
from kneecart.methods.auto.holes import settle_defects
from kneecart.methods.auto.settings import AutoSettings, AutoTraining
from kneecart.methods.auto.tidy import tidy
from kneecart.methods.auto.uncertainty import doubts_of
from kneecart.methods.base import Drawing, Example, Knee
from kneecart.methods.locating import marrow_is_bright
from kneecart.plates import split_compartments
from kneecart.progress import Progress, part
from kneecart.resample import interpolated
from kneecart.scan import Finding
from kneecart.structures import BONES, MM, MTC, STRUCTURES
from kneecart.volume import Array, Grid, Volume, bounding_box, mask_of

BONES_ONLY = Finding(
    "not-fat-suppressed",
    "The scan is not fat-suppressed, so only its bones were outlined: the fat's chemical shift "
    "hides or thickens the cartilage, which cannot be measured from it.",
)
SHARED_CLASSES = {MTC: "TC", MM: "menisci"}


def segment(knee: Knee, model: Model, settings: AutoSettings, progress: Progress) -> Drawing:
    """Draw the structures that the model states."""
    outline = knee.outline
    assert outline is not None  # noqa: S101 - every model of this method starts from one
    maps, signal = fine_probabilities(knee.image, outline, model, part(progress, 0, 0.85))
    progress(0.85, "Drawing bones and cartilage")
    suspected = settle_defects(maps)
    tidy(maps, settings.smallest_piece / maps.grid.voxel_volume)
    labels = knee.image.with_array(_most_probable(maps, knee.image.grid))
    if marrow_is_bright(outline, knee.image) and not model.values.get("knows_bright_marrow"):
        extras = _probability_maps(maps, BONES) if settings.probabilities else {}
        return Drawing(labels.array * mask_of(labels.array, *BONES), BONES, extras, (BONES_ONLY,))
    labels, structures = labels.with_array(split_compartments(labels)), maps.classes.structures
    extras = _probability_maps(maps, structures) if settings.probabilities else {}
    calibration = model.values.get("doubt")
    doubts = doubts_of(maps, signal, suspected, labels, calibration) if calibration else {}
    return Drawing(labels.array, structures, extras, doubts=doubts)


def train(
    examples: Sequence[Example], settings: AutoTraining, seed: int, progress: Progress
) -> Model:
    """Fine-tune the built-in model."""
    try:
        from kneecart.methods.auto.tuning import tune  # noqa: PLC0415 - needs PyTorch
    except ImportError as error:
        raise KneeCartError(
            "Training 'auto' needs PyTorch and onnx: pip install \"kneecart[train]\"."
        ) from error
    return tune(examples, settings, seed, segment, progress)


def _probability_maps(maps: ClassMaps, structures: Sequence[int]) -> dict[str, Volume]:
    return {
        f"probability_{SHARED_CLASSES.get(label, STRUCTURES[label].key)}": Volume(
            maps[label] / np.float32(CERTAIN), maps.affine
        )
        for label in maps.classes.labels.tolist()
        if label in structures
    }


def _most_probable(maps: ClassMaps, grid: Grid) -> Array:
    """Interpolating probabilities, not labels, keeps edges finer than the network's grid."""
    labels, best = np.zeros((2, *grid.shape), np.uint8)
    background = np.full(grid.shape, CERTAIN, np.int16)
    for label, shares in zip(maps.classes.labels, maps.values, strict=True):
        if not label or not (likely := shares > CERTAIN // 10).any():
            continue
        crop = Volume(shares, maps.affine).part(bounding_box(likely, 1))
        box = grid.box_around(crop.grid.corners)
        if 0 in grid.part(box).shape:
            continue
        values = (interpolated(crop, grid.part(box)) + 0.5).astype(np.uint8)
        labels[box][values > best[box]] = label
        np.maximum(best[box], values, out=best[box])
        background[box] -= values
    labels[background >= best] = 0
    return labels
