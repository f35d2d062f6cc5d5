"""Move a surface through a point, and let it follow an image's edges around that point.

Yin et al. (2010, section VI-D) show such guidance without saying how it works. Here it takes three
steps, on the columns of a `Patch` whose origin is the point:

1. Guess the surface from shape alone: a thin plate through the point, which rests on the old
   surface where that agrees with it, and spans the rest.
2. Search the graph around the guess. The image's profile at the point shows what the true edge
   looks like, whatever the contrast, so a node is cheap where the profile is like that one.
3. Keep the one connected piece that moves the same way as the point. So a point mends the error
   that it was placed in, and leaves the rest as it was.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from kneecart.image.volume import Array, Volume
from kneecart.shape.graph import Constraints, optimal_nodes
from kneecart.shape.patch import ACROSS, CENTRE, RADII, SPACING, Patch, fit_thin_plate

STEP = 0.2  # mm between nodes
NODES = STEP * np.arange(-13, 14)
"""The nodes' heights over the guess, in mm."""
STEEPEST = 5  # nodes by which neighbouring columns may differ
PROFILE = 4  # nodes to either side that make up an edge's profile

DOUBTED = 5.0  # mm around the point in which the old surface has no say at first
TRUSTED = (7.5, 10.5)  # mm between which it comes to be believed, whatever the guess
STIFFNESS = 1.1  # mm
AGREEING = 0.25  # mm within which the old surface agrees with the guess
PINNED = 300  # the point's weight in the guess, against 1 for a column of the old surface
PULL = 0.4  # cost per mm from the guess, where a perfect edge gains 1
STAY = 0.5  # gain for staying on the old surface, 8 mm from the point
LEAST_MOVE = 0.25  # mm; less is within the steps that voxels leave in the old surface
MISFIT = 0.4  # of the edge's own variance, at which a profile's likeness has fallen to 1/e
BLUR = 0.6  # mm along the surface, against noise


def guess_surface(old: Array, trend: Array, held: Array) -> Array:
    """Guess the heights from the `old` ones, which are NaN where they are unknown.

    The guess bends as little as it can against `trend`. It passes through the point, and stays on
    the old surface in the columns that are `held`.
    """
    known = np.isfinite(old)
    old = np.where(known, old, trend)
    target, direction = old - trend, -np.sign(old[CENTRE])
    target[CENTRE] = -trend[CENTRE]
    trust = (RADII > DOUBTED) * 1.0
    for _ in range(4):
        weights = np.where(held, PINNED / 10, trust * known)
        weights[CENTRE] = PINNED
        guess = trend + fit_thin_plate(target, weights, STIFFNESS)
        # Only an error in the point's own direction is taken for a part of the same fault.
        error = np.maximum(direction * (guess - old), 0)
        trust = np.exp(-((error / AGREEING) ** 2)) * np.minimum(RADII / DOUBTED, 1) ** 4
        trust = np.maximum(trust, np.interp(RADII, TRUSTED, [0, 1]))
    return guess


def search_surface(
    patch: Patch, image: Volume, old: Array, guess: Array, limits: tuple[Array, Array], held: Array
) -> Array:
    """Find the new heights, between the lowest and highest of `limits`.

    They equal the `old` ones in the columns that are `held`, and wherever nothing moves.
    """
    heights = guess[..., None] + NODES
    direction = -np.sign(old[CENTRE])
    allowed = np.clip(heights, limits[0][..., None], limits[1][..., None])
    moves = direction * (allowed - old[..., None])
    edges = _likeness_to_edge(patch, image, guess)
    # A node behind the old surface stands for staying on it, and so gains what that does.
    on_old = np.abs(heights - old[..., None]).argmin(-1)[..., None]
    edges = np.where(moves > 0, edges * (heights == allowed), np.take_along_axis(edges, on_old, -1))
    staying = np.exp(-0.5 * (np.maximum(moves, 0) / AGREEING) ** 2)
    costs = PULL * np.abs(NODES) - edges - STAY * (RADII[..., None] / 8) ** 2 * staying
    fixed = held | (RADII == 0)
    costs[fixed] = np.where(NODES == 0, 0, np.inf)

    offsets = NODES[optimal_nodes(costs.reshape(-1, len(NODES)), _smoothness())].reshape(old.shape)
    offsets = ndimage.gaussian_filter(offsets, 0.7) * ~fixed
    new = np.clip(guess + offsets, *limits)
    pieces, _ = ndimage.label((direction * (new - old) > LEAST_MOVE) & ~held)
    moved = ndimage.binary_dilation((pieces == pieces[CENTRE]) & (pieces > 0)) & ~held
    return np.where(moved & (direction * (new - old) > 0), new, old)


def _likeness_to_edge(patch: Patch, image: Volume, guess: Array) -> Array:
    """How much the profile at each node is like that at the point, from 0 to 1."""
    reach = len(NODES) // 2 + PROFILE
    offsets = STEP * np.arange(-reach, reach + 1)
    # The guess has a tip at the point, which would shift the example. Its tangent plane has none.
    tangent = ACROSS @ [slope[CENTRE] for slope in np.gradient(guess, SPACING)]
    signal = np.stack([patch.sample(image, base[..., None] + offsets) for base in (guess, tangent)])
    signal = (signal - signal.mean()) / (signal.std() or 1)
    smooth = ndimage.gaussian_filter(signal, (0, BLUR / SPACING, BLUR / SPACING, 0.5))
    noise = np.median(np.abs(signal - smooth)[0]) + 1e-3
    profiles, along_tangent = sliding_window_view(smooth, 2 * PROFILE + 1, -1)
    example = along_tangent[CENTRE][len(NODES) // 2]
    misfit = ((profiles - example) ** 2).mean(-1)
    # Where the point shows no edge above the noise, the image has no say.
    clarity = example.var() / (example.var() + noise**2)
    return clarity * np.exp(-misfit / (MISFIT * example.var() + noise**2))


def _smoothness() -> Constraints:
    number = np.arange(RADII.size).reshape(RADII.shape)
    pairs = [np.stack([lines[:-1].ravel(), lines[1:].ravel()]) for lines in (number, number.T)]
    return Constraints.between(np.hstack(pairs), -STEEPEST, STEEPEST)
