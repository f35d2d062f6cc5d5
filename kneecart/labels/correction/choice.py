"""Decide which bone or plate a point is about.

For a point on the cartilage, the nearest surface is often the wrong one. Where two plates touch and
one has a dent, the point that mends it lies right on the other plate. So each plate is asked how
well the point fits the shape of its surface further out, and the scan between the two.
"""

import numpy as np

from kneecart.labels.correction.layers import Layer
from kneecart.labels.correction.moves import THICKEST
from kneecart.labels.correction.points import PointKind
from kneecart.labels.correction.signal import Signal
from kneecart.shape.patch import CENTRE, RADII, fit_quadric

RING = (RADII > 4.5) & (RADII < 9)
"""The columns from which a surface is continued to the point."""
FURTHEST = 3.0  # mm that a second plate rises on the scan's word alone
FITS = 0.5  # of the way to the point, that may be unexplained


def choose_layers(kind: PointKind, layers: list[Layer], signal: Signal) -> list[Layer]:
    """The layers that move, in their order. Two plates do where they meet at the point."""
    if kind != "surface":

        def distance(layer: Layer) -> float:
            return 0 if kind == "bare" and layer.holds_point else abs(layer.floor[CENTRE])

        return sorted(layers, key=distance)[:1]
    layers = [layer for layer in layers if layer.inner[CENTRE] > -THICKEST]
    if len(layers) < 2:
        return layers
    first, second, *_ = sorted(
        layers,
        key=lambda layer: (
            not layer.holds_point,
            _shape_miss(layer) + _signal_miss(layer, signal) + 0.3 * abs(layer.outer[CENTRE]),
        ),
    )
    rise, other_rise = -second.outer[CENTRE], -first.outer[CENTRE]
    settled = abs(other_rise) < 2 * first.half_voxel
    touching = rise + other_rise < 2 * first.half_voxel
    dented = _shape_miss(second) < FITS * rise
    like_cartilage = second.covered[CENTRE] and _signal_miss(second, signal) < FITS * rise
    follows = rise > second.half_voxel and (
        dented or ((settled or touching) and like_cartilage and rise < FURTHEST)
    )
    return [first, second] if follows else [first]


def _shape_miss(layer: Layer) -> float:
    """By how many mm the point misses the surface that the cartilage further out suggests."""
    around = RING & layer.covered
    thickness = np.where(around, layer.outer - layer.smooth_floor, np.nan)
    if around.sum() > 0.8 * RING.sum():
        expected = fit_quadric(thickness)[CENTRE]
    else:
        expected = np.nanmedian(thickness) if around.any() else 0
    return float(abs(layer.smooth_floor[CENTRE] + expected))


def _signal_miss(layer: Layer, signal: Signal) -> float:
    """How many mm of what is not like cartilage the plate would take in on its way to the point."""
    rise, patch = max(-layer.outer[CENTRE], 0), layer.patch
    return rise * signal.unlike_cartilage(patch.origin - rise * patch.axes[2], patch.origin)
