"""The scan's quality and the network's uncertainty along each plate, as an expected error.

Four things are measured in cells of about 8 mm, in the order of `CAUSES`:

- outline: how wide the zone is in which the network cannot decide between cartilage and the rest;
- noise: the grain of the marrow under the plate, which should be even;
- motion: the ghosts in that marrow. They ripple along one axis only, whereas noise does along all;
- contrast: how nearly the deep cartilage sinks into the marrow. A long echo time darkens the deep
  zone most, and shows as fluid that outshines the cartilage, so the measure is the marrow's signal
  times the fluid's.

A model holds what each adds to the error of the thickness; `tools/calibrate_doubt.py` fits that.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from kneecart.filters.separable import smooth
from kneecart.image.masks import dilate
from kneecart.image.threads import Background
from kneecart.image.volume import Array, Volume, bounding_box, voxels_in
from kneecart.labels.classes import CERTAIN, ClassMaps
from kneecart.labels.doubt import CAUSES, Doubts, PlateDoubt, SuspectedHole, plate_signature
from kneecart.labels.structures import BONES, LTC, MTC, PLATES_OF
from kneecart.quality.plausibility import relative_signals
from kneecart.shape.mesh import nearest_among

CELL = 8.0  # mm
SMALLEST_CELL = 3.0  # mm2
MARROW_DEPTH = 9.0  # mm under the plate
FEWEST_SAMPLES = 60  # of marrow
SD_PER_MAD = 1.4826
EVERY_SECOND = (slice(None, None, 2),) * 3


Cells = tuple[Array, Array, Array]
"""Along one bone's cartilage: centres `(n, 3)`, areas, and the measures of `CAUSES` `(n, 4)`."""


def measure_cells(maps: ClassMaps, signal: Array) -> dict[int, Cells]:
    """The cells of each bone. `signal` is about 1 in cartilage, on the grid of the `maps`."""
    fluid = _fluid_signal(maps, signal)
    cells = {bone: _cells_of(maps, signal, bone, fluid) for bone in BONES}
    # Motion spoils the whole scan, though its ghosts show more in one bone than in another.
    motion = list(CAUSES).index("motion")
    worst = max(measures[:, motion].max(initial=0) for *_, measures in cells.values())
    for *_, measures in cells.values():
        measures[:, motion] = worst
    return cells


def estimate_doubts(
    measured: Mapping[int, Cells], suspected: Sequence[SuspectedHole], labels: Volume,
    image: Volume, calibration: Mapping[str, Sequence[float]],
) -> Doubts:  # fmt: skip
    """Estimate each plate's doubt from what `measure_cells` gave.

    `calibration` gives each cause's onset, below which it adds nothing, and its mm per unit.
    """
    onsets, slopes = np.array([calibration[cause] for cause in CAUSES]).T
    signals, doubts = Background(relative_signals, labels, image), {}
    for bone, (points, areas, measures) in measured.items():
        errors = np.maximum(measures - onsets, 0) * slopes
        holes = np.array([_disc(hole) for hole in suspected if hole.bone == bone]).reshape(-1, 5)
        for plate in PLATES_OF[bone]:
            cells, discs = _in_plate(points, plate, labels), _in_plate(holes, plate, labels)
            doubts[plate] = PlateDoubt(
                points[cells],
                areas[cells],
                errors[cells],
                holes[discs],
                *plate_signature(labels, plate),
                relative_signal=signals.result().get(plate, 1.0),
            )
    return doubts


def _fluid_signal(maps: ClassMaps, signal: Array) -> float:
    """That of the brightest voxels beside the tibial plates, where every knee has some fluid."""
    beside = dilate(dilate(maps[MTC][EVERY_SECOND] > CERTAIN // 2))
    beside &= maps.values[0][EVERY_SECOND] > CERTAIN // 2
    return max(float(np.percentile(signal[EVERY_SECOND][beside], 98)), 1) if beside.any() else 1.0


def _cells_of(maps: ClassMaps, signal: Array, bone: int, fluid: float) -> Cells:
    cartilage = maps[PLATES_OF[bone][0]]
    likely = cartilage > 0.03 * CERTAIN
    if not likely.any():
        return np.empty((0, 3)), np.empty(0), np.empty((0, len(CAUSES)))
    box = bounding_box(likely, 5 / maps.grid.spacing)
    grid, share = maps.grid.crop(box), cartilage[box] / np.float32(CERTAIN)
    indices = voxels_in(likely[box][1:-1, 1:-1, 1:-1]) + 1
    cells = np.ravel_multi_index(tuple((indices * grid.spacing // CELL).astype(int).T), grid.shape)
    steepness, chance = _steepness(share, indices, grid.spacing), share[tuple(indices.T)]
    edges = np.bincount(cells, steepness)
    areas = edges * grid.voxel_volume / 2  # a plate has two faces
    kept = areas >= SMALLEST_CELL

    def per_edge(values: Array) -> Array:
        return np.bincount(cells, values)[kept] / edges[kept]

    centres = grid.points(np.column_stack([per_edge(steepness * along) for along in indices.T]))
    under = _measure_marrow(Volume(signal[box], grid.affine), maps[bone][box], centres)
    width = per_edge(chance * (1 - chance))
    return (
        centres,
        areas[kept],
        np.column_stack([width, np.tile(under * [1, 1, fluid], (len(width), 1))]),
    )


def _steepness(values: Array, indices: Array, spacing: Array) -> Array:
    """The gradient's length per mm at inner voxels, by central differences."""
    flat = np.ravel_multi_index(tuple(indices.T), values.shape)
    strides = np.array([values.shape[1] * values.shape[2], values.shape[2], 1])
    ahead, behind = (values.take(flat[:, None] + sign * strides) for sign in (1, -1))
    return np.linalg.norm((ahead - behind) / (2 * spacing), axis=1)


def _measure_marrow(signal: Volume, bone: Array, centres: Array) -> Array:
    """The noise, the ghosts and the signal of the marrow under the cells with these `centres`."""
    sparse = signal.grid.crop(EVERY_SECOND)
    depth = smooth(bone[EVERY_SECOND] / np.float32(CERTAIN), 1.5, sparse.spacing, 2.5)
    deep = depth > 0.99  # about 3.5 mm in
    points = sparse.points(voxels_in(deep))
    deep[deep] = nearest_among(centres, points)[0] < MARROW_DEPTH if len(centres) else False
    if deep.sum() < FEWEST_SAMPLES:
        return np.zeros(3)

    def spread(differences: Array) -> float:
        return SD_PER_MAD * float(np.median(np.abs(differences[deep])))

    soft, ripples = smooth(signal.array, 0.4, signal.grid.spacing, 2.5)[EVERY_SECOND], []
    for axis in range(3):
        sheets = smooth(soft, np.where(np.arange(3) == axis, 0.1, 1.5), sparse.spacing, 2.5)
        ripples.append(spread(ndimage.correlate1d(sheets, [-0.5, 1, -0.5], axis)))
    _, second, first = sorted(ripples)
    noise = spread(signal.array[EVERY_SECOND] - soft)
    return np.array([noise, np.sqrt(first**2 - second**2), np.median(soft[deep])])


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
