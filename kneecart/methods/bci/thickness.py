"""Search for the cartilage's outer edge (Fripp et al. 2007, section 2.2).

Each vertex of an interface scores the heights over it. One profile alone is easily misled, so the
chosen heights are replaced by the nearest thickness map that a principal component model of the
training knees allows. The search then repeats in a narrower range about that map.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from kneecart.image.volume import Array
from kneecart.methods.bci.interface import BLURRED, HEIGHTS, STEP, Interface

RANGES = (6.5, 3.0, 2.0, 1.2)  # mm about the likely thickness
DETAIL = (6, 3, 2, 1)  # rounds of smoothing of what the thickness model misses
TRAINING_VERTICES = 30_000


def search_thickness_as_published(interface: Interface) -> Array:
    """Find the thickness in mm at every vertex of the bone, by the paper's score.

    A height scores its gradient's size, relative to the largest in range, plus the mean probability
    of cartilage below it. A vertex is bare if that mean is under a half, or if it is outside the
    interface.
    """
    probability = interface.tissue.probability(interface.signal)
    inside, gradient = _mean_below(probability), np.abs(np.gradient(interface.signal, axis=1))
    likely = interface.model.thickness[interface.vertices]
    for reach in RANGES:
        allowed = _allowed_heights(likely, reach) & (HEIGHTS > BLURRED)
        edge = gradient * allowed / ((gradient * allowed).max(1, keepdims=True) + 1e-6)
        chosen = np.where(allowed, edge + inside, -np.inf).argmax(1)
        is_cartilage = inside[np.arange(len(chosen)), chosen] >= 0.5
        likely = (
            _reconstruct_thickness(interface, HEIGHTS[chosen] * is_cartilage)[interface.vertices]
            * is_cartilage
        )
    return _scatter_on_mesh(interface, np.maximum(likely, 0))


def search_thickness(interface: Interface, weights: Array) -> Array:
    """Find the thickness in mm at every vertex of the bone, by a learned score.

    The score is a weighted sum of the paper's two terms and more, with `weights` `(rounds, terms)`.
    Bare bone is one of the choices. What the thickness model cannot express is kept, smoothed, so
    that local thinning survives.
    """
    likely = interface.model.thickness[interface.vertices]
    for stage, stage_weights in enumerate(weights):
        likely, present = _search_once(interface, likely, stage, stage_weights)
    return _scatter_on_mesh(interface, likely * (present > 0.5))


def learn_weights(
    interfaces: Sequence[Interface], truths: Sequence[Array], rng: np.random.Generator
) -> Array:
    """Learn the weights `(rounds, terms)` under which the true height is the likeliest choice.

    `truths` has the true thickness in mm at every vertex of each interface's bone. Each round
    learns from the estimates that the rounds before it leave, as it will meet them in use.
    """
    likely = [interface.model.thickness[interface.vertices] for interface in interfaces]
    true = [
        np.clip(np.rint(thickness[interface.vertices] / STEP), 0, len(HEIGHTS) - 1).astype(int)
        for interface, thickness in zip(interfaces, truths, strict=True)
    ]
    share, weights = TRAINING_VERTICES / sum(map(len, likely)), []
    for stage, reach in enumerate(RANGES):
        samples = []
        for interface, guess, truth in zip(interfaces, likely, true, strict=True):
            allowed = _allowed_heights(guess, reach)
            kept = (rng.random(len(truth)) < share) & allowed[np.arange(len(truth)), truth]
            samples.append((_compute_terms(interface, guess)[kept], allowed[kept], truth[kept]))
        weights.append(_fit_conditional_logit(*map(np.concatenate, zip(*samples, strict=True))))
        likely = [
            _search_once(interface, previous, stage, weights[-1])[0]
            for interface, previous in zip(interfaces, likely, strict=True)
        ]
    return np.array(weights)


def _allowed_heights(likely: Array, reach: float) -> Array:
    return (np.abs(HEIGHTS - likely[:, None]) <= reach) | (HEIGHTS == 0)


def _mean_below(values: Array) -> Array:
    beyond = HEIGHTS >= BLURRED
    return np.cumsum(values * beyond, axis=1) / np.maximum(np.cumsum(beyond), 1)


def _compute_terms(interface: Interface, likely: Array) -> Array:
    """Compute the score's terms, `(vertices, HEIGHTS, terms)`; a model depends on their order.

    The first two are the paper's. The others describe the signal below and at a height, and how far
    that lies from the `likely` thickness, the mean one and the room in the joint. Height 0 means
    bare bone, and has terms of its own.
    """
    relative = interface.signal - interface.tissue.mean
    probability, slope = (
        interface.tissue.probability(interface.signal),
        np.gradient(interface.signal, STEP, axis=1),
    )
    deep = HEIGHTS > BLURRED + 0.3
    steepness = np.abs(slope) * deep
    sums = [np.cumsum(v * w, axis=1) * STEP for w in (~deep, deep) for v in (
        probability, np.clip(relative, 0, 0.4), np.clip(-relative, 0, 0.4))]  # fmt: skip
    off, over = HEIGHTS - likely[:, None], HEIGHTS - interface.room[:, None]
    usual = interface.model.thickness[interface.vertices, None]
    covered = [
        steepness / (steepness.max(1, keepdims=True) + 0.05), _mean_below(probability), *sums,
        np.cumsum(np.minimum(steepness, 0.4), axis=1) * STEP,
        np.clip(slope, 0, 0.4) * deep, np.clip(-slope, 0, 0.4), np.clip(slope, 0, 1) * ~deep,
        np.clip(np.gradient(slope, STEP, axis=1), -0.6, 0.6) * deep,
        np.clip(relative, 0, 0.4), np.clip(-relative, 0, 0.6),
        off, np.abs(off), np.minimum(off**2, 1), np.abs(HEIGHTS - usual), np.clip(over, 0, None),
        np.exp(-2 * over**2), np.exp(-HEIGHTS),
        HEIGHTS * interface.model.cover[interface.vertices, None],
    ]  # fmt: skip
    near = probability[:, (HEIGHTS > BLURRED) & (HEIGHTS < 1.5)].mean(1)
    bare = [
        np.ones(len(near)),
        interface.model.cover[interface.vertices],
        near,
        np.minimum(likely, 1),
        likely,
    ]
    terms = np.zeros((len(near), len(HEIGHTS), len(covered) + len(bare)), np.float32)
    for index, term in enumerate(covered):
        terms[:, 1:, index] = term[..., 1:]
    terms[:, 0, len(covered) :] = np.transpose(bare)
    return terms


def _search_once(
    interface: Interface, likely: Array, stage: int, weights: Array
) -> tuple[Array, Array]:
    """Run one round. Gives each vertex's next likely thickness, and its chance of having any."""
    scores = np.where(
        _allowed_heights(likely, RANGES[stage]),
        _compute_terms(interface, likely) @ weights,
        -np.inf,
    )
    chances = special.softmax(scores, axis=1)
    present = 1 - chances[:, 0]
    last = stage == len(RANGES) - 1
    found = chances @ HEIGHTS / (present + 1e-6 if last else 1)
    expected = _reconstruct_thickness(interface, found)
    coverage = interface.mesh.smoothed(
        _scatter_on_mesh(interface, np.ones(len(found))), DETAIL[stage]
    )[interface.vertices]
    detail = interface.mesh.smoothed(
        _scatter_on_mesh(interface, found - expected[interface.vertices]), DETAIL[stage]
    )
    likely = expected[interface.vertices] + detail[interface.vertices] / coverage
    return np.maximum(likely, 0), interface.mesh.smoothed(_scatter_on_mesh(interface, present), 1)[
        interface.vertices
    ]


