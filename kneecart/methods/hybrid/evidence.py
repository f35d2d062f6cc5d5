"""The features from which the fusion decides each voxel near a plate (thesis section 6.1.4)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from kneecart.filters.separable import smooth
from kneecart.image.resample import resample, values_at
from kneecart.image.volume import Array, Box, Volume, bounding_box
from kneecart.labels.structures import LTC, MTC
from kneecart.methods.aam.appearance import AppearanceModel
from kneecart.methods.aam.search import PlateFit
from kneecart.shape.mesh import dot, normalise
from kneecart.shape.surfaces import voxelise

MARGIN = 7.0  # mm
LEAST_SUPPORT = 0.06
"""Below this smoothed k-NN probability a voxel is never cartilage, whatever the model expects."""
FLUID = 1.5
"""Nor is it from this many times the plate's signal: training knees may have had no defects.

The tibial plates have a limit of their own, since they brighten far more towards their surface.
"""
ALONG_NORMAL = (-3.0, -2.0, -1.3, -0.8, -0.4, 0.4, 0.8, 1.3, 2.0)  # mm


@dataclass(frozen=True)
class Evidence:
    """The voxels that may belong to one plate, and their features."""

    box: Box
    candidates: Array
    """A mask of those voxels, within `box` of the scan."""
    features: Array
    """`(candidates, features)` float32, in the mask's order."""

    @property
    def votes(self) -> Array:
        """k-NN's probability of each candidate."""
        return self.features[:, 0]


def collect_evidence(
    plate: int, image: Volume, knn_labels: Array, probabilities: Mapping[int, Volume],
    model: AppearanceModel, fit: PlateFit, tibial_fluid: float,
) -> Evidence:  # fmt: skip
    """Find a plate's candidate voxels, and compute their features.

    `knn_labels` lie on the image's grid and must hold the plate; `probabilities` are k-NN's maps of
    all plates. Candidates lie near the k-NN region, have some probability, and are not as bright as
    `FLUID`, or on the tibia `tibial_fluid`. Their features are:

    - k-NN's probabilities of this plate and of the others, plain and smoothed;
    - the signal at several scales, relative to the plate's signal nearby;
    - the fitted model's signal, and the voxel's height over its surface in mm;
    - the place on the plate: the mean shape's normal, and the nearness of each landmark;
    - the signal and probabilities at `ALONG_NORMAL`, which show where the layer ends.

    A stored classifier depends on their order.
    """
    box = bounding_box(knn_labels == plate, MARGIN / image.grid.spacing)
    image, region = image.crop(box), knn_labels[box] == plate
    grid, spacing = image.grid, image.grid.spacing
    probability = resample(probabilities[plate], grid).array
    others = np.zeros(grid.shape, np.float32)
    for other in probabilities.keys() - {plate}:
        others += resample(probabilities[other], grid).array
    support = smooth(probability, 0.7, spacing, 3)
    candidates = (support > LEAST_SUPPORT) & (smooth(region, 1.5, spacing, 3) > 0.01)
    signal = np.minimum(image.array / np.median(image.array[region]), 3)
    sharp, soft = smooth(signal, 0.3, spacing, 3), smooth(signal, 0.7, spacing, 3)
    wide = [smooth(array, 9, spacing, 2)[candidates] + 1e-3 for array in (signal * region, region)]
    fluid = tibial_fluid if plate in (MTC, LTC) else FLUID
    candidates[candidates] = sharp[candidates] < fluid * wide[0] / wide[1]
    points = grid.points(np.argwhere(candidates))

    weight = smooth(region, 4, spacing, 2.5)[candidates] + 0.01
    level = (smooth(signal * region, 4, spacing, 2.5)[candidates] + 0.01) / weight

    mesh = fit.mesh
    away, nearest = mesh.tree.query(points, eps=0.3)
    normals = normalise(mesh.smoothed(mesh.normals, 2))[nearest]
    height = dot(points - mesh.vertices[nearest], normals)
    inside = voxelise(mesh, grid)[candidates]
    columns = [
        *(array[candidates] for array in (probability, support, region, others, signal)),
        *(smooth(array, 1.5, spacing, 3)[candidates] for array in (probability, others)),
        *(array[candidates] / level for array in (sharp, soft, smooth(signal, 1.5, spacing, 3))),
        level, weight, inside, fit.intensity[nearest] * inside,
        np.clip(height, -3, 3), np.minimum(away, 5) * np.where(inside, -1, 1),
        *model.normals[nearest].T,
        *np.exp(cdist(mesh.vertices[model.landmarks], points) / -12),
    ]  # fmt: skip
    for offset in ALONG_NORMAL:
        shifted = points + offset * normals
        columns.append(values_at(image.with_array(sharp), shifted) / level)
        if abs(offset) > 1:
            columns.append(values_at(image.with_array(probability - others), shifted))
    return Evidence(box, candidates, np.stack(columns, 1, dtype=np.float32, casting="unsafe"))
