"""Free-form deformation by a B-spline lattice (Rueckert et al. 1999).

Fripp et al. (2007, section 2.3) apply it on ever finer lattices.
"""

import numpy as np
from scipy import ndimage, optimize

from kneecart.image.resample import along_axis, values_at
from kneecart.image.volume import Array, Grid, Volume
from kneecart.methods.atlas.information import (
    interpolate_with_gradient,
    normalised_mutual_information,
    to_bins,
)
from kneecart.shape.warp import Lattice, basis, cubic_weights

ITERATIONS = 30
BENDING = 0.4


def optimise_lattice(
    scan: Volume, atlas: Volume, points: Array, moved: Array, spacing: float, stiffness: float
) -> Lattice:
    """Find the deformation, on one lattice, that best matches the atlas with the scan.

    `points` `(n, 3)` lie in the scan, and `moved` are the places in the atlas that the steps so far
    map them to. The lattice has control points `spacing` apart, and its displacements are to be
    added to `moved`; all are in mm.

    L-BFGS maximises the normalised mutual information, less `stiffness` times a membrane energy:
    the squared differences between neighbouring control points.
    """
    grid = Grid.covering(points, spacing, margin=2.01 * spacing)
    matrix, fixed = basis(grid, points), to_bins(values_at(scan, points))
    atlas, shape = atlas.with_array(to_bins(atlas.array)), (*grid.shape, 3)
    used = np.count_nonzero(matrix.sum(0) > 0.05 * matrix.sum(0).max())
    tension = stiffness * BENDING / (used * spacing)

    def cost(flat: Array) -> tuple[float, Array]:
        controls = flat.astype(np.float32).reshape(shape)
        values, slopes = interpolate_with_gradient(atlas, moved + matrix @ controls.reshape(-1, 3))
        similarity, gains = normalised_mutual_information(fixed, values)
        pull = -sum(
            ndimage.correlate1d(controls, [1, -2, 1], axis, mode="nearest") for axis in range(3)
        )
        gradient = tension * np.ravel(pull) - (matrix.T @ (gains[:, None] * slopes)).ravel()
        membrane = tension / 2 * float(np.vdot(controls, pull))
        # Scaled so that the first step, of length 1, is neither lost nor too long.
        return used * (membrane - similarity), used * gradient.astype(float)

    options = {"maxiter": ITERATIONS, "maxfun": 2 * ITERATIONS, "maxcor": 5}
    found = optimize.minimize(
        cost, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options=options
    )
    return Lattice(grid, found.x.reshape(shape))


def evaluate_lattice(lattice: Lattice, grid: Grid) -> Array:
    """Evaluate a lattice's displacements at every voxel of a grid, as `(z, y, x, 3)` in mm.

    The grid's axes must be the patient's, like the lattice's. The spline is then separable, and is
    applied one axis at a time.
    """
    first, last = lattice.grid.indices(grid.corners[[0, -1]])
    matrices = []
    for start, stop, count, controls in zip(
        first, last, grid.shape, lattice.grid.shape, strict=True
    ):
        cells, fractions = np.divmod(np.linspace(start, stop, count), 1)
        offsets = np.arange(controls) - cells[:, None].astype(int) + 1
        weights = np.take_along_axis(cubic_weights(fractions), np.clip(offsets, 0, 3), 1)
        matrices.append((weights * ((offsets >= 0) & (offsets < 4))).astype(np.float32))
    components = []
    for component in np.moveaxis(lattice.controls, -1, 0):
        values = component
        for axis, matrix in enumerate(matrices):
            values = along_axis(matrix, values, axis)
        components.append(values)
    return np.stack(components, -1)