def _scatter_on_mesh(interface: Interface, values: Array) -> Array:
    result = np.zeros(len(interface.mesh.vertices))
    result[interface.vertices] = values
    return result


def _reconstruct_thickness(interface: Interface, found: Array) -> Array:
    """Give the thickness model's nearest map, on the whole bone, with weights within 3 SD."""
    mean, modes = interface.model.thickness, interface.model.thickness_modes
    weights = np.linalg.solve(
        modes @ modes.T + np.eye(len(modes)), modes @ (_scatter_on_mesh(interface, found) - mean)
    )
    return mean + np.clip(weights, -3, 3) @ modes


def _fit_conditional_logit(terms: Array, allowed: Array, chosen: Array) -> Array:
    """Fit weights so that a softmax over each row's `allowed` heights predicts the `chosen`.

    This is Newton's method with a ridge penalty, halving any step that does not help.
    """
    terms = terms - terms[np.arange(len(chosen)), chosen][:, None]
    flat, ridge = terms.reshape(-1, terms.shape[2]), 3 * np.eye(terms.shape[2])

    def scores(weights: Array) -> Array:
        return np.where(allowed, terms @ weights.astype(np.float32), -np.inf)

    def loss(weights: Array) -> float:
        return special.logsumexp(scores(weights), axis=1).sum() + weights @ ridge @ weights / 2

    weights = np.zeros(terms.shape[2])
    for _ in range(9):
        weighted = terms * special.softmax(scores(weights), axis=1)[..., None]
        means = weighted.sum(1)
        curvature = weighted.reshape(flat.shape).T @ flat - means.T @ means + ridge
        step, before = np.linalg.solve(curvature, means.sum(0) + ridge @ weights), loss(weights)
        while loss(weights - step) > before + 1e-3 * abs(before):
            step /= 2
        weights = weights - step
    return weights
