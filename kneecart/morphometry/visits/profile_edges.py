"""The edge at a plate's face in the visits' mean profile, and what its motion does to the signal.

A face that moves puts one tissue in the place of another. So the signal changes by a bump at the
face, as wide as the scan's blur, whose area is the distance times the step between the tissues.
The profile's other slopes (the deep zone, any texture) stay where they are, and are kept out of it.

Where two plates touch, a film of fluid between them is thinner than the blur, and shows as a faint
line or not at all. As it widens, the line brightens and hardly moves. Its edges are then taken as
full steps up to the signal of fluid, so that its brightness tells its width.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from kneecart.image.volume import Array

STEP = 0.15  # mm
OFFSETS = np.arange(-1.8, 2.0, STEP, dtype=np.float32)
"""Where a profile is read, in mm from a face of the plate. Negative is within the plate."""
BLUR = 0.42  # mm; the SD of an edge's blur in a cartilage scan, with that of the interpolation
SURFACE_INSIDE = 0.3  # mm; an outline takes in part of a film, whose nearer edge is the plate's
SEARCH = 0.6  # mm; the SD of the edge's place about where it is expected
EDGE_WIDTH = 0.6  # mm beyond the edge, from which the slope begins to be another edge's
AROUND = 0.5  # mm; the SD of the weights with which an edge's place and step are read
CLEAR = 0.9  # mm from an edge or a film, where its blur has died away
FAINTEST = 0.06  # of cartilage's signal; a smaller step is no edge
ALIKE = 0.1  # likewise, the difference within which the tissue beyond a film may be cartilage
FAINT_LINE = (-0.05, 0.17)  # likewise, lines too faint to place; the deep zones feign a bright one
LEAST_STEP_TO_FLUID = 0.2  # likewise
TOUCHING = 0.75  # mm between outlined plates, up to which they may touch
FLUID_PERCENTILE = 99  # of the signal over the plate
BRIGHT_FLUID, DIMMEST_FLUID = 1.15, 1.35
"""Over cartilage's signal: from the first, fluid counts as bright, and as at least the second."""


@dataclass(frozen=True)
class Edge:
    """The edge in each of `n` profiles. Its arrays are `(n, 1)` unless they say."""

    place: Array
    """In mm."""
    own: Array
    """What the signal loses for each mm that the edge moves outwards, `(n, len(OFFSETS))`."""
    other: Array
    """The same for the edges of whatever lies beyond it."""
    shared: Array
    """How far all visits have it, from 0 to 1. If only some do, its place says nothing."""
    film: Array
    """How surely it is the edge of a film, from 0 to 1."""
    unseen: Array
    """Whether the plates touch with no line between them."""


def find_bone_face(profiles: Array, depths: Array) -> Edge:
    """The edge on the bone of a plate of `depths` `(n, 1)`, in `(visits, n, len(OFFSETS))`."""
    return _steepest_edge(profiles, slope_of(profiles.mean(0)), depths, 0)[0]


def find_surface(profiles: Array, depths: Array, gaps: Array) -> Edge:
    """The edge at a plate's surface, outlined `gaps` `(n, 1)` mm from the opposite plate."""
    mean = profiles.mean(0)
    slope = _without_deep_zone(slope_of(mean), depths)
    edge, step, end = _steepest_edge(profiles, slope, depths, -SURFACE_INSIDE)
    fluid = float(np.percentile(mean[:, OFFSETS > 0.2].max(1), FLUID_PERCENTILE))
    if fluid < BRIGHT_FLUID:
        return edge
    fluid, faint = max(fluid, DIMMEST_FLUID), np.abs(step) < FAINTEST
    centre = np.where(faint, 0, end)
    edge = _with_film(edge, mean, depths, centre, step, fluid)

    centre = np.where(np.abs(centre - gaps / 2) < SEARCH, centre, gaps / 2)
    line = _across_film(mean, depths, centre)[1]
    unseen = (gaps < TOUCHING) & (line > FAINT_LINE[0]) & (line < FAINT_LINE[1])
    # Both faces are then in one place: the scans tell the film's width, but not whose loss it is.
    to_fluid = (fluid - _level(mean, gaps / 2 - AROUND)).clip(LEAST_STEP_TO_FLUID)
    hidden = to_fluid * _bump(gaps / 2, AROUND)  # wider than the blur, since its place is unsure
    return Edge(
        place=np.where(unseen, gaps / 2, edge.place),
        own=np.where(unseen, hidden, edge.own),
        other=np.where(unseen, -hidden, edge.other),
        shared=np.where(unseen, 1, edge.shared),
        film=np.maximum(edge.film, unseen),
        unseen=unseen,
    )


