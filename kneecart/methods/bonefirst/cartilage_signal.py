"""The signal that cartilage has in one scan, by which `logismos` and `bci` divide their profiles.

Both tell cartilage from fluid mostly by how bright it is. Healthy cartilage itself varies by half
over a real knee, with the coil, the load and the angle of its fibres to the field, so a single
level would take its bright stretches for fluid. Those changes are gradual, and a defect is not.
"""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from kneecart.anatomy.population import BoneModel
from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import Model
from kneecart.shape.mesh import Mesh
from kneecart.shape.profiles import points_along, sample_profiles

Trend = Literal["constant", "linear", "local"]
"""How the level may vary over the knee."""
LEARNED_TREND: Trend = "local"

LINEAR_LEEWAY = 1.3  # the largest ratio of the linear trend to the knee's level, either way
LOCAL_LEEWAY = 1.6  # and of the local level to that trend
LOCAL_SIGMA = 8.0  # mm along the bone; a focal defect is narrower
DEPTHS = np.array([0.3, 0.42, 0.55])  # of the usual thickness: a thinned plate still reaches them
THINNEST = 1.8  # mm; the depths of a thinner plate would lie in the blur of the bone's edge
TOLERANCES = (0.375, 0.25)  # in each round, of the logarithm of a signal over the level


def trend_of(model: Model) -> Trend:
    """Give the trend that a model was trained with. One that states none had the linear trend."""
    return model.values.get("trend", "linear")


def estimate_cartilage_signal(
    image: Volume, meshes: Mapping[int, Mesh], models: Mapping[int, BoneModel], trend: Trend
) -> dict[int, Array]:
    """Estimate the signal that cartilage would have at each vertex of each bone.

    The scan is read 0.8 to 1.6 mm over the vertices at which nearly everyone has cartilage. The
    median over all bones is the `constant` level. The `linear` trend across the knee follows the
    coil's bias, and the `local` one refines that along each plate. Returns `(vertices,)` for each
    bone, in the image's units.
    """
    points, signals = [], []
    for bone, mesh in meshes.items():
        usual = np.flatnonzero(models[bone].cover >= 0.9 * models[bone].cover.max())[::3]
        lines = points_along(mesh.vertices[usual], mesh.normals[usual], np.array([0.8, 1.2, 1.6]))
        points.append(mesh.vertices[usual])
        signals.append(np.median(sample_profiles(image, lines), axis=1))
    places, signal = np.vstack(points).astype(np.float32), np.concatenate(signals)
    level, leeway = max(float(np.median(signal)), 1e-3), 1 if trend == "constant" else LINEAR_LEEWAY
    ratios = np.clip(signal / level, 1 / leeway, leeway) - 1
    terms = np.column_stack([np.ones(len(places)), (places - places.mean(0)) / 30])
    slope = np.linalg.solve(terms.T @ terms + 0.05 * len(terms) * np.eye(4), terms.T @ ratios)
    levels = {}
    for bone, mesh in meshes.items():
        gain = 1 + slope[0] + (mesh.vertices - places.mean(0)) / 30 @ slope[1:]
        levels[bone] = level * np.clip(gain, 1 / leeway, leeway)
        if trend == "local":
            levels[bone] *= _follow_plate(image, mesh, models[bone], levels[bone])
    return levels


def _follow_plate(image: Volume, mesh: Mesh, model: BoneModel, level: Array) -> Array:
    """Give the ratio `(vertices,)` of the nearby cartilage's signal to the `level`.

    It is a robust mean over the mesh, of the vertices at which most people have cartilage. One that
    is far brighter or darker than the last estimate, as in a defect, hardly counts. Where nothing
    counts, the ratio fades to 1.
    """
    cover = model.cover
    usual = np.flatnonzero((cover >= 0.5 * cover.max()) & (cover > 0))
    heights = np.maximum(model.thickness[usual] / cover[usual], THINNEST)[:, None] * DEPTHS
    lines = mesh.vertices[usual, None] + heights[..., None] * mesh.normals[usual, None]
    signal = np.median(sample_profiles(image, lines), axis=1)
    found, trust, gain = np.zeros((3, len(cover)), np.float32)
    found[usual], trust[usual] = np.log(np.maximum(signal / level[usual], 0.01)), cover[usual] ** 2
    rounds = mesh.rounds_for(LOCAL_SIGMA)
    for tolerance in TOLERANCES:
        weights = trust * np.exp(-0.5 * ((found - gain) / tolerance) ** 2)
        sums, totals = mesh.smoothed(np.column_stack([weights * found, weights]), rounds).T
        gain = sums / (totals + 0.03)
    return np.clip(np.exp(gain), 1 / LOCAL_LEEWAY, LOCAL_LEEWAY)
