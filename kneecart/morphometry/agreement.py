"""Overlap and surface distance of two masks (Öztürk 2016, equations 1.1 to 1.7)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kneecart.image.masks import dice_of_counts, erode
from kneecart.image.volume import Array, Grid, bounding_box, voxels_in


@dataclass(frozen=True)
class ScoreColumn:
    """A column of the evaluation's table."""

    name: str
    title: str
    decimals: int


MAIN_MEASURES = (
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
ERROR_MEASURES = (
    ScoreColumn("bone_signed_mm", "Bone, signed (mm)", 3),
    ScoreColumn("bone_unsigned_mm", "Bone, unsigned (mm)", 3),
    ScoreColumn("surface_signed_mm", "Surface, signed (mm)", 3),
    ScoreColumn("surface_unsigned_mm", "Surface, unsigned (mm)", 3),
    ScoreColumn("abs_vd_percent", "Abs. VD (%)", 2),
    ScoreColumn("abs_thickness_error_mm", "Abs. ThCtAB error (mm)", 3),
)
"""Yin's surface positioning errors, and Fripp's absolute errors, which do not cancel in a mean."""
MEASURES = MAIN_MEASURES + ERROR_MEASURES


def compare_masks(
    found: Array, truth: Array, grid: Grid, within: Array | None = None
) -> dict[str, float | None]:
    """Score a boolean mask against the true one on the same grid, or only their parts `within`.

    Returns those `MEASURES` that need no bone, by name. VOE is the volume overlap error and VD
    the signed volume difference; ASSD and MSSD are the average and the maximum symmetric surface
    distance. A measure that an empty mask leaves undefined is `None`, but Dice is always defined:
    see `dice_of_counts`. The masks may be any crop of the grid that holds them.
    """
    a, b = (found, truth) if within is None else (found & within, truth & within)
    size, true_size, both = (int(np.count_nonzero(mask)) for mask in (a, b, a & b))
    either, voxels = size + true_size - both, math.prod(grid.shape)
    distances = (
        _surface_distances(found, truth, grid, within) if size and true_size else np.empty(0)
    )
    return {
        "dice": dice_of_counts(2 * both, size + true_size),
        "sensitivity": _ratio(both, true_size),
        "specificity": _ratio(voxels - either, voxels - true_size),
        "voe_percent": _ratio(100 * (either - both), either),
        "vd_percent": _ratio(100 * (size - true_size), true_size),
        "abs_vd_percent": _ratio(100 * abs(size - true_size), true_size),
        "assd_mm": float(np.mean(distances)) if len(distances) else None,
        "mssd_mm": float(np.max(distances)) if len(distances) else None,
        "volume_mm3": float(size * grid.voxel_volume),
        "reference_volume_mm3": float(true_size * grid.voxel_volume),
    }


def _ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None


def _surface_distances(first: Array, second: Array, grid: Grid, within: Array | None) -> Array:
    """From each boundary voxel of either mask to the other's nearest, in mm.

    Only those `within` count. Where that cuts through a mask, the cut is no boundary.
    """
    box = bounding_box(first | second)
    edges = [mask[box] & ~erode(mask[box]) for mask in (first, second)]
    counted = np.True_ if within is None else within[box]
    distances = []
    for own, other in (edges, edges[::-1]):
        starts = own & counted
        apart = ~other[starts]  # the shared voxels, often half of all, need no search
        tree = KDTree(grid.points(voxels_in(other)), 32, compact_nodes=False, balanced_tree=False)
        distances.append(np.zeros(len(apart)))
        distances[-1][apart] = tree.query(grid.points(voxels_in(starts)[apart]))[0]
    return np.concatenate(distances)
