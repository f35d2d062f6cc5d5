"""Learn one plate's appearance model (thesis section 6.1.3.1).

It has four parts. The shape model is a principal component analysis (PCA) of corresponding meshes,
and the texture model one of the signal around their vertices. The combined model is a third PCA of
both, as they are correlated. The search model says how the texture changes when the mesh is
displaced. All but the first are learned at each of four scales.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from kneecart.filters.separable import smooth
from kneecart.image.resample import block_average, values_at
from kneecart.image.volume import Array, Volume
from kneecart.methods.aam.atlases import Atlas
from kneecart.shape.alignment import fit_similarity
from kneecart.shape.distribution import ShapeModel, principal_components, procrustes_align
from kneecart.shape.mesh import Mesh, sample_indices
from kneecart.shape.pose import transform_points

SIGMAS = (3.2, 1.6, 0.8, 0.4)
"""The blur of each scale, in mm."""
SAMPLED_SHARES = (0.06, 0.12, 0.25, 0.4)  # of the vertices
DEPTHS = np.array([-1.2, 0, 1.2])  # of the samples along a vertex's normal, in units of sigma
MOST_SHAPE_MODES, MOST_TEXTURE_MODES = 14, 5
DISPLACEMENTS = 10  # of each atlas at each scale
RIM_WIDTH, RIM_AGREEMENT = 1.5, 0.7  # mm, and the length of the mean normal over that distance


@dataclass(frozen=True)
class ScaleModel:
    """The texture, combined and search models at one scale.

    A texture has a sample at each of `DEPTHS` along the normal of each of `vertices`, flattened,
    and is relative to the plate's median signal. Modes are in units of one SD.
    """

    vertices: Array
    """The indices of the vertices that are sampled."""
    texture: Array
    """The mean, `(samples,)`."""
    texture_modes: Array
    """`(modes, samples)`."""
    to_shape: Array
    """`(combined modes, shape modes)`: from the combined parameters to the shape's weights."""
    to_texture: Array
    """`(combined modes, texture modes)`: likewise to the texture's."""
    slopes: Array
    """The search model, `(samples, 3)`: a sample's change as its vertex moves 1 mm in x, y, z."""


@dataclass(frozen=True)
class AppearanceModel:
    """One plate's shape model, and its `ScaleModel` for each of `SIGMAS`, the coarsest first."""

    shape: ShapeModel
    scales: tuple[ScaleModel, ...]
    landmarks: Array
    """The indices of the vertices that carry the landmarks."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> "AppearanceModel":
        """Rebuild a model from a model file's arrays."""

        def scale(number: int) -> ScaleModel:
            stored = (arrays[f"{prefix}_{number}_{field.name}"] for field in fields(ScaleModel))
            return ScaleModel(
                *(
                    array.astype(np.float32) if array.dtype == np.float16 else array
                    for array in stored
                )
            )

        scales = tuple(map(scale, range(len(SIGMAS))))
        return cls(ShapeModel.from_arrays(arrays, prefix), scales, arrays[f"{prefix}_landmarks"])

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """Name the arrays for a model file, rounded so that they compress well."""
        arrays = self.shape.as_arrays(prefix) | {f"{prefix}_landmarks": self.landmarks}
        for number, scale in enumerate(self.scales):
            for name, array in vars(scale).items():
                stored = array if name == "vertices" else (np.round(array * 1024) / 1024)
                kind = np.int32 if name == "vertices" else np.float16
                arrays[f"{prefix}_{number}_{name}"] = stored.astype(kind)
        return arrays

    @cached_property
    def normals(self) -> Array:
        """The mean shape's, `(vertices, 3)`. Textures are sampled along them for every shape."""
        return _smooth_normals(self.shape.mean)

    @cached_property
    def rim(self) -> Array:
        """Which vertices lie where the plate's two faces meet, so that nearby normals cancel."""
        mean = self.shape.mean
        nearby = mean.smoothed(self.normals, mean.rounds_for(RIM_WIDTH))
        return np.linalg.norm(nearby, axis=1) < RIM_AGREEMENT

    def sample_points(self, shape: Array, level: int) -> Array:
        """Place a scale's samples on a shape `(vertices, 3)`, as `(samples, 3)` in mm."""
        return _sample_points(shape, self.normals, self.scales[level].vertices, SIGMAS[level])


