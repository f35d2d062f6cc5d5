r"""tAB: the bone that a plate covers or once covered, without osteophytes.

A mask shows where cartilage is, but denuded area also needs where it was. A hole inside the plate
is easy: it is filled. The hard case is a bay, a loss that has eaten in from the plate's margin,
because healthy margins also differ from person to person. Seen from above:

    - - - - - - - - - - - - - - - - - - - - - - -    the usual outline, from the shape model
    __________ . . . . . . . . . ________________    this knee's margin; dotted where restored
    ##########\       bay       /################
    ###########\_______________/#####(  hole  )##    # cartilage
    #############################################    tAB = cartilage + holes + bays

A healthy margin runs a few mm inside or outside the usual outline, and that offset changes slowly
along it. So a sudden or a deep drop of the offset is taken for a loss:

1. Stations are placed along the usual outline, and the margin's offset is read at each.
2. A station is in a bay if the margin lies further in than on both sides of it (`BAY_DEPTH`), or
   much further in than along the plate as a whole (`RETREAT`).
3. The margin is interpolated across the bay from the sound stations. The bare bone inside it joins
   tAB, if nearly everyone has cartilage somewhere in that bay (`RARELY_BARE`).
4. Bone at the rim that stands high over the fitted shape is an osteophyte, and leaves tAB
   (`OSTEOPHYTE_HEIGHT`).

Each of those limits is a pair: a feature starts to count at the first value, and counts in full
from the second. With a single threshold, two scans of one knee could differ by a whole bay. A
vertex therefore has a share in tAB, from 0 to 1.

An even retreat of the whole margin by a few mm looks like a small plate, and is not found.
"""

import numpy as np
from scipy.spatial.distance import cdist

from kneecart.image.volume import Array
from kneecart.shape.mesh import Mesh, farthest_point_sample, nearest_among

STATION_SPACING = 1.5  # mm along the outline
SAMPLINGS = 4  # of the outline; their mean depends less on how the voxels lie
WIDEST_BAY = 11.0  # mm to either side; a wider dip is a loss only if it is a `RETREAT`
DEEPEST_BAY = 12.0  # mm inside the usual outline; offsets stop here, also where no plate is left
BAY_DEPTH = (1.0, 3.6)  # mm inside the margin on both sides; healthy margins undulate a little
SHALLOW_BAY_DEPTH = (0.3, 1.3)  # likewise, for the shallow ends of a bay that is deeper elsewhere
RETREAT = (4.0, 8.0)  # mm inside the plate's median offset; finds losses too wide to have two sides
RARELY_BARE = (0.6, 0.98)  # share of people with cartilage; where many lack it, bare bone is normal
OSTEOPHYTE_HEIGHT = (1.8, 3.0)  # mm of a bump's top over the fitted bone, well above its misfit
OSTEOPHYTE_FOOT = 0.5  # mm over the fitted bone, at which a bump begins
FARTHEST_ISLAND = 4.0  # mm outside the usual outline; cartilage wholly beyond is not of the plate


def subchondral_shares(
    mesh: Mesh, covered: Array, cover: Array, height: Array, tilt_cosine: Array
) -> Array:
    """Estimate each vertex's share in tAB, from 0 to 1.

    All arrays have one value for each vertex of the bone's mesh. `covered` marks those with
    cartilage, and `cover` is the share of people who have cartilage there. `height` is in mm over
    the fitted shape model, and `tilt_cosine` the cosine of the angle between the two surfaces.
    """
    usual_plate = _fill_holes(mesh, cover > 0.5)
    outline = usual_plate & mesh.grown(~usual_plate)
    if not outline.any():
        return covered.astype(float)
    # Each vertex's distance in mm from the usual outline, negative inside it.
    outward = mesh.smoothed(
        mesh.distance_along(outline, 2 * DEEPEST_BAY).clip(max=2 * DEEPEST_BAY)
        * np.where(usual_plate, -1, 1),
        2,
    )
    patches = mesh.patches(covered)
    covered = covered & np.isin(patches, patches[outward < FARTHEST_ISLAND])
    osteophyte = _osteophyte_shares(mesh, height, tilt_cosine, outward)
    plate = _fill_holes(mesh, covered)

    sound_plate, rng = plate & (osteophyte < 0.5), np.random.default_rng(0)
    shares = [
        _restore_bays(
            mesh, _place_stations(mesh.vertices[outline], rng), plate, sound_plate, outward, cover
        )
        for _ in range(SAMPLINGS)
    ]
    return np.where(plate, 1, np.mean(shares, 0)) * (1 - osteophyte)


def _osteophyte_shares(mesh: Mesh, height: Array, tilt_cosine: Array, outward: Array) -> Array:
    """How far each vertex counts as osteophyte: on a high bump that reaches the plate's rim."""
    bumps = mesh.patches(height > OSTEOPHYTE_FOOT)
    high_bump = patch_maximum(bumps, ramp(height, OSTEOPHYTE_HEIGHT))
    raised = high_bump * ramp(height, (OSTEOPHYTE_FOOT, 1))
    marginal = ramp(outward, (-2, 0))
    marginal = np.maximum(marginal, patch_maximum(bumps, marginal) * ramp(height, (1, 2)))
    # Within the plate, a bump stays in tAB with the area that it stands on.
    return raised * np.maximum(marginal, 1 - np.clip(tilt_cosine, 0, 1))


