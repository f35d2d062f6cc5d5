"""The point distribution model: a mean shape and its modes of variation (Cootes et al. 1995)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from kneecart.image.volume import Array
from kneecart.shape.alignment import similarity
from kneecart.shape.mesh import Mesh, spread_out
from kneecart.shape.pose import transform_points

KEPT_VARIANCE = 0.98


def principal_components(
    rows: Array, kept: float = KEPT_VARIANCE, most: int | None = None
) -> tuple[Array, Array, Array]:
    """The mean, the modes, each one SD long, and every row's weights in SD.

    There are as many modes as hold the share `kept` of the variance.
    """
    mean = rows.mean(0)
    centred = (rows - mean).reshape(len(rows), -1)
    variances, vectors = (part[..., ::-1] for part in np.linalg.eigh(centred @ centred.T))
    count = np.searchsorted(np.cumsum(variances), kept * variances.sum()) + 1
    count = min(count, np.count_nonzero(variances > 1e-6 * variances[0] + 1e-12), most or count)
    root = np.sqrt(max(len(rows) - 1, 1))
    modes = vectors[:, :count].T @ centred / root
    return mean, modes.reshape(count, *mean.shape), vectors[:, :count] * root


def procrustes_align(shapes: Sequence[Array], by: Array | slice = slice(None)) -> Array:
    """Generalised Procrustes analysis on the vertices `by`, at the shapes' mean size and tilt."""
    centred = np.array([shape - shape[by].mean(0) for shape in shapes])
    size = np.mean([np.linalg.norm(shape[by]) for shape in centred])
    result = centred
    for _ in range(3):
        mean = result.mean(0)[by]
        mean = mean * size / np.linalg.norm(mean)
        result = np.array(
            [transform_points(similarity(shape[by], mean), shape) for shape in centred]
        )
    return result + np.mean([shape[by].mean(0) for shape in shapes], axis=0)


def smooth_fields(points: Array, width: float, count: int) -> Array:
    """The leading modes `(count, n)` of a smooth random field of SD 1, by Nyström's method."""
    centres = points[spread_out(points, 2 * count)]

    def kernel(first: Array) -> Array:
        return np.exp(cdist(centres, first, "sqeuclidean") / (-2 * width**2))

    variances, vectors = (part[..., ::-1][..., :count] for part in np.linalg.eigh(kernel(centres)))
    return ((vectors / np.sqrt(np.maximum(variances, 1e-6))).T @ kernel(points)).astype(np.float32)


@dataclass(frozen=True)
class ShapeModel:
    """A mean mesh, and modes `(count, n, 3)` that are each one SD long."""

    mean: Mesh
    modes: Array

    @classmethod
    def of(
        cls, shapes: Sequence[Array], faces: Array, *, most: int | None = None,
        by: Array | slice = slice(None),
    ) -> "ShapeModel":  # fmt: skip
        """From shapes whose vertices correspond; see `procrustes_align`."""
        mean, modes, _ = principal_components(procrustes_align(shapes, by), most=most)
        return cls(Mesh(mean, faces), modes.astype(np.float32))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> "ShapeModel":
        """The inverse of `as_arrays`."""
        mean, faces, modes = (arrays[f"{prefix}_{name}"] for name in ("mean", "faces", "modes"))
        return cls(Mesh(mean.astype(float), faces.astype(np.intp)), modes.astype(np.float32))

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """For a model file. Modes in steps of 1/128 mm pack well."""
        return {
            f"{prefix}_mean": self.mean.vertices.astype(np.float32),
            f"{prefix}_faces": self.mean.faces.astype(np.int32),
            f"{prefix}_modes": (np.round(self.modes * 128) / 128).astype(np.float16),
        }

    def instance(self, weights: Array) -> Mesh:
        """The shape with these weights, in SD, of the first modes."""
        moves = np.tensordot(np.asarray(weights, np.float32), self.modes[: len(weights)], 1)
        return self.mean.with_vertices(self.mean.vertices + moves)

    def weights_of(self, vertices: Array) -> Array:
        """Of the instance nearest to a shape that is aligned with the mean."""
        modes = self.modes.reshape(len(self.modes), vertices.size).astype(float)
        products = modes @ modes.T + 1e-3 * np.eye(len(modes))
        return np.linalg.solve(products, modes @ (vertices - self.mean.vertices).ravel())

    def with_modes(self, *more: Array) -> "ShapeModel":
        """With further modes. A few training shapes alone give too stiff a model."""
        return ShapeModel(self.mean, np.concatenate([self.modes, *more], dtype=np.float32))

    def bending(self, width: float, size: float, count: int) -> Array:
        """`3 count` smooth modes along x, y and z, `width` mm wide and together `size` mm high."""
        fields = size * smooth_fields(self.mean.vertices, width, count)
        return np.einsum("kn,ij->kinj", fields, np.eye(3, dtype=np.float32)).reshape(
            -1, fields.shape[1], 3
        )

    def swelling(self, width: float, size: float, count: int) -> Array:
        """`count` smooth modes along the normals; see `bending`."""
        normals = self.mean.smoothed(self.mean.normals, 3).astype(np.float32)
        return size * smooth_fields(self.mean.vertices, width, count)[:, :, None] * normals
