"""tAB: the bone that a plate covers or once covered, without osteophytes.

The shape model gives the plate's usual outline on this bone. This knee's own margin lies a few mm
inside or outside of it, and that offset changes slowly along the outline. Where it drops suddenly
or far, cartilage has been lost, and the margin is interpolated from both sides of the loss.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from kneecart.image.volume import Array
from kneecart.shape.mesh import Mesh, spread_out

STATION_SPACING = 1.5  # mm along the outline
SAMPLINGS = 4  # of the outline; their mean depends less on how the voxels lie
WIDEST_BAY = 11.0  # mm to either side
DEEPEST = 12.0  # mm
# In each pair, something starts to count at the first value and counts in full from the second.
# With one threshold, two scans of one knee could differ by a whole bay.
BAY_DEPTH = (1.0, 3.6)  # mm under the margin on both sides
LOW = (0.3, 1.3)  # likewise, to belong to a bay that is deeper elsewhere
RETREAT = (4.0, 8.0)  # mm inside the usual outline
RARELY_BARE = (0.6, 0.98)  # of people have cartilage at some place in the bay
OSTEOPHYTE_HEIGHT = (1.8, 3.0)  # mm over the fitted bone
OSTEOPHYTE_FOOT = 0.5  # mm
FARTHEST_ISLAND = 4.0  # mm outside the usual outline


def extent_of(mesh: Mesh, covered: Array, usual: Array, height: Array, upright: Array) -> Array:
    """Each vertex's share in tAB.

    `usual` is the share of people with cartilage there. `height` is that over the fitted bone, and
    `upright` the cosine of the tilt against it.
    """
    inside = _filled(mesh, usual > 0.5)
    rim = inside & mesh.grown(~inside)
    if not rim.any():
        return covered.astype(float)
    outward = mesh.smoothed(
        mesh.distance_along(rim, 2 * DEEPEST).clip(max=2 * DEEPEST) * np.where(inside, -1, 1), 2
    )
    patches = mesh.patches(covered)
    covered = covered & np.isin(patches, patches[outward < FARTHEST_ISLAND])
    bumps = mesh.patches(height > OSTEOPHYTE_FOOT)
    raised = _by_patch(bumps, _ramp(height, OSTEOPHYTE_HEIGHT)) * _ramp(
        height, (OSTEOPHYTE_FOOT, 1)
    )
    marginal = _ramp(outward, (-2, 0))
    marginal = np.maximum(marginal, _by_patch(bumps, marginal) * _ramp(height, (1, 2)))
    # Within the plate, a bump counts by the area that it stands on.
    spur = raised * np.maximum(marginal, 1 - np.clip(upright, 0, 1))
    solid = _filled(mesh, covered)

    plain, rng = solid & (spur < 0.5), np.random.default_rng(0)
    shares = [
        _bays(mesh, _stations(mesh.vertices[rim], rng), solid, plain, outward, usual)
        for _ in range(SAMPLINGS)
    ]
    return np.where(solid, 1, np.mean(shares, 0)) * (1 - spur)


def _stations(outline: Array, rng: np.random.Generator) -> Array:
    """Evenly spread points of the outline, other ones each time."""
    some = rng.permutation(outline)[: round(0.7 * len(outline))]
    return some[spread_out(some, max(round(len(outline) * 0.6 / STATION_SPACING), 8))]


def _bays(
    mesh: Mesh, stations: Array, solid: Array, plain: Array, outward: Array, usual: Array
) -> Array:
    """The shares in tAB outside the `solid` plate, which is `plain` where it is on no spur."""
    station = KDTree(stations).query(mesh.vertices)[1]
    offsets = np.full(len(stations), -np.inf)
    np.maximum.at(offsets, station[plain], outward[plain])
    # Where the outline bends, a station's strip can end before it meets the plate.
    away = KDTree(mesh.vertices[plain], balanced_tree=False).query(stations)[0]
    offsets = np.maximum(np.where(np.isfinite(offsets), offsets, -away), -DEEPEST)
    lost, margin = _losses(stations, offsets)
    # A defect with a narrow mouth hardly shows in the margin.
    np.maximum.at(lost, station[~solid], _ramp(margin[station] - outward, RETREAT)[~solid])
    restored = ~solid & (outward <= margin[station]) & mesh.grown(lost[station] > 0, 2)
    # A bay counts as a whole, by its deepest part, and with all that it closes off.
    bays = mesh.patches(_filled(mesh, solid | restored) & ~solid)
    return _by_patch(bays, lost[station]) * _by_patch(bays, _ramp(usual, RARELY_BARE))


def _by_patch(patches: Array, values: Array) -> Array:
    """At each vertex the largest value in its patch, and 0 outside them."""
    largest = np.zeros(patches.max() + 1)
    np.maximum.at(largest, patches, values)
    return largest[patches] * (patches > 0)


def _ramp(values: Array, ends: tuple[float, float]) -> Array:
    return np.interp(values, ends, (0, 1))


def _filled(mesh: Mesh, region: Array) -> Array:
    """With its holes: the patches outside it that do not reach the mesh's open edge."""
    patches = mesh.patches(~region)
    corners = np.bincount(mesh.faces.ravel(), minlength=len(region))
    at_edge = mesh.adjacency.sum(1) > corners
    sizes = np.bincount(patches, mesh.areas)
    sizes[0] = 0
    # A cyst that has broken through leaves a hole in the mesh, but no way out of the plate.
    open_ones = np.flatnonzero(np.bincount(patches, at_edge) > 40)
    return region | ~np.isin(patches, [sizes.argmax(), *open_ones])


def _closed(offsets: Array, near: Array) -> Array:
    """With the dips filled that are narrower than the stations `near` each other."""
    return np.where(near, np.where(near, offsets, -np.inf).max(1), np.inf).min(1)


def _losses(stations: Array, offsets: Array) -> tuple[Array, Array]:
    """How surely cartilage is lost at each station, and the margin's offset without the losses."""
    apart = cdist(stations, stations)
    beside = apart < 2 * STATION_SPACING
    # Losses are sought in the smoothed margin; but smoothing would drag a bay's shoulders down.
    sharp = _closed(offsets, beside)
    offsets = beside @ sharp / beside.sum(1)
    depth = _closed(offsets, apart < WIDEST_BAY) - offsets
    level = max(float(np.median(offsets)), -1.0)
    retreated = _ramp(level - offsets, RETREAT)
    lost = np.maximum(_ramp(depth, BAY_DEPTH), retreated)
    # A loss goes on for as long as the margin lies low.
    low = np.maximum(_ramp(depth, LOW), _ramp(level - offsets, (2, 3.5)))
    for _ in range(10):
        lost = np.maximum(lost, np.minimum((beside * lost).max(1), low))
    covariance = 1.5**2 * (np.exp(-0.5 * (apart / 6) ** 2) + np.exp(-0.5 * (apart / 20) ** 2))
    # Where the margin has retreated all the way, it says nothing of where it was.
    noise = np.diag((0.5**2 + 20 * (low / (1.2 - low)) ** 2) / (1.001 - retreated**4))
    return lost, level + covariance @ np.linalg.solve(covariance + noise, sharp - level)
