"""What the learned score knows of each height over a vertex. Models depend on the terms' order."""

import numpy as np
from scipy import ndimage

from kneecart.image.volume import Array
from kneecart.methods.bci.interface import BLURRED, HEIGHTS, STEP, Interface, mean_below

WIDENING = 2.0  # of the Gaussian of the cartilage's signal, because its deep layer is darker
CLEAR = HEIGHTS > BLURRED + 0.3  # of the bone's edge, even for derivatives
CLEARLY = 0.25  # the difference from the cartilage's signal that its layers seldom make


def compute_terms(interface: Interface, likely: Array) -> Array:
    """Compute the score's terms, `(vertices, HEIGHTS, terms)`, given the `likely` thickness in mm.

    Height 0 means bare bone. It has terms of its own, and those of the other heights are 0 there.
    """
    probability = interface.tissue.probability(interface.signal, WIDENING)
    near = probability[:, (HEIGHTS > BLURRED) & (HEIGHTS < 1.5)].mean(1)
    cover = interface.model.cover[interface.vertices]
    groups = (
        (np.s_[1:], _signal_terms(interface, probability) + _height_terms(interface, likely)),
        (np.s_[:1], [np.ones(len(near)), cover, near, np.minimum(likely, 1), likely]),
        (np.s_[1:], _contrast_terms(interface)),
    )
    placed = [(heights, term) for heights, group in groups for term in group]
    terms = np.zeros((len(placed), len(near), len(HEIGHTS)), np.float32)
    for plane, (heights, term) in zip(terms, placed, strict=True):
        plane[:, heights] = term[:, None] if term.ndim == 1 else term[:, heights]
    return np.moveaxis(terms, 0, 2)


def _integral(values: Array) -> Array:
    return np.cumsum(values, axis=1) * STEP


def _signal_terms(interface: Interface, probability: Array) -> list[Array]:
    """The paper's two terms, and then the signal and its derivatives below and at a height."""
    relative = interface.signal - interface.tissue.mean
    slope = np.gradient(interface.signal, STEP, axis=1)
    steepness = np.abs(slope) * CLEAR
    kinds = probability, np.clip(relative, 0, 0.4), np.clip(-relative, 0, 0.4)
    return [
        steepness / (steepness.max(1, keepdims=True) + 0.05),
        mean_below(probability),
        *(_integral(kind * zone) for zone in (~CLEAR, CLEAR) for kind in kinds),
        _integral(np.minimum(steepness, 0.4)),
        np.clip(slope, 0, 0.4) * CLEAR,
        np.clip(-slope, 0, 0.4),
        np.clip(slope, 0, 1) * ~CLEAR,
        np.clip(np.gradient(slope, STEP, axis=1), -0.6, 0.6) * CLEAR,
        np.clip(relative, 0, 0.4),
        np.clip(-relative, 0, 0.6),
    ]


def _height_terms(interface: Interface, likely: Array) -> list[Array]:
    """How far a height lies from the `likely` thickness, the mean one and the room in the joint."""
    off, over = HEIGHTS - likely[:, None], HEIGHTS - interface.room[:, None]
    return [
        off,
        np.abs(off),
        np.minimum(off**2, 1),
        np.abs(HEIGHTS - interface.model.thickness[interface.vertices, None]),
        np.clip(over, 0, None),
        np.exp(-2 * over**2),
        np.exp(-HEIGHTS[None]),
        HEIGHTS * interface.model.cover[interface.vertices, None],
    ]


def _contrast_terms(interface: Interface) -> list[Array]:
    """Terms that a small error in the level of the cartilage's signal does not change.

    They count only what is `CLEARLY` unlike cartilage, or compare a profile with itself: a sample
    with the mean below it, and the millimetre beyond a height with the one before it.
    """
    signal = interface.signal
    relative = signal - interface.tissue.mean
    excess = (signal / np.maximum(mean_below(signal), 0.2) - 1) * CLEAR
    means = np.pad(ndimage.uniform_filter1d(signal, 5, mode="nearest"), ((0, 0), (3, 3)), "edge")
    step = (means[:, 6:] - means[:, :-6]) * CLEAR
    return [
        *(_integral(np.clip(sign * relative - CLEARLY, 0, 0.5) * CLEAR) for sign in (1, -1)),
        *(_integral(np.clip(sign * excess, 0, 0.5)) for sign in (1, -1)),
        *(np.clip(sign * step, 0, 0.7) for sign in (1, -1)),
        _integral(np.clip(-np.gradient(signal, STEP, axis=1), 0, 0.6) * CLEAR),
        _integral(np.clip(relative - CLEARLY, 0, 0.6) * ~CLEAR),
    ]
