"""Search for the cartilage's outer edge by a learned score (after Fripp et al. 2007, section 2.2).

Each vertex of an interface scores the heights over it. One profile alone is easily misled, so the
chosen heights are replaced by the nearest thickness map that a principal component model of the
training knees allows. The search then repeats in a narrower range about that map.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from kneecart.image.volume import Array
from kneecart.methods.bci.edge_score import EdgeScore
from kneecart.methods.bci.edge_terms import compute_terms
from kneecart.methods.bci.interface import HEIGHTS, STEP, Interface

RANGES = (6.5, 3.0, 2.0, 1.2)  # mm about the likely thickness
DETAIL = (6, 3, 2)  # rounds of smoothing of what the thickness model misses
TRAINING_VERTICES = 12_000  # of one bone, over all scans
LEVEL_ERROR = 0.1  # SD of its logarithm; real cartilage is less even than simulated


def search_thickness(interface: Interface, scores: Sequence[EdgeScore]) -> Array:
    """Find the thickness in mm at every vertex of the bone, with one of `scores` in each round.

    Bare bone is one of the choices. The last round's chances are averaged between neighbours, and
    the result is their median: what lies under it is more likely cartilage than not. The thickness
    model has no say after that, so local thinning survives.
    """
    likely = interface.model.thickness[interface.vertices]
    for stage, score in enumerate(scores[:-1]):
        likely = _search_once(interface, likely, stage, score)
    chances = np.zeros((len(interface.mesh.vertices), len(HEIGHTS)))
    chances[:, 0] = 1
    chances[interface.vertices] = _score_heights(interface, likely, RANGES[-1], scores[-1])
    chances = interface.mesh.smoothed(chances, 1)[interface.vertices]
    return interface.on_mesh(_median_height(chances))


def learn_scores(
    interfaces: Sequence[Interface], truths: Sequence[Array], rng: np.random.Generator
) -> list[EdgeScore]:
    """Learn each round's score for one bone, under which the true height is the likeliest choice.

    `truths` has the true thickness in mm at every vertex of the bone, for each scan's interface.
    Each round learns from the estimates that the rounds before it leave, as it will meet them in
    use.
    """
    interfaces = [_with_wrong_level(interface, rng) for interface in interfaces]
    likely = [interface.model.thickness[interface.vertices] for interface in interfaces]
    true = [
        np.clip(np.rint(thickness[interface.vertices] / STEP), 0, len(HEIGHTS) - 1).astype(int)
        for interface, thickness in zip(interfaces, truths, strict=True)
    ]
    share = TRAINING_VERTICES / max(sum(map(len, likely)), 1)
    scores: list[EdgeScore] = []
    for stage, reach in enumerate(RANGES):
        samples = []
        for number, (interface, truth) in enumerate(zip(interfaces, true, strict=True)):
            if scores:
                likely[number] = _search_once(interface, likely[number], stage - 1, scores[-1])
            allowed = _allowed_heights(likely[number], reach)
            # An edge out of range counts as the nearest in it. Left out, it would favour bare bone.
            away = np.where(allowed & (HEIGHTS > 0), np.abs(HEIGHTS - HEIGHTS[truth, None]), np.inf)
            best, kept = away.argmin(1) * (truth > 0), rng.random(len(truth)) < share
            terms = compute_terms(interface.part(kept), likely[number][kept])
            samples.append((terms, allowed[kept], best[kept]))
        terms, allowed, truth = map(np.concatenate, zip(*samples, strict=True))
        scores.append(EdgeScore.train(terms, allowed, truth, rng))
    return scores


def scores_from_arrays(arrays: Mapping[str, Array], prefix: str) -> list[EdgeScore]:
    """Rebuild a bone's scores. Release 0.1.0 stored plain weights, the same for all bones."""
    if "search_weights" in arrays:
        return [EdgeScore.weighted_sum(weights) for weights in arrays["search_weights"]]
    return EdgeScore.list_from_arrays(arrays, f"{prefix}_edge", len(RANGES))


def _with_wrong_level(interface: Interface, rng: np.random.Generator) -> Interface:
    """Scale the profiles by a sum of random waves, so that the score learns to doubt the level."""
    waves = 8
    phases = interface.mesh.vertices[interface.vertices] @ rng.normal(0, 0.1, (3, waves))
    errors = np.sin(phases + rng.uniform(0, 2 * np.pi, waves)).sum(1) * np.sqrt(2 / waves)
    return replace(interface, signal=interface.signal * np.exp(LEVEL_ERROR * errors)[:, None])


def _allowed_heights(likely: Array, reach: float) -> Array:
    return (np.abs(HEIGHTS - likely[:, None]) <= reach) | (HEIGHTS == 0)


def _score_heights(interface: Interface, likely: Array, reach: float, score: EdgeScore) -> Array:
    """Give each height's chance of being the edge, `(vertices, HEIGHTS)`."""
    allowed, scores = _allowed_heights(likely, reach), score(compute_terms(interface, likely))
    return special.softmax(np.where(allowed, scores, -np.inf), axis=1)


def _search_once(interface: Interface, likely: Array, stage: int, score: EdgeScore) -> Array:
    """Give the next likely thickness: the model's nearest map, plus what that misses, smoothed."""
    # A mean would count the chance of bare bone as thinning, and more so in every round.
    found = _median_height(_score_heights(interface, likely, RANGES[stage], score))
    expected = interface.fit_thickness_model(interface.on_mesh(found), np.s_[:])
    detail, coverage = (
        interface.mesh.smoothed(interface.on_mesh(values), DETAIL[stage])[interface.vertices]
        for values in (found - expected, np.ones(len(found)))
    )
    return np.maximum(expected + detail / coverage, 0)


def _median_height(chances: Array) -> Array:
    """Interpolate the median in mm of `(vertices, HEIGHTS)`. It is 0 if bare bone is likelier."""
    below = np.cumsum(chances, axis=1)
    rows, sample = np.arange(len(chances)), (below >= 0.5).argmax(1)
    beyond = (below[rows, sample] - 0.5) / chances[rows, sample]
    return (sample > 0) * (HEIGHTS[sample] + STEP * (0.5 - beyond))