def build_pyramid(atlas: Atlas) -> list[Volume]:
    """Blur an atlas's masked scan by each of `SIGMAS`, the coarsest first.

    The signal is relative to the plate's median, and clipped so that bright fluid counts little.
    """
    image = atlas.intensity.with_array(np.minimum(atlas.intensity.array / atlas.level, 1.5))
    levels = []
    for sigma in SIGMAS[::-1]:
        image = block_average(image, 0.6 * sigma)
        levels.append(image.with_array(smooth(image.array, sigma, image.grid.spacing, 3)))
    return levels[::-1]


def learn_appearance(
    meshes: Sequence[Mesh], pyramids: Sequence[Sequence[Volume]], landmarks: Array,
    rng: np.random.Generator,
) -> AppearanceModel:  # fmt: skip
    """Learn an appearance model from corresponding meshes and the pyramids of their atlases.

    For the search model, each mesh is displaced by known amounts, and each sample's change is
    regressed on its vertex's move. The thesis regresses the parameters on the whole error instead;
    here the search solves for them at each step. `landmarks` are vertex indices.
    """
    shapes = procrustes_align([mesh.vertices for mesh in meshes])
    mean, modes, shape_weights = principal_components(shapes, most=MOST_SHAPE_MODES)
    model = ShapeModel(meshes[0].with_vertices(mean), modes.astype(np.float32))
    poses = [
        fit_similarity(shape, mesh.vertices) for shape, mesh in zip(shapes, meshes, strict=True)
    ]
    normals, scales = _smooth_normals(model.mean), []
    for level, (sigma, share) in enumerate(zip(SIGMAS, SAMPLED_SHARES, strict=True)):
        vertices = sample_indices(len(mean), max(round(share * len(mean)), 250))
        textures = []
        spread, effect = 1e-3 * np.eye(3), np.zeros((len(vertices), len(DEPTHS), 3))
        for shape, pose, images in zip(shapes, poses, pyramids, strict=True):
            points = _sample_points(shape, normals, vertices, sigma)
            textures.append(values_at(images[level], transform_points(pose, points)))
            for _ in range(DISPLACEMENTS):
                moves = _draw_displacement(modes[:, vertices], sigma, rng)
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
        mixing = _combine_models(shape_weights, modes, texture_weights, texture_modes)
        scales.append(ScaleModel(vertices, texture, texture_modes, *mixing, slopes))
    return AppearanceModel(model, tuple(scales), landmarks)


def _smooth_normals(mesh: Mesh) -> Array:
    return mesh.smoothed(mesh.normals, 1)


def _sample_points(shape: Array, normals: Array, vertices: Array, sigma: float) -> Array:
    points = shape[vertices, None] + sigma * DEPTHS[:, None] * normals[vertices, None]
    return points.reshape(-1, 3)


def _draw_displacement(modes: Array, sigma: float, rng: np.random.Generator) -> Array:
    """Draw a translation plus a change of shape, of about `sigma` mm, as `(vertices, 3)`."""
    change = np.tensordot(rng.standard_normal(len(modes)), modes, 1)
    return sigma * (rng.normal(0, 0.8, 3) + 0.5 * change / max(change.std(), 1e-6))


def _combine_models(
    shape_weights: Array, shape_modes: Array, texture_weights: Array, texture_modes: Array
) -> tuple[Array, Array]:
    """Run the third PCA, with shape and texture scaled to the same total variance."""
    sizes = [
        np.sqrt(np.square(m).sum(tuple(range(1, m.ndim)))) for m in (shape_modes, texture_modes)
    ]
    units = np.concatenate([size / max(np.linalg.norm(size), 1e-9) for size in sizes])
    _, modes, _ = principal_components(np.hstack([shape_weights, texture_weights]) * units, 0.99)
    to_shape, to_texture = np.split(modes / units, [len(shape_modes)], axis=1)
    return to_shape, to_texture
