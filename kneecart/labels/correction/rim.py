"""Take the cartilage off a bone around a point, out to the rim of the defect in the scan.

The rim is found by the same graph search as a surface, laid flat: the columns are rays that run
outwards from the point along the bone, and each takes one radius. Bone is cheap to lay bare where
the labelled cartilage looks like that at the point, and dear where it looks like the rest.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from kneecart.image.volume import Array
from kneecart.labels.correction.layers import Layer
from kneecart.labels.correction.moves import RADIUS, Move
from kneecart.labels.correction.points import Point
from kneecart.labels.correction.signal import Signal
from kneecart.labels.correction.surfaces import HELD, held_columns
from kneecart.shape.graph import Constraints, optimal_nodes
from kneecart.shape.patch import ACROSS, RADII, between_columns

ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
STEP = 0.3  # mm between nodes
RIM_RADII = np.arange(0.9, RADIUS - 1, STEP)
STEEPEST = 3  # nodes by which neighbouring rays may differ
USUAL_RADIUS = 3.5  # mm, where the scan shows no rim
PRIOR = 0.3  # cost per node of a ray beyond that radius, where clear cartilage costs 1
FILM = 1.0  # mm; a thinner layer shows mostly its neighbours, as does all thin cartilage
CUT = 4.0
"""The cost of ending a ray within the plate, so that no strip is left at a margin close by."""


def lay_bare(layer: Layer, signal: Signal, earlier: Sequence[Point]) -> Move:
    """Lower the cartilage's surface onto the bone, short of any earlier point on that surface."""
    costs = np.clip(RADII / USUAL_RADIUS - 1, -1, 1) * PRIOR - _likeness_to_defect(layer, signal)
    held = held_columns(layer, layer.outer, earlier, "surface", 1.5 * HELD)
    # Bare bone costs a little, so that a ray ends at the plate's margin and not anywhere beyond.
    costs = np.where(layer.covered, costs, 0.05) + 100 * held
    rays = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])[:, None] * RIM_RADII[:, None]
    numbers = np.arange(len(ANGLES))
    smoothness = Constraints.between([numbers, np.roll(numbers, 1)], -STEEPEST, STEEPEST)
    totals = between_columns(costs, rays).cumsum(1) + CUT * between_columns(layer.covered, rays)
    rim = RIM_RADII[optimal_nodes(totals, smoothness)] + STEP / 2  # past the last bare node
    radii = np.interp(np.arctan2(ACROSS[..., 1], ACROSS[..., 0]), ANGLES, rim, period=2 * np.pi)
    share = np.clip(0.5 + (radii - RADII) / 2, 0, 1) * ~held
    return Move(layer, True, layer.outer, np.where(share > 0, layer.inner, layer.outer), share)


def _likeness_to_defect(layer: Layer, signal: Signal) -> Array:
    """From 1 where the layer looks as at the point to -1 where it looks like cartilage.

    It is 0 throughout if those two look the same, or if the layer at the point is a mere `FILM`.
    """
    covered = layer.covered
    if not covered.any():
        return np.zeros(RADII.shape)
    # The opposite plate may be darker, and then all of this one would look like the defect.
    signal = Signal.under(layer.labels, signal.image, layer.plates)
    thickness = layer.outer - layer.inner
    depths = thickness[..., None] * np.linspace(0.25, 0.75, 5)
    values = layer.patch.sample(signal.image, layer.inner[..., None] + depths).mean(-1)
    blurred, weights = (ndimage.gaussian_filter(v * covered, 0.6) for v in (values, 1.0))
    values = blurred / np.maximum(weights, 1e-6)
    at_point = covered & (RADII[covered].min() + 1.3 > RADII)
    defect = np.median(values[at_point])
    contrast = defect - signal.level
    clarity = np.clip(abs(contrast) / signal.spread - 0.5, 0, 1)
    clarity *= np.clip(2 * (np.median(thickness[at_point]) / FILM - 1), 0, 1)
    return clarity * np.clip(2 * (values - signal.level) / (contrast or 1) - 1, -1, 1)
