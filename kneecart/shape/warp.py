"""Cubic B-spline warps that never fold (Öztürk 2016, 6.1.2.5)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import LinearOperator, cg

from kneecart.image.volume import Array, Grid
from kneecart.shape.pose import transform_points

# A lattice is one-to-one while no control point moves by more than 1 / 2.48 of the spacing along
# any axis (Choi and Lee 2000), and a chain of such lattices is too.
LONGEST_MOVE = 0.4
SOLVER_STEPS = 14


def cubic_weights(fractions: Array) -> Array:
    """Compute the weights `(..., 4)` of the four nearest control points, at fractions of a cell."""
    t, s = fractions, 1 - fractions
    return np.stack([s**3, 3 * t**3 - 6 * t**2 + 4, 3 * s**3 - 6 * s**2 + 4, t**3], -1) / 6


def basis(grid: Grid, points: Array) -> sparse.csr_array:
    """Build the sparse matrix `(n, control points)` that evaluates a B-spline at points `(n, 3)`.

    The grid's voxels are the control points. The points must lie at least one cell inside it.
    """
    cells, fractions = np.divmod(grid.indices(points), 1)
    z, y, x = cubic_weights(fractions.T.astype(np.float32))
    weights = z[:, :, None, None] * (y[:, :, None] * x[:, None, :])[:, None]
    block = np.ravel_multi_index(tuple(np.indices((4, 4, 4))), grid.shape).ravel()
    first = np.ravel_multi_index(tuple(cells.T.astype(np.intp) - 1), grid.shape)
    columns = (first[:, None] + block).astype(np.int32)
    starts = np.arange(len(points) + 1, dtype=np.int32) * 64
    shape = len(points), int(np.prod(grid.shape))
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape)


@dataclass(frozen=True)
class Lattice:
    """A smooth deformation, given by the displacements `(z, y, x, 3)` in mm of control points.

    The control points are the grid's voxels. Beyond them the deformation fades to nothing.
    """

    grid: Grid
    controls: Array

    @classmethod
    def fitted(cls, points: Array, moves: Array, spacing: float, stiffness: float) -> "Lattice":
        """Fit a lattice of `spacing` mm that shifts points `(n, 3)` by about `moves` `(n, 3)`.

        It is a least-squares fit by conjugate gradients. A membrane of the relative `stiffness`
        ties neighbouring control points together, and carries the deformation across places without
        points. The result may fold; see `without_folding`.
        """
        grid = Grid.covering(points, spacing, margin=2.01 * spacing)
        matrix, shape = basis(grid, points), (*grid.shape, 3)
        load = matrix.sum(0)
        tension = np.float32(stiffness * np.average(load, weights=load))

        def product(flat: Array) -> Array:
            controls = flat.reshape(shape)
            membrane = 0.02 * controls - sum(
                ndimage.correlate1d(controls, [1, -2, 1], axis, mode="nearest") for axis in range(3)
            )
            return (matrix.T @ (matrix @ flat.reshape(-1, 3))).ravel() + tension * membrane.ravel()

        size = (int(np.prod(shape)),) * 2
        solution, _ = cg(
            LinearOperator(size, product, dtype=np.float32),
            (matrix.T @ moves.astype(np.float32)).ravel(),
            rtol=1e-3,
            maxiter=SOLVER_STEPS,
            M=sparse.diags_array(np.repeat(1 / (load + 6 * tension), 3)),
        )
        return cls(grid, solution.reshape(shape))

    def without_folding(self) -> "Lattice":
        """Clip the displacements to `LONGEST_MOVE` of the spacing, so that it cannot fold."""
        limit = LONGEST_MOVE * self.grid.spacing[0]
        return Lattice(self.grid, np.clip(self.controls, -limit, limit))

    def __call__(self, points: Array) -> Array:
        """Deform points `(n, 3)`."""
        indices = self.grid.indices(points).T
        moves = [
            ndimage.map_coordinates(component, indices, float, 3, "grid-constant", prefilter=False)
            for component in np.moveaxis(self.controls, -1, 0)
        ]
        return points + np.column_stack(moves)


@dataclass(frozen=True)
class Warp:
    """A similarity transform, and then a chain of lattices."""

    matrix: Array
    lattices: tuple[Lattice, ...] = ()

    def __call__(self, points: Array) -> Array:
        """Transform and deform points `(n, 3)`."""
        points = transform_points(self.matrix, points)
        for lattice in self.lattices:
            points = lattice(points)
        return points

    def jacobians(self, points: Array) -> Array:
        """Compute the factor by which volume grows at each point `(n, 3)`; negative in a fold."""
        here, step = self(points), 1e-3
        slopes = [(self(points + step * axis) - here) / step for axis in np.eye(3)]
        return np.linalg.det(np.stack(slopes, -1))