def slope_of(profiles: Array) -> Array:
    """The derivative along the profiles, per mm."""
    return np.asarray(np.gradient(profiles, STEP, axis=-1))


def _without_deep_zone(slope: Array, depths: Array) -> Array:
    """Take out the slope that this plate usually has at each height over its bone."""
    heights, within = OFFSETS + depths, OFFSETS < -CLEAR + STEP / 2
    bins = ((heights[:, within] - OFFSETS[0]) / STEP).astype(int).ravel()
    usual = np.bincount(bins, slope[:, within].ravel()) / (np.bincount(bins) + 10)  # few count less
    centres = OFFSETS[0] + (np.arange(len(usual)) + 0.5) * STEP
    return slope - np.interp(heights, centres, usual, right=0) * ndtr(-OFFSETS / BLUR)


def _steepest_edge(
    profiles: Array, slope: Array, depths: Array, expected: float
) -> tuple[Edge, Array, Array]:
    """The steepest edge near the expected place, its step of signal, and where its slope turns."""
    likelihood = np.abs(slope) * _bell(expected, SEARCH) * (-depths / 2 < OFFSETS)
    index = likelihood.argmax(1)[:, None]
    along, turned = OFFSETS - OFFSETS[index], slope * np.take_along_axis(slope, index, 1) <= 0
    beyond = np.logical_or.accumulate(turned & (along > 0), 1)
    before = np.logical_or.accumulate((turned & (along < 0))[:, ::-1], 1)[:, ::-1]
    near = (2 - along / EDGE_WIDTH).clip(0, 1) * ~beyond
    lobe, around = slope * near * ~before, _bell(OFFSETS[index], AROUND)
    place = _total(lobe * around * OFFSETS) / (_total(lobe * around) + 1e-9)
    bump, weights = _bump(place, BLUR), _bell(place, AROUND)
    step = _total(lobe * weights) / _total(bump * weights)
    end = np.where(beyond.any(1), OFFSETS[beyond.argmax(1)] - STEP / 2, OFFSETS[-1])[:, None]

    varying = (slope_of(profiles - profiles.mean(0)) ** 2).mean(0)
    shared = (1 - _total(varying * around) / (_total(slope**2 * around) + 1e-9)).clip(0)
    # Together they are the whole slope, so that both can move as one, as when the joint closes.
    own, other, none = step * bump, slope * ~before - step * bump, np.zeros_like(place)
    return Edge(place, own, other, shared, none, none > 0), step, end


def _with_film(
    edge: Edge, mean: Array, depths: Array, centre: Array, step: Array, fluid: float
) -> Edge:
    """Add to an edge the part of the step into a film at `centre` that the blur hides.

    A film has a signal like cartilage's on both sides. A bright or invisible one is fluid. The
    signal within a dark one is not known, and is taken as half as far again from the cartilage's.
    """
    inside, line, outside = _across_film(mean, depths, centre)
    film = (2 - np.abs(outside - inside) / (ALIKE + np.abs(line) / 2)).clip(0, 1)
    film *= np.abs(centre) < CLEAR
    to_fluid = (fluid - inside - step.clip(0)).clip(0)
    hidden = film * np.where(line > -FAINTEST / 3, to_fluid, line / 2) * _bump(centre, BLUR)
    unsure = (np.abs(step) < FAINTEST) | (film * (1 - edge.shared) > 0.5)
    return replace(
        edge,
        place=np.where(unsure, centre - STEP, edge.place),
        own=edge.own + hidden,
        other=edge.other - hidden,
        shared=edge.shared ** (1 - film),
        film=film,
    )


def _across_film(mean: Array, depths: Array, centre: Array) -> tuple[Array, Array, Array]:
    """The signal before a film, how much brighter its line is than both sides, and that beyond."""
    inside = _level(mean, centre - np.minimum(depths / 2, CLEAR))
    outside = _level(mean, centre + CLEAR)
    return inside, _level(mean, centre) - (inside + outside) / 2, outside


def _level(mean: Array, offset: Array) -> Array:
    weights = _bell(offset, 0.2) + 1e-9
    return _total(mean * weights) / _total(weights)


def _bump(centre: Array, sigma: float) -> Array:
    """A Gaussian whose area is 1."""
    return _bell(centre, sigma) / (sigma * np.sqrt(2 * np.pi))


def _bell(centre: Array | float, sigma: float) -> Array:
    return np.exp(-0.5 * ((OFFSETS - centre) / sigma) ** 2)


def _total(values: Array) -> Array:
    return values.sum(1, keepdims=True)
