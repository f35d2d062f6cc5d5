"""Maps of T2 around a knee's exact labels, with the faults of real ones."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from kneecart.image.masks import distance_to
from kneecart.image.resample import resample
from kneecart.image.volume import Array, Grid, Volume, bounding_box, mask_of
from kneecart.labels.structures import BONES, FC, MENISCI, PLATES
from kneecart.relaxometry.decay import fit_decay
from kneecart.shape.pose import motion_about

FEMORAL_T2 = 27.0
MUSCLE, FLUID, BONE, MENISCUS, FEMORAL, OTHER_CARTILAGE = range(6)
T2 = np.array([33, 250, 60, 12, FEMORAL_T2, 36], np.float32)  # ms, by tissue
DENSITY = np.array([0.8, 1.3, 0.15, 0.6, 1, 1], np.float32)
FLUID_DEPTH = 2.0  # mm, over all of the cartilage: the worst case
TIMES = np.arange(2, 8) * 10.0


@dataclass(frozen=True)
class MapKind:
    """How a map is made."""

    voxel: tuple[float, float, float]
    """In mm, from slice to column."""
    fitted: bool
    """Whether noisy echoes are blurred and fitted. Otherwise the times themselves are blurred."""
    blur: float = 0.5
    """Beyond the voxel's own width, as an SD in voxels."""
    motion: float = 0
    """By how many mm the knee has moved, and by how many degrees it has turned."""


def tissues_of(labels: Volume) -> Volume:
    """Each voxel's tissue, near the joint."""
    plates = mask_of(labels.array, *PLATES)
    box = bounding_box(plates, 20 / labels.grid.spacing)
    labels, plates = labels.crop(box), plates[box]
    tissues = np.where(distance_to(labels.with_array(plates)) < FLUID_DEPTH, FLUID, MUSCLE)
    tissues[mask_of(labels.array, *BONES)] = BONE
    tissues[mask_of(labels.array, *MENISCI)] = MENISCUS
    tissues[plates] = OTHER_CARTILAGE
    tissues[labels.array == FC] = FEMORAL
    return labels.with_array(tissues)


def simulate_map(tissues: Volume, kind: MapKind, seed: int) -> Volume:
    """A map of T2 in ms, on sagittal slices of its own."""
    rng, own = np.random.default_rng(seed), tissues.grid
    grid = Grid.covering(own.corners, kind.voxel, own.axes)
    turn, shift = Rotation.random(random_state=seed).as_matrix()[:2] * kind.motion
    motion = motion_about(own.corners.mean(0), np.array([*np.radians(turn), *shift]))
    sigmas = np.array(kind.voxel) / own.spacing * np.sqrt(kind.blur**2 + 1 / 12)
    sigmas = np.sqrt(np.maximum(sigmas**2 - 1 / 4, 0))  # less the labels' voxels and resampling

    def scan(by_tissue: Array) -> Array:
        blurred = ndimage.gaussian_filter(by_tissue[tissues.array], sigmas)
        return resample(tissues.with_array(blurred).moved(motion), grid).array

    if not kind.fitted:
        return Volume(scan(T2), grid.affine)
    noise = 1 / 40
    echoes = np.array([scan(DENSITY * np.exp(-np.float32(time) / T2)).ravel() for time in TIMES])
    real, imaginary = noise * rng.standard_normal((2, *echoes.shape), np.float32)
    fit = fit_decay(TIMES, np.hypot(echoes + real, imaginary), noise)
    return Volume(np.where(fit.r2 > 0.7, fit.time, np.nan).reshape(grid.shape), grid.affine)
