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
    """The four B-spline weights, in a new last axis, at fractions of a cell."""
    t, s = fractions, 1 - fractions
    return np.stack([s**3, 3 * t**3 - 6 * t**2 + 4, 3 * s**3 - 6 * s**2 + 4, t**3], -1) / 6


def basis(grid: Grid, points: Array) -> sparse.csr_array:
    """The matrix from control values to values at points at least one cell inside the grid."""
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
    """Displacements `(z, y, x, 3)` of control points; beyond them nothing moves."""

    grid: Grid
    controls: Array

    @classmethod
    def fitted(cls, points: Array, moves: Array, spacing: float, stiffness: float) -> "Lattice":
        """By least squares, with a membrane between the control points. It may fold."""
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

    def unfolding(self) -> "Lattice":
        """With the moves cut to what cannot fold."""
        limit = LONGEST_MOVE * self.grid.spacing[0]
        return Lattice(self.grid, np.clip(self.controls, -limit, limit))

    def __call__(self, points: Array) -> Array:
        """Where points `(n, 3)` go."""
        indices = self.grid.indices(points).T
        moves = [
            ndimage.map_coordinates(part, indices, float, 3, "grid-constant", prefilter=False)
            for part in np.moveaxis(self.controls, -1, 0)
        ]
        return points + np.column_stack(moves)


@dataclass(frozen=True)
class Warp:
    """A similarity transform, and then a chain of lattices."""

    matrix: Array
    lattices: tuple[Lattice, ...] = ()

    def __call__(self, points: Array) -> Array:
        """Where points `(n, 3)` go."""
        points = transform_points(self.matrix, points)
        for lattice in self.lattices:
            points = lattice(points)
        return points

    def jacobians(self, points: Array) -> Array:
        """The determinant at each point: by how much volume grows there."""
        here, step = self(points), 1e-3
        slopes = [(self(points + step * axis) - here) / step for axis in np.eye(3)]
        return np.linalg.det(np.stack(slopes, -1))
