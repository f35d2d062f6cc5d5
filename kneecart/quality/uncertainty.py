"""The scan's quality and the network's uncertainty along each plate, as an expected error.

Four things are measured in cells of about 8 mm, in the order of `CAUSES`:

- how wide the zone is in which the network cannot decide between cartilage and something else;
- the noise, and the ghosts, both in the marrow under the plate, which should be even;
- how faint the plate's edges are in the scan.

A model holds what each adds to the error of the thickness; `tools/calibrate_doubt.py` fits that.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import KDTree

from kneecart.filters.separable import smooth
from kneecart.image.volume import Array, Volume, bounding_box
from kneecart.labels.classes import CERTAIN, ClassMaps
from kneecart.labels.doubt import CAUSES, Doubts, PlateDoubt, SuspectedHole, signature
from kneecart.labels.structures import BONES, LTC, MTC, PLATES_OF

CELL = 8.0  # mm
SMALLEST_CELL = 3.0  # mm2
MARROW_DEPTH = 8.0  # mm under the plate
SD_PER_MAD = 1.4826


def estimate_doubts(
    maps: ClassMaps, signal: Array, suspected: Sequence[SuspectedHole], labels: Volume,
    calibration: Mapping[str, Sequence[float]],
) -> Doubts:  # fmt: skip
    """Of each plate. `signal` lies on the grid of the `maps`, and is about 1 in cartilage.

    `calibration` gives each cause's onset, below which it adds nothing, and its mm per unit.
    """
    onsets, slopes = np.array([calibration[cause] for cause in CAUSES]).T
    doubts = {}
    for bone in BONES:
        points, areas, measures = _cells(maps, signal, bone)
        errors = np.maximum(measures - onsets, 0) * slopes
        holes = np.array([_disc(hole) for hole in suspected if hole.bone == bone]).reshape(-1, 5)
        for plate in PLATES_OF[bone]:
            cells, discs = _in_plate(points, plate, labels), _in_plate(holes, plate, labels)
            doubts[plate] = PlateDoubt(
                points[cells], areas[cells], errors[cells], holes[discs], *signature(labels, plate)
            )
    return doubts


def _cells(maps: ClassMaps, signal: Array, bone: int) -> tuple[Array, Array, Array]:
    """Centres `(n, 3)`, areas, and the measures of `CAUSES` `(n, 4)` along one bone's cartilage."""
    cartilage = maps[PLATES_OF[bone][0]]
    likely = cartilage > 0.03 * CERTAIN
    if not likely.any():
        return np.empty((0, 3)), np.empty(0), np.empty((0, len(CAUSES)))
    box = bounding_box(likely, 4 / maps.grid.spacing)
    grid, signal = maps.grid.crop(box), signal[box]
    share, soft = cartilage[box] / np.float32(CERTAIN), smooth(signal, 0.5, grid.spacing, 2.5)
    indices = np.argwhere(likely[box][1:-1, 1:-1, 1:-1]) + 1
    slope, contrast = (_gradient(values, indices, grid.spacing) for values in (share, soft))
    cells = np.ravel_multi_index(tuple((indices * grid.spacing // CELL).astype(int).T), grid.shape)
    cells = np.unique(cells, return_inverse=True)[1]

    steepness, chance = np.linalg.norm(slope, axis=1), share[tuple(indices.T)]
    edges = np.bincount(cells, steepness)
    areas = edges * grid.voxel_volume / 2  # a plate has two faces
    kept = areas >= SMALLEST_CELL

    def mean(values: Array) -> Array:
        return np.bincount(cells, values)[kept] / edges[kept]

    centres = grid.points(np.column_stack([mean(steepness * along) for along in indices.T]))
    width = mean(chance * (1 - chance))
    faintness = 1 / (mean(np.abs((slope * contrast).sum(1))) + 0.05)
    noise, ghosts = _marrow_clutter(Volume(signal, grid.affine), soft, maps[bone][box], centres)
    constant = np.ones(len(centres))
    measures = np.column_stack([width, noise * constant, ghosts * constant, faintness])
    return centres, areas[kept], measures


def _gradient(values: Array, indices: Array, spacing: Array) -> Array:
    """Central differences per mm at inner voxels, `(n, 3)`."""
    flat = np.ravel_multi_index(tuple(indices.T), values.shape)
    strides = np.array([values.shape[1] * values.shape[2], values.shape[2], 1])
    ahead, behind = (values.take(flat[:, None] + sign * strides) for sign in (1, -1))
    return (ahead - behind) / (2 * spacing)


def _marrow_clutter(signal: Volume, soft: Array, bone: Array, plate: Array) -> tuple[float, float]:
    """The SD of the grain under a plate, which is noise, and of the streaks, which are ghosts."""
    grid, every = signal.grid, (slice(None, None, 3),) * 3
    deep = smooth(bone[every].astype(np.float32), 1.5, grid.crop(every).spacing, 2) > 0.97 * CERTAIN
    if not len(plate) or not deep.any():
        return 0.0, 0.0
    points = grid.crop(every).points(np.argwhere(deep))
    near = KDTree(plate).query(points, distance_upper_bound=MARROW_DEPTH)[0] < MARROW_DEPTH
    if not near.any():
        return 0.0, 0.0
    raw, fine, wide = (
        values[every][deep][near]
        for values in (signal.array, soft, smooth(soft, 1.2, grid.spacing, 2.5))
    )
    noise, streaks = (SD_PER_MAD * float(np.median(np.abs(d))) for d in (raw - fine, fine - wide))
    return noise, streaks


def _disc(hole: SuspectedHole) -> Array:
    """Centre, radius and depth of the disc that has its spread and its volume."""
    centre = hole.voxels.mean(0)
    radius = max(float(np.sqrt(2 * np.square(hole.voxels - centre).sum(1).mean())), 1.0)
    return np.array([*centre, radius, hole.volume / (np.pi * radius**2)])


def _in_plate(places: Array, plate: int, labels: Volume) -> Array:
    """Which places on a bone belong to one of its plates."""
    if plate not in (MTC, LTC):
        return np.ones(len(places), bool)
    sparse = labels.downsample(1.5)
    points = sparse.points_of(plate), sparse.points_of(MTC + LTC - plate)
    near, other = (KDTree(cloud).query(places[:, :3])[0] for cloud in points)
    return near <= other
