"""Synthesise a plate from chosen weights of its modes, to see what a model has learned."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from kneecart.errors import UsageError
from kneecart.image.volume import Array
from kneecart.methods.aam.appearance import DEPTHS, AppearanceModel
from kneecart.shape.mesh import Mesh

KINDS = ("shape", "texture", "appearance")
"""The three sets of modes (thesis section 6.1.3.1). `appearance` changes shape and texture."""


def count_modes(model: AppearanceModel, kind: str) -> int:
    """How many modes of a kind the model has. With `n` training knees they are fewer than `n`."""
    return len(_mixing(model, kind)[0])


def synthesise(model: AppearanceModel, kind: str, weights: Sequence[float]) -> tuple[Mesh, Array]:
    """Change the mean plate along its first modes of a kind, by `weights` in SD.

    Returns the mesh, and the signal `(vertices,)` just under its surface, relative to the plate's
    median. The signal is that of the finest scale. Weights beyond the last mode have no effect.
    """
    to_shape, to_texture = _mixing(model, kind)
    used = np.array(weights[: len(to_shape)], float)
    scale, mean = model.scales[-1], model.shape.mean
    texture = scale.texture + used @ to_texture[: len(used)] @ scale.texture_modes
    # Only some vertices are sampled. The others take the nearest's value, which is then evened out.
    nearest = KDTree(mean.vertices[scale.vertices]).query(mean.vertices)[1]
    signal = mean.smoothed(texture[:: len(DEPTHS)][nearest], 2)
    return model.shape.instance(used @ to_shape[: len(used)]), signal


def _mixing(model: AppearanceModel, kind: str) -> tuple[Array, Array]:
    """The matrices from a kind's weights to those of the shape, and to those of the texture."""
    if kind not in KINDS:
        raise UsageError(f"`kind` is one of {', '.join(KINDS)}; not '{kind}'.")
    scale = model.scales[-1]
    shapes, textures = len(model.shape.modes), len(scale.texture_modes)
    if kind == "shape":
        return np.eye(shapes), np.zeros((shapes, textures))
    if kind == "texture":
        return np.zeros((textures, shapes)), np.eye(textures)
    return scale.to_shape, scale.to_texture
