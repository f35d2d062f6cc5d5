"""The `auto` method's entry point."""

import numpy as np

from kneecart.io.model_file import Model
from kneecart.methods.auto.coarse import find_outline
from kneecart.methods.auto.fine import CERTAIN, fine_probabilities
from kneecart.methods.auto.runtime import Network
from kneecart.methods.auto.settings import AutoSettings
from kneecart.methods.auto.tidy import tidy
from kneecart.methods.base import Drawing, Knee
from kneecart.plates import split_tibial_plates
from kneecart.progress import Progress, part
from kneecart.resample import resample
from kneecart.structures import MERGED_LABELS, STRUCTURES
from kneecart.volume import Array, Grid, Volume, bounding_box

CLASS_NAMES = ("femur", "FC", "tibia", "TC", "patella", "PC")


def segment(knee: Knee, model: Model, settings: AutoSettings, progress: Progress) -> Drawing:
    """Draw all seven structures."""
    outline = knee.outline or find_outline(knee.image, model)
    network = Network(model.networks["fine"])
    probabilities, grid = fine_probabilities(knee.image, outline, network, part(progress, 0, 0.8))
    progress(0.8, "Drawing bones and cartilage")
    tidy(probabilities, settings.smallest_piece / grid.voxel_volume)
    maps = [Volume(shares, grid.affine) for shares in probabilities[1:]]
    labels = knee.image.with_array(_most_probable(maps, knee.image.grid))
    extras = {}
    if settings.probabilities:
        extras = {
            f"probability_{name}": shares.with_array(shares.array / np.float32(CERTAIN))
            for name, shares in zip(CLASS_NAMES, maps, strict=True)
        }
    return Drawing(split_tibial_plates(labels), tuple(STRUCTURES), extras)


def _most_probable(maps: list[Volume], grid: Grid) -> Array:
    """Interpolating probabilities, not labels, keeps edges finer than the network's grid."""
    labels, best = np.zeros((2, *grid.shape), np.uint8)
    background = np.full(grid.shape, CERTAIN, np.int16)
    for label, shares in zip(MERGED_LABELS[1:], maps, strict=True):
        likely = shares.array > CERTAIN // 10
        if not likely.any():
            continue
        crop = shares.part(bounding_box(likely, 1))
        box = grid.box_around(crop.grid.corners)
        if 0 in grid.part(box).shape:
            continue
        values = (resample(crop, grid.part(box)).array + 0.5).astype(np.uint8)
        labels[box][values > best[box]] = label
        np.maximum(best[box], values, out=best[box])
        background[box] -= values
    labels[background >= best] = 0
    return labels
