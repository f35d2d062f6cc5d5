"""From voxels to meshes and back."""

import numpy as np
from vtkmodules.util import numpy_support
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from kneecart.filters.separable import smooth
from kneecart.image.masks import crop_to_mask
from kneecart.image.resample import interpolate
from kneecart.image.volume import Array, Grid, Volume, bounding_box
from kneecart.shape.mesh import Mesh, dot, normalise


def isosurface(field: Volume, level: float) -> Mesh:
    """Extract the surface around the values above a level, by VTK's flying edges.

    The mesh is in mm. It is open where it meets the array's faces, and empty if there is none.
    """
    image, values = vtkImageData(), np.ascontiguousarray(field.array, np.float32)
    image.SetDimensions(values.shape[::-1])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(values.ravel()))
    contour = vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, level)
    contour.ComputeNormalsOff()
    contour.Update()
    surface = contour.GetOutput()
    if not surface.GetNumberOfPolys():
        return Mesh(np.empty((0, 3)), np.empty((0, 3), np.intp))
    voxels = numpy_support.vtk_to_numpy(surface.GetPoints().GetData()).astype(float)
    faces = numpy_support.vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).astype(np.intp)
    return Mesh(voxels, faces.reshape(-1, 3)).moved(field.affine)


def blur_mask(mask: Volume, sigma: float, *, closed: bool = True) -> Volume:
    """Crop a mask, which must not be empty, and smooth it by `sigma` mm or half a voxel if more.

    With `closed`, the result falls to 0 also where the mask meets the edge of its array.
    """
    spacing = mask.grid.spacing
    margin = np.ceil(3 * sigma / spacing).astype(int) + 2
    crop = crop_to_mask(mask, margin) if closed else mask.crop(bounding_box(mask.array, margin))
    return crop.with_array(smooth(crop.array, np.maximum(sigma, spacing / 2), spacing, 3))


def extract_surface(
    mask: Volume, spacing: float, sigma: float = 0.4, *, level: float = 0.5, closed: bool = True
) -> Mesh:
    """Extract a mask's surface, smooth and with even triangles of about `spacing` mm.

    The mask is blurred (see `blur_mask` for `sigma` and `closed`), resampled to cubic voxels, and
    cut at `level`. So the surface lies between the voxels and does not follow their steps.
    """
    field = blur_mask(mask, sigma, closed=closed)
    extent = field.grid.spacing * (np.array(field.grid.shape) - 1)
    grid = Grid.around(field.grid.corners.mean(0), extent // spacing + 1, spacing, field.grid.axes)
    return even_out_triangles(isosurface(Volume(interpolate(field, grid), grid.affine), level))


def even_out_triangles(mesh: Mesh, rounds: int = 3) -> Mesh:
    """Slide vertices along the surface towards the middle of their neighbours."""
    normals, vertices = normalise(mesh.smoothed(mesh.normals, 1)), mesh.vertices
    for _ in range(rounds):
        pull = mesh.smoothed(vertices, 1) - vertices
        vertices = vertices + pull - dot(pull, normals)[:, None] * normals
    return mesh.with_vertices(vertices)


def voxelise(mesh: Mesh, grid: Grid) -> Array:
    """Fill a closed mesh: a boolean array of the grid's shape, true at the voxel centres inside.

    Each line of voxels along the first axis counts the faces that it enters, less those that it
    leaves. Where that winding number is positive it is inside, so the mesh may cut itself or leave
    the grid.
    """
    # The offset keeps lines off the edges of meshes that were made on this very grid.
    a, b, c = (grid.indices(mesh.vertices) + [0, 1.3e-5, 2.9e-5])[mesh.faces.T]
    # Pair each face with the lines that pass through its bounding rectangle.
    low = np.maximum(np.ceil(np.minimum(np.minimum(a, b), c)[:, 1:]), 0).astype(np.intp)
    high = np.minimum(np.floor(np.maximum(np.maximum(a, b), c)[:, 1:]) + 1, grid.shape[1:])
    sides = np.maximum(high - low, 0).astype(np.intp)
    counts = sides.prod(1)
    face = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(face)) - np.repeat(np.cumsum(counts) - counts, counts)
    lines = low[face] + np.column_stack(np.divmod(within, sides[face, 1]))

    # A line hits a face if its three barycentric shares have one sign.
    (ay, ax), (by, bx), (cy, cx) = ((corner[face, 1:] - lines).T for corner in (a, b, c))
    shares = np.array([by * cx - bx * cy, cy * ax - cx * ay, ay * bx - ax * by])
    hit = (shares > 0).all(0) | (shares < 0).all(0)
    shares, face, lines = shares[:, hit], face[hit], lines[hit]
    depth = (shares * [a[face, 0], b[face, 0], c[face, 0]]).sum(0) / shares.sum(0)
    first = np.clip(np.ceil(depth), 0, grid.shape[0]).astype(np.intp)
    winding = np.zeros((grid.shape[0] + 1, *grid.shape[1:]), np.int8)
    entering = np.sign(shares[0] * np.linalg.det(grid.affine)).astype(np.int8)
    np.add.at(winding, (first, *lines.T), entering)
    for above, below in zip(winding[1:], winding, strict=False):
        np.add(above, below, out=above)
    return winding[:-1] > 0
