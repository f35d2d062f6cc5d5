"""Overlap and surface distance of two masks (Öztürk 2016, equations 1.1 to 1.7)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from kneecart.image.volume import Array, Grid, bounding_box


@dataclass(frozen=True)
class Measure:
    """A column of the evaluation's table."""

    name: str
    title: str
    decimals: int


MEASURES = (
    Measure("dice", "Dice", 4),
    Measure("sensitivity", "Sensitivity", 4),
    Measure("specificity", "Specificity", 6),
    Measure("voe_percent", "VOE (%)", 2),
    Measure("vd_percent", "VD (%)", 2),
    Measure("assd_mm", "ASSD (mm)", 3),
    Measure("mssd_mm", "MSSD (mm)", 2),
    Measure("volume_mm3", "Volume (mm3)", 1),
    Measure("reference_volume_mm3", "Reference (mm3)", 1),
    Measure("thickness_error_mm", "ThCtAB error (mm)", 3),
)


def compare_masks(found: Array, truth: Array, grid: Grid) -> dict[str, float | None]:
    """All `MEASURES` but the thickness error. One that an empty mask leaves undefined is `None`."""
    size, true_size, both = (int(np.count_nonzero(mask)) for mask in (found, truth, found & truth))
    either = size + true_size - both
    distances = _surface_distances(found, truth, grid) if size and true_size else None
    return {
        "dice": _ratio(2 * both, size + true_size),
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
