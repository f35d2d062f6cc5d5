r"""How far an edge has moved between visits, from the signal along lines across it.

The difference of each visit's profile from the mean profile is regressed on the bump that a motion
of the edge makes (`Edge`):

    signal   ______                 the mean profile
            /   \  \                a visit whose surface lies further in
           /     \__\______
    bone  | cartilage | meniscus, fluid or the opposite plate

The regression leaves room for what is no motion of this edge: other levels of signal on either
side of it, another deep zone, more or less blur, and a second edge that has moved by itself. They
count as correlated noise (generalised least squares), so they do not shrink the shift.
"""

import numpy as np
from scipy.special import ndtr

from kneecart.image.volume import Array
from kneecart.morphometry.visits.profile_edges import BLUR, OFFSETS, STEP, Edge, slope_of

WINDOW = (-1.2, 1.5)  # mm about the edge, over which the profiles are compared
DEEP_ZONE = 0.6  # mm over which the signal may rise from the plate's middle
LEVEL, LEVEL_BEYOND, DEEP_LEVEL, BLURRING = 0.05, 0.2, 0.03, 0.05
"""The SDs with which these differ between visits, in cartilage's signal; the last in mm2."""
NOISE = 0.045  # of cartilage's signal; that of white noise which would disturb a profile as much
LEAST_MISFIT = 0.015  # likewise, what two scans' profiles differ by at best
OUTLINE_ERROR = 0.55  # mm; the SD of a change of the outline at one vertex, where no edge shows


def edge_shifts(
    edge: Edge, profiles: Array, smoothed: Array, depths: Array, outlined: Array
) -> tuple[Array, Array]:
    """Estimate how much further out each visit's edge lies than its outline says.

    Args:
        edge: As it is in the mean of the `smoothed` profiles.
        profiles: `(visits, n, len(OFFSETS))`, with a signal of about 1 in cartilage.
        smoothed: The same, averaged with their neighbours. They give only the weights.
        depths: The plate's `(n, 1)` in mm. Nothing before its middle is looked at.
        outlined: How much further out the outlines have this edge and the other in each visit's
            profile than in the mean one, `(2, visits, n)` in mm.

    Returns:
        The shifts `(visits, n)` in mm, and their weights `(n,)`, on a scale on which the outlines
        have 1. An edge that is faint, or differs between the visits by more than its place, has
        little weight.

    """
    mean, along, past_middle = smoothed.mean(0), OFFSETS - edge.place, OFFSETS + depths / 2
    window = _rise(along - WINDOW[0]) * _rise(WINDOW[1] - along) * _rise(past_middle + STEP)

    def windowed(*terms: Array) -> Array:
        return np.stack([term * window for term in terms], -1, dtype=np.float32)

    # Beside a film, the last two would take up the brightness that tells the film's width.
    noises = windowed(
        LEVEL * np.ones_like(along),
        LEVEL_BEYOND * ndtr(along / BLUR),
        DEEP_LEVEL * np.exp(-past_middle.clip(0) / DEEP_ZONE) * (edge.film < 0.5),
        BLURRING * slope_of(slope_of(mean)) * ~edge.unseen,
    )
    columns = windowed(edge.own, edge.other, *(profiles.mean(0) - profiles), *(mean - smoothed))
    across = noises.swapaxes(1, 2)
    rest = columns - noises @ _solve(across @ noises, across @ columns, NOISE**2)
    products, count = columns[..., :2].swapaxes(1, 2) @ rest, len(profiles)

    fitted = rest[..., :2] @ _solve(products[..., :2], products[..., -count:], 1e-4)
    misfit = ((rest[..., -count:] - fitted) ** 2).mean(2).sum(1) / (window**2).sum(1)
    # Samples that lie within the blur of each other do not count as independent.
    precision = OUTLINE_ERROR**2 / (misfit + LEAST_MISFIT**2) * STEP / (2 * BLUR)
    products = products * (precision * edge.shared[:, 0])[:, None, None]
    normal = products[..., :2]
    pulls = products[..., 2:-count] - normal @ outlined.transpose(2, 0, 1)
    # The other edge is solved for and dropped. It too is held, weakly, to where it is outlined.
    coupling = normal[:, 0, 1] / (normal[:, 1, 1] + 1)
    weights = (normal[:, 0, 0] - coupling * normal[:, 0, 1]).clip(0)
    pull = pulls[:, 0].T - coupling * pulls[:, 1].T
    return (pull / (weights + 1e-6)).clip(-1, 1), weights


def _solve(normal: Array, values: Array, ridge: float) -> Array:
    """Solve `(n, terms, terms)` with a ridge for `(n, terms, columns)`."""
    return np.linalg.solve(normal + ridge * np.eye(normal.shape[1], dtype=np.float32), values)


def _rise(offsets: Array) -> Array:
    """From 0 to 1 over the two samples about 0."""
    return (offsets / (2 * STEP) + 0.5).clip(0, 1)
