"""Rigid registration of two scans by their signal, within a mask.

Within a few mm, one scan's signal is some smooth function of the other's, whatever their contrasts
and coils. So the mask is cut into small cubes. In each, the fixed signal is predicted from the
moving one by a parabola, and the motion is sought that leaves the least unexplained. This is the
correlation ratio (Roche et al. 1998) taken locally, and it is minimised by Gauss-Newton steps from
coarse to fine.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from kneecart.image.resample import block_average, values_at
from kneecart.image.volume import Array, Grid, Volume, bounding_box

LEVELS = ((2.4, 20.0), (1.2, 12.0), (0.6, 8.0))
"""From coarse to fine: the blur of both scans and the side of a cube, in mm."""
REACH = 12.0  # mm around the mask, within which the moving scan is searched
SAMPLES, MOST_CUBES = 100, 200  # samples in each cube
FEWEST_SAMPLES = 30  # of a cube, within the mask and both scans
MOST_STEPS, SETTLED = 25, 0.01  # a level ends once a step moves no sample by this share of its blur


def register_rigidly(
    fixed: Volume, moving: Volume, mask: Volume, start: Array | None = None
) -> Array:
    """Find the 4 x 4 rigid transform that takes a point of `fixed` to the same place in `moving`.

    So `moving.moved(np.linalg.inv(result))` lies on `fixed`. The scans may differ in grid and in
    contrast, and must be finite. `mask` is boolean, on any grid in the space of `fixed`, and marks
    what moves as one piece, such as a bone and a few mm around it. `start`, by default no motion,
    should be right to about 8 mm and 8 degrees. It is returned where the scans share nothing within
    the mask. The same input always gives the same result.
    """
    matrix = np.eye(4) if start is None else start
    for blur, points, used, wanted, image in _levels(fixed, moving, mask, matrix, LEVELS):
        for _ in range(MOST_STEPS):
            moved = points @ matrix[:3, :3].T + matrix[:3, 3]
            step, shift = _step(wanted, image, moved, used & _inside(moving.grid, moved))
            matrix = step @ matrix
            if shift < SETTLED * blur:
                break
    return matrix


def similarity(fixed: Volume, moving: Volume, mask: Volume) -> float:
    """How much of the fixed scan's local variance the moving one explains as it lies, from 0 to 1.

    The arguments are those of `register_rigidly`. Scans that share nothing within the mask get 0.
    """
    for _, points, seen, wanted, image in _levels(fixed, moving, mask, np.eye(4), LEVELS[1:2]):
        used = seen & _inside(moving.grid, points)
        if (kept := used.sum(1) >= FEWEST_SAMPLES).any():
            fit = _Prediction.of(wanted[kept], _read(image, points[kept]), used[kept])
            return 1 - float(fit.unexplained.mean())
    return 0.0


def _levels(
    fixed: Volume, moving: Volume, mask: Volume, start: Array, levels: Sequence[tuple[float, float]]
) -> Iterator[tuple[float, Array, Array, Array, Volume]]:
    """Yield each level's blur, its points, which of them count, and both scans' blurred signal."""
    if not mask.array.any():
        return
    mask = mask.crop(bounding_box(mask.array, 1))
    fixed = fixed.crop(fixed.grid.box_around(mask.grid.corners, REACH / 2))
    moving = moving.crop(moving.grid.box_around(mask.grid.moved(start).corners, REACH))
    if min(*fixed.grid.shape, *moving.grid.shape) < 2:
        return
    for blur, side in levels:
        points, used = _sample_cubes(mask, side)
        wanted = _read(_blurred(fixed, blur), points)
        yield blur, points, used & _inside(fixed.grid, points), wanted, _blurred(moving, blur)


def _sample_cubes(mask: Volume, side: float) -> tuple[Array, Array]:
    """Scatter points `(cubes, SAMPLES, 3)` over the mask, and say which of them lie in it.

    Points on a lattice would favour the motions that lay them onto the voxels' centres.
    """
    rng = np.random.default_rng(0)
    corners = np.unique(mask.downsample(side / 3).points_of(1) // side, axis=0)
    corners = rng.permutation(corners)[:MOST_CUBES]
    points = (corners[:, None] + rng.random((len(corners), SAMPLES, 3))) * side
    marked = _read(mask.with_array(mask.array.view(np.uint8)), points) > 0.5
    return points, marked & _inside(mask.grid, points)


@dataclass(frozen=True)
class _Prediction:
    """The fixed signal as a parabola of the moving one. Arrays begin with `(cubes, SAMPLES)`."""

    powers: Array
    """Of the moving signal: 1, itself and its square."""
    fitting: Array
    """Their pseudo-inverse in each cube, `(cubes, 3, SAMPLES)`."""
    slope: Array
    """By how much the prediction rises with the moving signal."""
    residuals: Array
    unexplained: Array
    """The share of each cube's variance that is left, `(cubes,)`."""

    @classmethod
    def of(cls, wanted: Array, signal: Array, used: Array) -> "_Prediction":
        wanted, (signal, spread) = _standardised(wanted, used)[0], _standardised(signal, used)
        powers = np.stack([used, signal, signal**2], -1)
        across = powers.swapaxes(1, 2)
        fitting = np.linalg.solve(across @ powers + 1e-3 * np.eye(3), across)
        parabola = fitting @ wanted[..., None]
        residuals = wanted - (powers @ parabola)[..., 0]
        slope = (parabola[:, 1] + 2 * parabola[:, 2] * signal) / spread * used
        unexplained = ((residuals**2).sum(1) + 1e-6) / ((wanted**2).sum(1) + 1e-6)
        return cls(powers, fitting, slope, residuals, unexplained)


