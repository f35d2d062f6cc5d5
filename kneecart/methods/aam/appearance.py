"""Shape, texture, combined and search models of one plate (thesis section 6.1.3.1)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from kneecart.filters.separable import smooth
from kneecart.image.resample import block_average, values_at
from kneecart.image.volume import Array, Volume
from kneecart.methods.aam.atlases import Atlas
from kneecart.shape.alignment import similarity
from kneecart.shape.distribution import ShapeModel, principal_components, procrustes_align
from kneecart.shape.mesh import Mesh, sample_indices
from kneecart.shape.pose import transform_points

SIGMAS = (3.2, 1.6, 0.8, 0.4)
"""The blur of each scale, in mm."""
SAMPLED_SHARES = (0.06, 0.12, 0.25, 0.4)  # of the vertices
DEPTHS = np.array([-1.2, 0, 1.2])  # of the samples along a vertex's normal, in units of sigma
MOST_SHAPE_MODES, MOST_TEXTURE_MODES = 14, 5
DISPLACEMENTS = 10  # of each atlas at each scale


@dataclass(frozen=True)
class Scale:
    """The models of one scale. A texture is `(vertices, DEPTHS)`, flattened."""

    vertices: Array
    texture: Array
    texture_modes: Array
    to_shape: Array
    to_texture: Array
    """Both from the combined model's parameters to weights of modes."""
    slopes: Array
    """The search model: each sample's change as its vertex moves 1 mm along x, y and z."""


@dataclass(frozen=True)
class Appearance:
    """One plate's appearance model."""

    shape: ShapeModel
    scales: tuple[Scale, ...]
    landmarks: Array
    """Vertices."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> "Appearance":
        """The inverse of `as_arrays`."""

        def scale(number: int) -> Scale:
            parts = (arrays[f"{prefix}_{number}_{field.name}"] for field in fields(Scale))
            return Scale(*(p.astype(np.float32) if p.dtype == np.float16 else p for p in parts))

        scales = tuple(map(scale, range(len(SIGMAS))))
        return cls(ShapeModel.from_arrays(arrays, prefix), scales, arrays[f"{prefix}_landmarks"])

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """For a model file."""
        arrays = self.shape.as_arrays(prefix) | {f"{prefix}_landmarks": self.landmarks}
        for number, scale in enumerate(self.scales):
            for name, array in vars(scale).items():
                stored = array if name == "vertices" else (np.round(array * 1024) / 1024)
                kind = np.int32 if name == "vertices" else np.float16
                arrays[f"{prefix}_{number}_{name}"] = stored.astype(kind)
        return arrays

    @cached_property
    def normals(self) -> Array:
        """Of the mean shape; samples lie along them whatever the instance."""
        return _normals(self.shape.mean)

    def sample_points(self, shape: Array, level: int) -> Array:
        """Where a scale's texture lies on an instance, in the model's space."""
        return _sample_points(shape, self.normals, self.scales[level].vertices, SIGMAS[level])


def pyramid(atlas: Atlas) -> list[Volume]:
    """The masked scan at each scale, relative to the plate's own signal."""
    image = atlas.intensity.with_array(np.minimum(atlas.intensity.array / atlas.level, 1.5))
    levels = []
    for sigma in SIGMAS[::-1]:
        image = block_average(image, 0.6 * sigma)
        levels.append(image.with_array(smooth(image.array, sigma, image.grid.spacing, 3)))
    return levels[::-1]


def learn_appearance(
    meshes: Sequence[Mesh], pyramids: Sequence[Sequence[Volume]], landmarks: Array,
    rng: np.random.Generator,
) -> Appearance:  # fmt: skip
    """From corresponding meshes, and the `pyramid` of each one's atlas."""
    shapes = procrustes_align([mesh.vertices for mesh in meshes])
    mean, modes, shape_weights = principal_components(shapes, most=MOST_SHAPE_MODES)
    model = ShapeModel(meshes[0].with_vertices(mean), modes.astype(np.float32))
    poses = [similarity(shape, mesh.vertices) for shape, mesh in zip(shapes, meshes, strict=True)]
    normals, scales = _normals(model.mean), []
    for level, (sigma, share) in enumerate(zip(SIGMAS, SAMPLED_SHARES, strict=True)):
        vertices = sample_indices(len(mean), max(round(share * len(mean)), 250))
        textures = []
        spread, effect = 1e-3 * np.eye(3), np.zeros((len(vertices), len(DEPTHS), 3))
        for shape, pose, images in zip(shapes, poses, pyramids, strict=True):
            points = _sample_points(shape, normals, vertices, sigma)
            textures.append(values_at(images[level], transform_points(pose, points)))
            for _ in range(DISPLACEMENTS):
                moves = _known_displacement(modes[:, vertices], sigma, rng)
                repeated = np.repeat(moves, len(DEPTHS), 0)
                ahead, behind = (
                    values_at(images[level], transform_points(pose, points + sign * repeated))
                    for sign in (1, -1)
                )
                spread = spread + moves[:, :, None] * moves[:, None, :]
                effect += (ahead - behind).reshape(-1, len(DEPTHS), 1) / 2 * moves[:, None]
        slopes = (effect @ np.linalg.inv(spread)).reshape(-1, 3)
        texture, texture_modes, texture_weights = principal_components(
            np.array(textures), most=MOST_TEXTURE_MODES
        )
        mixing = _combined(shape_weights, modes, texture_weights, texture_modes)
        scales.append(Scale(vertices, texture, texture_modes, *mixing, slopes))
    return Appearance(model, tuple(scales), landmarks)


def _normals(mesh: Mesh) -> Array:
    return mesh.smoothed(mesh.normals, 1)


def _sample_points(shape: Array, normals: Array, vertices: Array, sigma: float) -> Array:
    return (shape[vertices, None] + sigma * DEPTHS[:, None] * normals[vertices, None]).reshape(
        -1, 3
    )


def _known_displacement(modes: Array, sigma: float, rng: np.random.Generator) -> Array:
    """A translation, with a change of the shape's parameters, of about the scale's blur."""
    change = np.tensordot(rng.standard_normal(len(modes)), modes, 1)
    return sigma * (rng.normal(0, 0.8, 3) + 0.5 * change / max(change.std(), 1e-6))


def _combined(
    shape_weights: Array, shape_modes: Array, texture_weights: Array, texture_modes: Array
) -> tuple[Array, Array]:
    """A third PCA, in which shape and texture have the same total variance."""
    sizes = [
        np.sqrt(np.square(m).sum(tuple(range(1, m.ndim)))) for m in (shape_modes, texture_modes)
    ]
    units = np.concatenate([size / max(np.linalg.norm(size), 1e-9) for size in sizes])
    _, modes, _ = principal_components(np.hstack([shape_weights, texture_weights]) * units, 0.99)
    to_shape, to_texture = np.split(modes / units, [len(shape_modes)], axis=1)
    return to_shape, to_texture
