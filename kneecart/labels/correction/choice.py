"""Decide which bone or plate a point is about.

For a point on the cartilage, the nearest surface is often the wrong one. Where two plates touch and
one has a dent, the point that mends it lies right on the other plate. So each plate is asked how
well the point fits the shape of its surface further out, and the scan between the two. The scan
counts more than the shape: a plate that would have to cross fluid is not the one that is meant,
however near it is, if the other has only cartilage on its way.
"""

import numpy as np

from kneecart.labels.correction.layers import Layer
from kneecart.labels.correction.points import PointKind
from kneecart.labels.correction.signal import Signal
from kneecart.shape.patch import CENTRE, RADII, fit_quadric

HOLE = 5.0  # mm; the radius of a hole or dent that one point is meant to mend
RING = (RADII > HOLE - 0.5) & (RADII < 9)
"""The columns from which a surface is continued to the point."""
ENCLOSED = 0.8  # of them that must be covered for that; at a margin it is a mere estimate
ESTIMATE = 0.7  # mm by which such an estimate is taken to miss, at the least
AT_MARGIN = 0.5  # of them are covered, at the most, at a plate's margin
EFFORT = 0.3  # mm of misfit that a move of 1 mm counts as
THIN = 1.2  # mm that a gap counts as at least: even a thin dark line parts two plates
FITS = 0.5  # of the way to the point, that may be unexplained
CROSSING = 2.0  # mm of misfit that 1 mm of fluid on the way counts as
FILM = 0.2  # mm of fluid that part a second plate from the point
CLEAR, BARRED = 0.25, 0.9  # shares of fluid on the way; its blurred end always has some
DEEP = 0.4  # of the way from the bone to the point; cartilage there is often as dark as a gap
FURTHEST = 3.0  # mm that a second plate rises on the scan's word alone


def choose_layers(kind: PointKind, layers: list[Layer], signal: Signal) -> list[Layer]:
    """The layers that move, in their order. Two plates do where the line between them is wrong."""
    if kind == "bone":
        return sorted(layers, key=lambda layer: abs(layer.floor[CENTRE]))[:1]
    if kind == "bare":
        return sorted(layers, key=lambda one: (not one.holds_point, abs(one.floor[CENTRE])))[:1]
    layers = _without_those_across_fluid(layers, signal)
    if len(layers) < 2:
        return layers

    def misfit(layer: Layer) -> tuple[bool, float]:
        misses = _shape_miss(layer) + CROSSING * _fluid_crossed(layer, signal)
        return not layer.holds_point, misses + EFFORT * abs(layer.rise)

    first, second, *_ = sorted(layers, key=misfit)
    voxel = 2 * first.half_voxel
    if second.rise < max(first.rise, voxel / 2):
        return [first]
    dented = _shape_miss(second) < FITS * second.rise and second.covered[RING].mean() > AT_MARGIN
    like_cartilage = _fluid_crossed(second, signal) < FILM
    like_cartilage &= bool(second.covered[RADII < HOLE].any()) and second.rise < FURTHEST
    if first.holds_point:  # it gives way, and the other may take its place
        touching = first.rise + second.rise < max(voxel, THIN)
        return [first, second] if dented or (touching and like_cartilage) else [first]
    # If the first is at the point already, the reader may well mean the other.
    mends_more = dented and _mended(second, signal) > _mended(first, signal)
    return [second] if mends_more or (first.rise < voxel and like_cartilage) else [first]


def _without_those_across_fluid(layers: list[Layer], signal: Signal) -> list[Layer]:
    """If one plate would grow through cartilage, none grows through nothing but fluid."""
    shares = [_fluid_crossed(layer, signal) / max(layer.rise, THIN) for layer in layers]
    ways = list(zip(layers, shares, strict=True))
    if any(layer.rise > 2 * layer.half_voxel and share < CLEAR for layer, share in ways):
        return [layer for layer, share in ways if share < BARRED]
    return layers


def _mended(layer: Layer, signal: Signal) -> float:
    """How many mm of a dent the point fills, less what it leaves unexplained."""
    return layer.rise - 2 * _shape_miss(layer) - _fluid_crossed(layer, signal)


def _shape_miss(layer: Layer) -> float:
    """By how many mm the point misses the surface that the cartilage further out suggests."""
    around = RING & layer.covered
    thickness = np.where(around, layer.outer - layer.smooth_floor, np.nan)
    wanted = -layer.smooth_floor[CENTRE]
    if around.sum() > ENCLOSED * RING.sum():
        return float(abs(wanted - fit_quadric(thickness)[CENTRE]))
    miss = np.hypot(wanted - (np.nanmedian(thickness) if around.any() else 0), ESTIMATE)
    beyond_margin = not layer.covered[CENTRE] and around.sum() < AT_MARGIN * RING.sum()
    return float(miss + ESTIMATE * beyond_margin)


def _fluid_crossed(layer: Layer, signal: Signal) -> float:
    """How many mm of what the plate would take in on its way to the point are unlike cartilage."""
    if layer.rise <= 0:
        return 0.0
    start = np.clip((1 - DEEP) * layer.floor[CENTRE], -layer.rise, 0)
    way = layer.patch.sample(signal.image, np.linspace(start, 0, 12)[1:-1])[CENTRE]
    return signal.unlike_cartilage(way) * max(layer.rise, THIN)
