"""Overlap and surface distance of two masks (Öztürk 2016, equations 1.1 to 1.7)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from kneecart.image.masks import dice_of_counts
from kneecart.image.volume import Array, Grid, bounding_box


@dataclass(frozen=True)
class ScoreColumn:
    """A column of the evaluation's table."""

    name: str
    title: str
    decimals: int


MEASURES = (
    ScoreColumn("dice", "Dice", 4),
    ScoreColumn("sensitivity", "Sensitivity", 4),
    ScoreColumn("specificity", "Specificity", 6),
    ScoreColumn("voe_percent", "VOE (%)", 2),
    ScoreColumn("vd_percent", "VD (%)", 2),
    ScoreColumn("assd_mm", "ASSD (mm)", 3),
    ScoreColumn("mssd_mm", "MSSD (mm)", 2),
    ScoreColumn("volume_mm3", "Volume (mm3)", 1),
    ScoreColumn("reference_volume_mm3", "Reference (mm3)", 1),
    ScoreColumn("thickness_error_mm", "ThCtAB error (mm)", 3),
)


def compare_masks(found: Array, truth: Array, grid: Grid) -> dict[str, float | None]:
    """Score a boolean mask against the true one on the same grid.

    Returns all `MEASURES` but the thickness error, by name. VOE is the volume overlap error and VD
    the signed volume difference; ASSD and MSSD are the average and the maximum symmetric surface
    distance. A measure that an empty mask leaves undefined is `None`, but Dice is always defined:
    see `dice_of_counts`.
    """
    size, true_size, both = (int(np.count_nonzero(mask)) for mask in (found, truth, found & truth))
    either = size + true_size - both
    distances = _surface_distances(found, truth, grid) if size and true_size else None
    return {
        "dice": dice_of_counts(2 * both, size + true_size),
        "sensitivity": _ratio(both, true_size),
        "specificity": _ratio(found.size - either, found.size - true_size),
        "voe_percent": _ratio(100 * (either - both), either),
        "vd_percent": _ratio(100 * (size - true_size), true_size),
        "assd_mm": None if distances is None else float(distances.mean()),
        "mssd_mm": None if distances is None else float(distances.max()),
        "volume_mm3": float(size * grid.voxel_volume),
        "reference_volume_mm3": float(true_size * grid.voxel_volume),
    }


def _ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None


def _surface_distances(first: Array, second: Array, grid: Grid) -> Array:
    """From each boundary voxel of either mask to the other's nearest, in mm."""
    box = bounding_box(first | second)
    a, b = (
        grid.points(np.argwhere(m & ~ndimage.binary_erosion(m))) for m in (first[box], second[box])
    )
    return np.concatenate([KDTree(b).query(a)[0], KDTree(a).query(b)[0]])
