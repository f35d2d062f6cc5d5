"""Columns along electric lines of force, which never cross (Yin et al. 2010, II-C-1).

A surface's normals cross each other in a groove, and a surface sought along them can fold. If the
surface is charged instead, the lines of its field leave it as the normals do, and then bend apart.
"""

import numpy as np
from scipy import fft, ndimage

from kneecart.image.volume import Array, Grid
from kneecart.shape.mesh import Mesh, normalise

EXPONENT = 4
"""The field of a charge falls with this power of the distance: the paper's m."""
GRID_SPACING = 1.25  # mm
SOFTENING = 1.2  # mm; blurs the vertices' point charges into a charged sheet
STRAIGHT = 1.2  # mm; on the sheet itself the field vanishes, so lines leave it along the normal
STEP = 1.0  # mm


def electric_field(mesh: Mesh, reach: float) -> tuple[Array, Grid]:
    """Compute the field of a charged mesh, out to `reach` mm, and the grid that it is on.

    Each vertex carries a charge as large as its area. The potential is one convolution by FFT, and
    the field `(3, z, y, x)` holds the x, y and z components of its downward slope.
    """
    grid = Grid.covering(mesh.vertices, GRID_SPACING, margin=reach + 2 * GRID_SPACING)
    cells, fractions = np.divmod(grid.indices(mesh.vertices), 1)
    charge = np.zeros(grid.shape, np.float32)
    for corner in np.ndindex(2, 2, 2):
        shares = np.where(corner, fractions, 1 - fractions).prod(1)
        np.add.at(charge, tuple((cells + corner).T.astype(np.intp)), shares * mesh.areas)
    # The charges' periodic images lie twice the margin further off, and hardly count.
    size = [fft.next_fast_len(n + 8, real=True) for n in grid.shape]
    z, y, x = np.ix_(*(fft.fftfreq(n, 1 / n).astype(np.float32) * GRID_SPACING for n in size))
    kernel = (x * x + y * y + z * z + np.float32(SOFTENING**2)) ** np.float32((1 - EXPONENT) / 2)
    potential = fft.irfftn(fft.rfftn(charge, size) * fft.rfftn(kernel), size)
    potential = potential[tuple(slice(n) for n in grid.shape)] / (EXPONENT - 1)
    return -np.stack(np.gradient(potential, GRID_SPACING)[::-1]), grid


def force_lines(mesh: Mesh, offsets: Array, vertices: Array | slice = slice(None)) -> Array:
    """Trace the line of force through each of `vertices`, inwards and outwards.

    `offsets` are ascending arc lengths in mm, negative inside the mesh. Returns the points at those
    lengths, `(vertices, offsets, 3)` in mm.
    """
    field, grid = electric_field(mesh, float(np.abs(offsets).max()))
    origins, normals = mesh.vertices[vertices], normalise(mesh.smoothed(mesh.normals, 1))[vertices]

    def trace(sign: int, length: float) -> list[Array]:
        heading = sign * normals
        points = [origins + STRAIGHT * heading]
        for _ in range(int(np.ceil((length - STRAIGHT) / STEP))):
            indices = grid.indices(points[-1] + STEP / 2 * heading).T
            force = normalise(
                np.column_stack([ndimage.map_coordinates(f, indices, order=1) for f in field])
            )
            # A line ends where the field turns against it, in the middle of a bone or a groove.
            onward = (force * heading).sum(1, keepdims=True) > 0.2
            heading = np.where(onward, force, heading)
            points.append(points[-1] + STEP * heading * onward)
        return points

    inner, outer = trace(-1, -offsets[0]), trace(1, offsets[-1])
    lengths = np.concatenate(
        [-STRAIGHT - STEP * np.arange(len(inner))[::-1], STRAIGHT + STEP * np.arange(len(outer))]
    )
    places = np.interp(offsets, lengths, np.arange(len(lengths)))
    weights = np.maximum(1 - np.abs(places[:, None] - np.arange(len(lengths))), 0)
    return (weights @ np.stack(inner[::-1] + outer, 1)).astype(np.float32)