def _step(wanted: Array, image: Volume, points: Array, used: Array) -> tuple[Array, float]:
    """Take one Gauss-Newton step. Gives it as a 4 x 4 transform, and its largest shift in mm."""
    kept = used.sum(1) >= FEWEST_SAMPLES
    if not kept.any():
        return np.eye(4), 0.0
    points, used, nudge = points[kept], used[kept], image.grid.spacing.min() / 2
    fit = _Prediction.of(wanted[kept], _read(image, points), used)
    rises = [_read(image, points + d) - _read(image, points - d) for d in nudge * np.eye(3)]
    gradient = np.stack(rises, -1) * fit.slope[..., None] / (2 * nudge)
    centre = points[used].mean(0)
    jacobian = np.concatenate([np.cross(points - centre, gradient), gradient], -1)
    jacobian -= fit.powers @ (fit.fitting @ jacobian)  # what the parabola takes up is no motion
    # A cube counts by how well it is explained, so one whose anatomy has changed hardly does.
    weighted = (jacobian / (fit.unexplained + 0.02)[:, None, None]).reshape(-1, 6).T
    normal = weighted @ jacobian.reshape(-1, 6)
    step = np.linalg.solve(normal + 1e-6 * np.eye(6), weighted @ fit.residuals.ravel())

    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(step[:3]).as_matrix()
    matrix[:3, 3] = centre + step[3:] - matrix[:3, :3] @ centre
    return matrix, float(np.abs(np.cross(step[:3], points[used] - centre) + step[3:]).max())


def _standardised(values: Array, used: Array) -> tuple[Array, Array]:
    """Each cube's values with mean 0 and SD 1, or 0 where unused, and the SDs `(cubes, 1)`."""
    counts = used.sum(1, keepdims=True)
    centred = (values - (values * used).sum(1, keepdims=True) / counts) * used
    spread = np.sqrt((centred**2).sum(1, keepdims=True) / counts)
    spread += 1e-3 * np.abs(values).mean() + 1e-30  # padding is constant
    return centred / spread, spread


def _blurred(volume: Volume, blur: float) -> Volume:
    small = block_average(volume, blur)
    return small.with_array(ndimage.gaussian_filter(small.array, 0.8 * blur / small.grid.spacing))


def _read(volume: Volume, points: Array) -> Array:
    return values_at(volume, points.reshape(-1, 3)).reshape(points.shape[:-1]).astype(float)


def _inside(grid: Grid, points: Array) -> Array:
    indices = grid.indices(points)
    return np.asarray(((indices >= 0) & (indices <= np.subtract(grid.shape, 1))).all(-1))
