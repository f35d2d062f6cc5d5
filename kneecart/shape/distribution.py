"""The point distribution model: a mean shape and its modes of variation (Cootes et al. 1995)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from kneecart.image.volume import Array
from kneecart.shape.alignment import fit_similarity
from kneecart.shape.mesh import Mesh, farthest_point_sample
from kneecart.shape.pose import transform_points

KEPT_VARIANCE = 0.98


def principal_components(
    rows: Array, kept: float = KEPT_VARIANCE, most: int | None = None
) -> tuple[Array, Array, Array]:
    """Find the main ways in which samples `(n, ...)` differ from their mean.

    Returns the mean `(...)`, the modes `(count, ...)`, each one SD long, and every sample's weights
    `(n, count)` in SD, so that a sample is about `mean + weights @ modes`. There are as many modes
    as hold the share `kept` of the variance, and no more than `most`.
    """
    mean = rows.mean(0)
    centred = (rows - mean).reshape(len(rows), -1)
    variances, vectors = (result[..., ::-1] for result in np.linalg.eigh(centred @ centred.T))
    count = np.searchsorted(np.cumsum(variances), kept * variances.sum()) + 1
    count = min(count, np.count_nonzero(variances > 1e-6 * variances[0] + 1e-12), most or count)
    root = np.sqrt(max(len(rows) - 1, 1))
    modes = vectors[:, :count].T @ centred / root
    return mean, modes.reshape(count, *mean.shape), vectors[:, :count] * root


def procrustes_align(shapes: Sequence[Array], by: Array | slice = slice(None)) -> Array:
    """Remove the differences of position, rotation and size between corresponding shapes.

    This is generalised Procrustes analysis: each shape `(n, 3)` is fitted to the mean of all, three
    times over. Only the vertices `by` are fitted. The result `(shapes, n, 3)` has the shapes' mean
    place, size and tilt, and so stays in mm.
    """
    centred = np.array([shape - shape[by].mean(0) for shape in shapes])
    size = np.mean([np.linalg.norm(shape[by]) for shape in centred])
    result = centred
    for _ in range(3):
        mean = result.mean(0)[by]
        mean = mean * size / np.linalg.norm(mean)
        result = np.array(
            [transform_points(fit_similarity(shape[by], mean), shape) for shape in centred]
        )
    return result + np.mean([shape[by].mean(0) for shape in shapes], axis=0)


def smooth_fields(points: Array, width: float, count: int) -> Array:
    """Build `count` smooth functions over points `(n, 3)`, as the rows of a `(count, n)` array.

    They are the leading modes of a random field of SD 1 with a Gaussian correlation of `width`, in
    the points' units. Nyström's method finds them on a few well-spread points and extends them to
    the rest.
    """
    centres = points[farthest_point_sample(points, 2 * count)]

    def kernel(first: Array) -> Array:
        return np.exp(cdist(centres, first, "sqeuclidean") / (-2 * width**2))

    variances, vectors = (
        result[..., ::-1][..., :count] for result in np.linalg.eigh(kernel(centres))
    )
    return ((vectors / np.sqrt(np.maximum(variances, 1e-6))).T @ kernel(points)).astype(np.float32)


@dataclass(frozen=True)
class ShapeModel:
    """A mean mesh of `n` vertices, and modes `(count, n, 3)` in mm that are each one SD long."""

    mean: Mesh
    modes: Array

    @classmethod
    def of(
        cls, shapes: Sequence[Array], faces: Array, *, most: int | None = None,
        by: Array | slice = slice(None),
    ) -> "ShapeModel":  # fmt: skip
        """Learn at most `most` modes from shapes `(n, 3)` whose vertices correspond.

        The shapes are first aligned on the vertices `by`; see `procrustes_align`.
        """
        mean, modes, _ = principal_components(procrustes_align(shapes, by), most=most)
        return cls(Mesh(mean, faces), modes.astype(np.float32))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> "ShapeModel":
        """Read a model that `as_arrays` stored under this prefix."""
        mean, faces, modes = (arrays[f"{prefix}_{name}"] for name in ("mean", "faces", "modes"))
        return cls(Mesh(mean.astype(float), faces.astype(np.intp)), modes.astype(np.float32))

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """Name the arrays for a model file. Modes are rounded to 1/128 mm, which packs well."""
        return {
            f"{prefix}_mean": self.mean.vertices.astype(np.float32),
            f"{prefix}_faces": self.mean.faces.astype(np.int32),
            f"{prefix}_modes": (np.round(self.modes * 128) / 128).astype(np.float16),
        }

    @cached_property
    def modes_by_vertex(self) -> Array:
        """The modes as `(n, 3, count)`, from which some vertices' are quick to pick."""
        return np.ascontiguousarray(self.modes.transpose(1, 2, 0), np.float32)

    def instance(self, weights: Array) -> Mesh:
        """Build the shape that has these weights, in SD, on the first modes."""
        moves = np.tensordot(np.asarray(weights, np.float32), self.modes[: len(weights)], 1)
        return self.mean.with_vertices(self.mean.vertices + moves)

    def weights_of(self, vertices: Array) -> Array:
        """Find the weights of the instance nearest to a shape `(n, 3)` aligned with the mean."""
        modes = self.modes.reshape(len(self.modes), vertices.size).astype(float)
        products = modes @ modes.T + 1e-3 * np.eye(len(modes))
        return np.linalg.solve(products, modes @ (vertices - self.mean.vertices).ravel())

    def with_modes(self, *more: Array) -> "ShapeModel":
        """Add modes `(count, n, 3)`. A few training shapes alone give too stiff a model."""
        return ShapeModel(self.mean, np.concatenate([self.modes, *more], dtype=np.float32))

    def bending(self, width: float, size: float, count: int) -> Array:
        """Make `3 count` artificial modes that bend the shape smoothly along x, y and z.

        Their bumps are about `width` mm wide, and together they have an SD of about `size` mm.
        """
        fields = size * smooth_fields(self.mean.vertices, width, count)
        return np.einsum("kn,ij->kinj", fields, np.eye(3, dtype=np.float32)).reshape(
            -1, fields.shape[1], 3
        )

    def swelling(self, width: float, size: float, count: int) -> Array:
        """Make `count` artificial modes that move the surface along its normals; see `bending`."""
        normals = self.mean.smoothed(self.mean.normals, 3).astype(np.float32)
        return size * smooth_fields(self.mean.vertices, width, count)[:, :, None] * normals
