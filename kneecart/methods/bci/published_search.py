"""The search for the cartilage's outer edge as published (Fripp et al. 2007, section 2.2).

This is `search=paper`. It learns nothing but the thickness model, and takes any signal above the
cartilage's mean for cartilage, since fluid is dark in the paper's SPGR scans.
"""

import numpy as np

from kneecart.image.volume import Array
from kneecart.methods.bci.interface import BLURRED, HEIGHTS, STEP, Interface, mean_below

RANGES = STEP * np.array([36, 18, 9, 4, 2, 1, 0])
"""The capture range of each round in mm: the whole profile, and then halved until it is 0."""
FIRST_SAMPLE = int(np.searchsorted(HEIGHTS, BLURRED))  # the lowest that is clear of the bone


def search_thickness_as_published(interface: Interface) -> Array:
    """Find the thickness in mm at every vertex of the bone. Each round takes the paper's 5 steps.

    1. Every vertex finds its best edge within the capture range.
    2. The thickness model is fitted to those edges, and gives each vertex its likely thickness.
    3. At the interface's margin the thickness is 0, so that the cartilage's surface meets the bone.
    4. So it is where under half of what lies within the likely thickness is cartilage.
    5. The capture range shrinks about that thickness.

    A vertex at 0 has no edge to offer, and stays out of the next fit. As a zero in it, a hole would
    thin the healthy cartilage all around it. Each round tests it again.
    """
    inside = mean_below(interface.tissue.probability(interface.signal))
    gradient, margin = np.abs(np.gradient(interface.signal, axis=1)), find_margin(interface)
    thickness, covered = interface.model.thickness[interface.vertices], ~margin
    for reach in RANGES:
        edges = _find_edges(gradient, inside, thickness, reach)
        likely = interface.fit_thickness_model(edges[covered], interface.vertices[covered])
        is_cartilage = inside[np.arange(len(likely)), _nearest_sample(likely)] >= 0.5
        covered = ~margin & is_cartilage & (likely > 0)
        thickness = likely * covered
    return interface.on_mesh(thickness)


def find_margin(interface: Interface) -> Array:
    """Say of each of the interface's vertices whether it borders the bone that lies around it.

    The rim of a hole inside the interface is no margin: cartilage ends steeply there.
    """
    patches = interface.mesh.patches(interface.on_mesh(np.ones(len(interface.vertices))) == 0)
    around = (patches > 0) & (patches == np.bincount(patches, patches > 0).argmax())
    return interface.mesh.grown(around)[interface.vertices]


def _find_edges(gradient: Array, inside: Array, centres: Array, reach: float) -> Array:
    """Give each profile's best height in mm, within `reach` mm of its centre.

    A height scores its `gradient`, relative to the largest in range, plus the mean probability of
    cartilage `inside` it. Both are `(vertices, HEIGHTS)`.
    """
    allowed = np.abs(HEIGHTS - HEIGHTS[_nearest_sample(centres), None]) < reach + STEP / 2
    allowed[:, :FIRST_SAMPLE] = False  # the bone's own edge is the strongest of all
    edge = gradient / ((gradient * allowed).max(1, keepdims=True) + 1e-6)
    return HEIGHTS[np.where(allowed, edge + inside, -np.inf).argmax(1)]


def _nearest_sample(heights: Array) -> Array:
    return np.clip(np.rint(heights / STEP), FIRST_SAMPLE, len(HEIGHTS) - 1).astype(np.intp)
