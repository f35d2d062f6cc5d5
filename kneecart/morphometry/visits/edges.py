r"""How far an edge has moved between visits, from the signal along lines across it.

If an edge moves outwards by a little, the signal changes by that much times its slope. So the
difference of each visit's profile from the mean profile is regressed on the mean's slope:

    signal   ______                 the mean profile
            /   \  \                a visit whose surface lies further in
           /     \__\______
    bone  | cartilage | meniscus, fluid or the opposite plate

The regression leaves room for what is no motion of this edge: other levels of signal on either
side of it, another deep zone, more or less blur, and a second edge that has moved by itself.

Where two plates touch, a film of fluid between them is thinner than the blur, and shows only as a
faint line. As the film widens, the line brightens and hardly moves. Its edges are then modelled as
full steps up to the signal of fluid, so that its brightness tells its width.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from kneecart.image.volume import Array

STEP = 0.15  # mm
OFFSETS = np.arange(-1.8, 2.0, STEP, dtype=np.float32)
"""Where a profile is read, in mm from a face of the plate. Negative is within the plate."""
BLUR = 0.36  # mm; the SD of an edge's blur in a cartilage scan, with that of the interpolation
SURFACE_INSIDE = 0.3  # mm; an outline takes in part of a film, whose nearer edge is the plate's
SEARCH = 0.6  # mm; the SD of the edge's place about where it is expected
WINDOW = (-1.2, 1.5)  # mm about the edge, over which the profiles are compared
EDGE_WIDTH = 0.6  # mm beyond the edge, from which the slope begins to be another edge's
DEEP_ZONE = 0.6  # mm over which the signal may rise from the plate's middle
FILM_REACH = 0.9  # mm from the face to a film, and from the film to where the plates are read
FAINTEST = 0.06  # of cartilage's signal; a smaller step is no edge
ALIKE = 0.1  # likewise, the difference within which the tissue beyond a film may be cartilage
LEAST_MISFIT = 0.015  # likewise, what two scans' profiles differ by at best
OUTLINE_ERROR = 0.55  # mm; the SD of a change of the outline at one vertex, where no edge shows


@dataclass(frozen=True)
class Edge:
    """The edge in each of `n` profiles. Its arrays are `(n, len(OFFSETS))` unless they say."""

    place: Array
    """In mm, `(n, 1)`."""
    own: Array
    """The slope that moves with this edge."""
    other: Array
    """The slope that moves with whatever lies beyond it."""
    film: Array
    """How surely it is the edge of a film, from 0 to 1, `(n, 1)`."""


def edge_shifts(
    profiles: Array, middle: Array, moved: Array, is_surface: bool, fluid: float | None
) -> tuple[Array, Array]:
    """Estimate how much further out each visit's edge lies than the mean of all.

    Args:
        profiles: `(visits, n, len(OFFSETS))`, with a signal of about 1 in cartilage.
        middle: The offset of the plate's middle `(n, 1)`, before which nothing is looked at.
        moved: How far the profiles have already been moved from the outlines, `(visits, n)` in mm.
        is_surface: Whether this is the plate's surface, or its face on the bone.
        fluid: The signal of fluid, if a film of it may lie on this face.

    Returns:
        The shifts `(visits, n)` in mm, and their weights `(n,)`, on a scale on which the outlines
        have 1. An edge that is faint, or differs between the visits by more than its place, has
        little weight.

    """
    mean = profiles.mean(0)
    edge = _find_edge(mean, profiles - mean, middle, -SURFACE_INSIDE * is_surface, fluid)
    along = OFFSETS - edge.place
    window = _rise(along - WINDOW[0]) * _rise(WINDOW[1] - along) * _rise(OFFSETS - middle + STEP)
    # Beside a film, a free deep zone would take up the brightness that tells the film's width.
    deep_zone = np.exp(-(OFFSETS - middle).clip(0) / DEEP_ZONE) * (is_surface & (edge.film < 0.5))
    blurring = np.gradient(np.gradient(mean, STEP, axis=1), STEP, axis=1)
    others = [np.ones_like(along), ndtr(along / BLUR), deep_zone, blurring]
    levels = np.stack(others, -1) * window[..., None]
    columns = np.stack([edge.own, edge.other, *(mean - profiles)], -1) * window[..., None]
    columns = columns - levels @ _least_squares(levels, columns)
    slopes, differences = columns[..., :2], columns[..., 2:]

    residuals = differences - slopes @ _least_squares(slopes, differences)
    misfit = (residuals**2).mean(2).sum(1) / (window**2).sum(1) + LEAST_MISFIT**2
    # Samples that lie within the blur of each other do not count as independent.
    precision = OUTLINE_ERROR**2 / misfit * STEP / (2.5 * BLUR)
    weighted = slopes.swapaxes(1, 2) * precision[:, None, None]
    normal, pulls = weighted @ slopes, weighted @ differences
    # The other edge is solved for and dropped. It too is held, weakly, to where the outline put it.
    coupling = normal[:, 0, 1] / (normal[:, 1, 1] + 1)
    weights = (normal[:, 0, 0] - coupling * normal[:, 0, 1]).clip(0)
    pull = pulls[:, 0].T - coupling * (pulls[:, 1].T - moved)
    return (pull / (weights + 1e-6)).clip(-1, 1), weights


def _find_edge(
    mean: Array, deviations: Array, middle: Array, expected: float, fluid: float | None
) -> Edge:
    """Take the steepest slope near the expected place, and follow it to where it turns."""
    slope = np.gradient(mean, STEP, axis=1)
    likelihood = np.abs(slope) * _bell(OFFSETS - expected, SEARCH) * (middle < OFFSETS)
    index = likelihood.argmax(1)[:, None]
    place = OFFSETS[index]
    along, turned = OFFSETS - place, slope * np.take_along_axis(slope, index, 1) <= 0
    beyond = np.logical_or.accumulate(turned & (along > 0), 1)
    before = np.logical_or.accumulate((turned & (along < 0))[:, ::-1], 1)[:, ::-1]
    near = (2 - along / EDGE_WIDTH).clip(0, 1) * ~beyond
    step = (slope * near * ~before).sum(1, keepdims=True) * STEP

    # An edge that only some visits have, as where fluid has come, shows nothing by its place.
    varying = (np.gradient(deviations, STEP, axis=2) ** 2).mean(0)
    around = _bell(along, 0.5)
    shared = 1 - (varying * around).sum(1) / ((slope**2 * around).sum(1) + 1e-9)
    shared = shared.clip(0)[:, None]
    own, other = slope * shared * near * ~before, slope * shared * (1 - near)
    if fluid is None:
        return Edge(place, own, other, np.zeros_like(place))

    faint = np.abs(step) < FAINTEST
    turn = np.where(beyond.any(1), OFFSETS[beyond.argmax(1)] - STEP / 2, OFFSETS[-1])[:, None]
    centre = np.where(faint, 0, turn)
    film, hidden = _hidden_step(mean, centre, middle, step * shared, fluid)
    line = hidden * _bell(OFFSETS - centre, BLUR) / (BLUR * np.sqrt(2 * np.pi))
    place = np.where(faint | (film * (1 - shared) > 0.5), centre - STEP, place)
    return Edge(place, own + line, other - line, film)


def _hidden_step(
    mean: Array, centre: Array, middle: Array, seen: Array, fluid: float
) -> tuple[Array, Array]:
    """Say how surely there is a film at `centre`, and how much of the step into it the blur hides.

    A film has a signal like cartilage's on both sides. A bright or invisible one is fluid. The
    signal within a dark one is not known, and is taken as half as far again from the cartilage's.
    `seen` is the step that the profile shows. All but `mean` are `(n, 1)`.
    """

    def level(offset: Array | float) -> Array:
        weights = _bell(OFFSETS - centre - offset, 0.2) + 1e-9
        return (mean * weights).sum(1, keepdims=True) / weights.sum(1, keepdims=True)

    inside, outside = level(np.maximum(middle, -FILM_REACH)), level(FILM_REACH)
    line = level(0) - (inside + outside) / 2
    film = (2 - np.abs(outside - inside) / (ALIKE + np.abs(line) / 2)).clip(0, 1)
    film *= np.abs(centre) < FILM_REACH
    hidden = np.where(line > -FAINTEST / 3, (fluid - inside - seen.clip(0)).clip(0), line / 2)
    return film, film * hidden


def _least_squares(design: Array, values: Array) -> Array:
    """Solve `(n, samples, terms)` for `(n, samples, columns)`, giving `(n, terms, columns)`."""
    across = design.swapaxes(1, 2)
    return np.linalg.solve(across @ design + 1e-4 * np.eye(design.shape[2]), across @ values)


def _bell(offsets: Array, sigma: float) -> Array:
    return np.exp(-0.5 * (offsets / sigma) ** 2)


def _rise(offsets: Array) -> Array:
    """From 0 to 1 over the two samples about 0."""
    return (offsets / (2 * STEP) + 0.5).clip(0, 1)
