"""The search for the cartilage's outer edge, held to the thickness model (paper, 2.2)."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from kneecart.image.volume import Array
from kneecart.methods.bci.interface import BLURRED, HEIGHTS, STEP, Interface

RANGES = (6.5, 3.0, 2.0, 1.2)  # mm about the likely thickness
DETAIL = (6, 3, 2, 1)  # rounds of smoothing of what the thickness model misses
TRAINING_VERTICES = 30_000


def paper_thickness(own: Interface) -> Array:
    """As published: the largest relative gradient plus mean tissue probability."""
    probability = own.tissue.probability(own.signal)
    inside, gradient = _mean_below(probability), np.abs(np.gradient(own.signal, axis=1))
    likely = own.model.thickness[own.vertices]
    for reach in RANGES:
        allowed = _allowed(likely, reach) & (HEIGHTS > BLURRED)
        edge = gradient * allowed / ((gradient * allowed).max(1, keepdims=True) + 1e-6)
        chosen = np.where(allowed, edge + inside, -np.inf).argmax(1)
        is_cartilage = inside[np.arange(len(chosen)), chosen] >= 0.5
        likely = _reconstructed(own, HEIGHTS[chosen] * is_cartilage)[own.vertices] * is_cartilage
    return _on_mesh(own, np.maximum(likely, 0))


def learned_thickness(own: Interface, weights: Array) -> Array:
    """With each round's `weights` of `_terms`, and with the detail that the model misses."""
    likely = own.model.thickness[own.vertices]
    for stage, own_weights in enumerate(weights):
        likely, present = _searched(own, likely, stage, own_weights)
    return _on_mesh(own, likely * (present > 0.5))


def learn_weights(
    interfaces: Sequence[Interface], truths: Sequence[Array], rng: np.random.Generator
) -> Array:
    """For each round, the weights under which the true thickness is the likeliest choice."""
    likely = [own.model.thickness[own.vertices] for own in interfaces]
    true = [
        np.clip(np.rint(t[own.vertices] / STEP), 0, len(HEIGHTS) - 1).astype(int)
        for own, t in zip(interfaces, truths, strict=True)
    ]
    share, weights = TRAINING_VERTICES / sum(map(len, likely)), []
    for stage, reach in enumerate(RANGES):
        drawn = []
        for own, guess, truth in zip(interfaces, likely, true, strict=True):
            allowed = _allowed(guess, reach)
            kept = (rng.random(len(truth)) < share) & allowed[np.arange(len(truth)), truth]
            drawn.append((_terms(own, guess)[kept], allowed[kept], truth[kept]))
        weights.append(_conditional_logit(*map(np.concatenate, zip(*drawn, strict=True))))
        likely = [
            _searched(own, g, stage, weights[-1])[0]
            for own, g in zip(interfaces, likely, strict=True)
        ]
    return np.array(weights)


def _allowed(likely: Array, reach: float) -> Array:
    return (np.abs(HEIGHTS - likely[:, None]) <= reach) | (HEIGHTS == 0)


def _mean_below(values: Array) -> Array:
    beyond = HEIGHTS >= BLURRED
    return np.cumsum(values * beyond, axis=1) / np.maximum(np.cumsum(beyond), 1)


def _terms(own: Interface, likely: Array) -> Array:
    """`(vertices, HEIGHTS, terms)`. The first two are the paper's; height 0 means bare bone."""
    relative = own.signal - own.tissue.mean
    probability, slope = own.tissue.probability(own.signal), np.gradient(own.signal, STEP, axis=1)
    deep = HEIGHTS > BLURRED + 0.3
    steepness = np.abs(slope) * deep
    sums = [np.cumsum(v * w, axis=1) * STEP for w in (~deep, deep) for v in (
        probability, np.clip(relative, 0, 0.4), np.clip(-relative, 0, 0.4))]  # fmt: skip
    off, over = HEIGHTS - likely[:, None], HEIGHTS - own.room[:, None]
    usual = own.model.thickness[own.vertices, None]
    covered = [
        steepness / (steepness.max(1, keepdims=True) + 0.05), _mean_below(probability), *sums,
        np.cumsum(np.minimum(steepness, 0.4), axis=1) * STEP,
        np.clip(slope, 0, 0.4) * deep, np.clip(-slope, 0, 0.4), np.clip(slope, 0, 1) * ~deep,
        np.clip(np.gradient(slope, STEP, axis=1), -0.6, 0.6) * deep,
        np.clip(relative, 0, 0.4), np.clip(-relative, 0, 0.6),
        off, np.abs(off), np.minimum(off**2, 1), np.abs(HEIGHTS - usual), np.clip(over, 0, None),
        np.exp(-2 * over**2), np.exp(-HEIGHTS), HEIGHTS * own.model.cover[own.vertices, None],
    ]  # fmt: skip
    near = probability[:, (HEIGHTS > BLURRED) & (HEIGHTS < 1.5)].mean(1)
    bare = [np.ones(len(near)), own.model.cover[own.vertices], near, np.minimum(likely, 1), likely]
    terms = np.zeros((len(near), len(HEIGHTS), len(covered) + len(bare)), np.float32)
    for index, term in enumerate(covered):
        terms[:, 1:, index] = term[..., 1:]
    terms[:, 0, len(covered) :] = np.transpose(bare)
    return terms


def _searched(own: Interface, likely: Array, stage: int, weights: Array) -> tuple[Array, Array]:
    """The next likely thickness, and each vertex's chance of having any."""
    scores = np.where(_allowed(likely, RANGES[stage]), _terms(own, likely) @ weights, -np.inf)
    chances = special.softmax(scores, axis=1)
    present = 1 - chances[:, 0]
    last = stage == len(RANGES) - 1
    found = chances @ HEIGHTS / (present + 1e-6 if last else 1)
    expected = _reconstructed(own, found)
    missed = own.mesh.smoothed(_on_mesh(own, np.ones(len(found))), DETAIL[stage])[own.vertices]
    detail = own.mesh.smoothed(_on_mesh(own, found - expected[own.vertices]), DETAIL[stage])
    likely = expected[own.vertices] + detail[own.vertices] / missed
    return np.maximum(likely, 0), own.mesh.smoothed(_on_mesh(own, present), 1)[own.vertices]


def _on_mesh(own: Interface, values: Array) -> Array:
    result = np.zeros(len(own.mesh.vertices))
    result[own.vertices] = values
    return result


def _reconstructed(own: Interface, found: Array) -> Array:
    """The model's nearest thickness at every vertex, with weights within 3 SD."""
    mean, modes = own.model.thickness, own.model.thickness_modes
    weights = np.linalg.solve(
        modes @ modes.T + np.eye(len(modes)), modes @ (_on_mesh(own, found) - mean)
    )
    return mean + np.clip(weights, -3, 3) @ modes


def _conditional_logit(terms: Array, allowed: Array, chosen: Array) -> Array:
    """By Newton's method, halving a step that does not help."""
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