def _place_stations(outline: Array, rng: np.random.Generator) -> Array:
    """Choose evenly spread points of the outline `(n, 3)`, other ones at each call."""
    some = rng.permutation(outline)[: round(0.7 * len(outline))]
    return some[farthest_point_sample(some, max(round(len(outline) * 0.6 / STATION_SPACING), 8))]


def _restore_bays(
    mesh: Mesh, stations: Array, plate: Array, sound_plate: Array, outward: Array, cover: Array
) -> Array:
    """Estimate the share in tAB of each vertex outside the plate.

    `plate` marks the cartilage with its holes, and `sound_plate` that without osteophytes. A
    station's strip is the vertices nearest to it, and its offset the farthest `outward` that the
    sound plate reaches in that strip.
    """
    station = nearest_among(stations, mesh.vertices)[1]
    offsets = np.full(len(stations), -np.inf)
    np.maximum.at(offsets, station[sound_plate], outward[sound_plate])
    # Where the outline bends, a station's strip can end before it meets the plate.
    if (short := ~np.isfinite(offsets)).any():
        offsets[short] = -cdist(stations[short], mesh.vertices[sound_plate]).min(1, initial=np.inf)
    offsets = np.maximum(offsets, -DEEPEST_BAY)
    lost, margin = _find_losses(stations, offsets)
    # A defect with a narrow mouth hardly shows in the margin.
    np.maximum.at(lost, station[~plate], ramp(margin[station] - outward, RETREAT)[~plate])
    restored = ~plate & (outward <= margin[station]) & mesh.grown(lost[station] > 0, 2)
    # A bay counts as a whole, by its deepest part, and with all that it closes off.
    bays = mesh.patches(_fill_holes(mesh, plate | restored) & ~plate)
    return patch_maximum(bays, lost[station]) * patch_maximum(bays, ramp(cover, RARELY_BARE))


def patch_maximum(patches: Array, values: Array) -> Array:
    """At each vertex the largest value in its patch, and 0 outside them."""
    largest = np.zeros(patches.max() + 1)
    np.maximum.at(largest, patches, values)
    return largest[patches] * (patches > 0)


def ramp(values: Array, ends: tuple[float, float]) -> Array:
    """0 up to the first end, 1 from the second, and linear between."""
    return np.interp(values, ends, (0, 1))


def _fill_holes(mesh: Mesh, region: Array) -> Array:
    """Add to a region the patches outside it that do not reach the mesh's open edge."""
    patches = mesh.patches(~region)
    sizes = np.bincount(patches, mesh.areas)
    sizes[0] = 0
    # A cyst that has broken through leaves a hole in the mesh, but no way out of the plate.
    open_ones = np.flatnonzero(np.bincount(patches, mesh.on_border) > 40)
    return region | ~np.isin(patches, [sizes.argmax(), *open_ones])


def _fill_dips(offsets: Array, near: Array) -> Array:
    """Fill the dips narrower than a neighbourhood in `near`: a morphological closing."""
    return np.where(near, np.where(near, offsets, -np.inf).max(1), np.inf).min(1)


def _find_losses(stations: Array, offsets: Array) -> tuple[Array, Array]:
    """Say how surely each station is in a loss, from 0 to 1, and restore the margin's offset.

    The restored offsets, in mm, are a Gaussian process regression along the outline. A station
    counts as the noisier the lower its margin lies, so across a bay the sound stations decide.
    """
    apart = cdist(stations, stations)
    beside = apart < 2 * STATION_SPACING
    # Losses are sought in the smoothed margin; but smoothing would drag a bay's shoulders down.
    sharp = _fill_dips(offsets, beside)
    offsets = beside @ sharp / beside.sum(1)
    depth = _fill_dips(offsets, apart < WIDEST_BAY) - offsets
    typical_offset = max(float(np.median(offsets)), -1.0)
    retreated = ramp(typical_offset - offsets, RETREAT)
    lost = np.maximum(ramp(depth, BAY_DEPTH), retreated)
    # A loss goes on for as long as the margin lies low.
    low = np.maximum(ramp(depth, SHALLOW_BAY_DEPTH), ramp(typical_offset - offsets, (2, 3.5)))
    for _ in range(10):
        lost = np.maximum(lost, np.minimum((beside * lost).max(1), low))
    # A healthy margin wanders by about 1.5 mm over 6 mm, and by as much again over 20 mm.
    covariance = 1.5**2 * (np.exp(-0.5 * (apart / 6) ** 2) + np.exp(-0.5 * (apart / 20) ** 2))
    # Where the margin has retreated all the way, it says nothing of where it was.
    noise = np.diag((0.5**2 + 20 * (low / (1.2 - low)) ** 2) / (1.001 - retreated**4))
    return lost, typical_offset + covariance @ np.linalg.solve(
        covariance + noise, sharp - typical_offset
    )
