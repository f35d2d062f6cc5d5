"""Lay the images of a series' later times onto that of its first."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.intensity import signal_level
from kneecart.image.masks import dilate
from kneecart.image.registration import similarity
from kneecart.image.resample import block_average, resample
from kneecart.image.volume import Array, Grid, Volume
from kneecart.labels.findings import Finding, FindingKind
from kneecart.relaxometry.motion import Motion
from kneecart.settings import thread_count
from kneecart.shape.profiles import inside_grid

REGISTERED_AT = 1.25  # mm; a rigid motion rests on many voxels, so finer ones add only time
JOINT_RADIUS = 55.0  # mm
TISSUE = 0.4  # of the typical signal
LEAST_SHIFT = 0.15  # mm; undoing a motion blurs the image a little
LEAST_MATCH = 0.3  # the `similarity` of images that show the same knee; noise has about 0.1
LEAST_GAIN = 0.02  # of what the later image did not explain before


def align_times(
    images: Sequence[Volume], times: Array, *, register: bool
) -> tuple[list[Array], list[Finding]]:
    """Give every image's values on the first one's grid, and NaN where it does not reach.

    Each is placed by its geometry and, with `register`, moved rigidly if the knee has moved.
    """
    first, *later = images
    for image in later:
        _check_overlap(first.grid, image.grid)
    small = block_average(first, REGISTERED_AT)
    joint = _around_joint(small)

    def align(image: Volume) -> tuple[Array, Motion | None]:
        motion = _motion(small, block_average(image, REGISTERED_AT), joint) if register else None
        image = image.moved(motion.back) if motion else image
        in_place = motion is None and image.grid.matches(first.grid)
        return (image.array if in_place else _onto(first.grid, image)), motion

    with ThreadPoolExecutor(thread_count()) as pool:
        arrays, motions = zip(*pool.map(align, later), strict=True)
    moved = [f"at {t:g} ms by {m}" for t, m in zip(times[1:], motions, strict=True) if m]
    message = f"The knee had moved, and was aligned to the first time: {'; '.join(moved)}."
    return [first.array, *arrays], [Finding(FindingKind.TIMES_ALIGNED, message)] if moved else []


def _motion(first: Volume, later: Volume, joint: Volume) -> Motion | None:
    """The motion, if the images match once it is undone, and clearly better than they did."""
    motion = Motion.between(first, later, joint)
    if motion.shift < LEAST_SHIFT:
        return None
    before, after = (similarity(first, image, joint) for image in (later, later.moved(motion.back)))
    return motion if after >= max(LEAST_MATCH, before + LEAST_GAIN * (1 - before)) else None


def _around_joint(image: Volume) -> Volume:
    """Mark the tissue near the middle of the leg. Thigh and calf do not move with the joint."""
    coarse = block_average(image, 3 * REGISTERED_AT)
    tissue = dilate(coarse.array > TISSUE * signal_level(image))
    if tissue.any():
        points = coarse.grid.points(np.argwhere(tissue))
        tissue[tissue] = np.linalg.norm(points - points.mean(0), axis=1) < JOINT_RADIUS
    return coarse.with_array(tissue)


def _onto(grid: Grid, image: Volume) -> Array:
    """Resampling gives 0 outside the image, so the magnitudes are lifted off 0 to tell the two."""
    values = resample(image.with_array(np.maximum(image.array, np.float32(1e-20))), grid).array
    values[values == 0] = np.nan
    return values


def _check_overlap(first: Grid, later: Grid) -> None:
    if not inside_grid(later, first.corners.mean(0)[np.newaxis]).all() and not later.matches(first):
        raise KneeCartError("The images of the times lie in different places: they are no series.")
