"""Segment one bone roughly, by repeated single-surface graph search (paper, section III-A)."""

import numpy as np
from scipy.spatial import KDTree

from kneecart.anatomy.population import BoneModel
from kneecart.image.volume import Array
from kneecart.learning.forest import RandomForest
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.methods.logismos.features import extend_offsets, surface_features
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.force_lines import force_lines
from kneecart.shape.graph import Constraints, optimal_nodes
from kneecart.shape.mesh import Mesh, dot, farthest_point_sample
from kneecart.shape.profiles import inside_grid

STEP = 0.6  # mm between nodes
SMOOTHNESS = 3  # nodes
AREA_PER_COLUMN = 10.0  # mm2, which gives the femur about 2000
FROM_BOX: tuple[tuple[float, float], ...] = (
    (9.6, 0.02),
    (7.2, 0.05),
    (4.8, 0.15),
    (3.6, 0.5),
    (3.0, 1.0),
)
FROM_COARSE = FROM_BOX[-2:]
"""The rounds after either start: the reach in mm, and the shape model's trust in the result."""


def presegment(
    fit: ShapeFit, model: BoneModel, forest: RandomForest, scales: ScaleSpace,
    rounds: tuple[tuple[float, float], ...],
) -> Mesh:  # fmt: skip
    """Bring a bone's shape from its start onto the bone's surface in the scan.

    Each round traces columns through a subset of the vertices, lets the `forest` score their nodes,
    and finds the best smooth surface by a graph search. The shape model is then fitted to that
    surface, which keeps every vertex at its anatomical place. What the model cannot follow after
    the last round is added, smoothed.
    """
    mean = model.shape.mean
    vertices = farthest_point_sample(mean.vertices, round(mean.areas.sum() / AREA_PER_COLUMN))
    tree = KDTree(mean.vertices[vertices])
    neighbours = tree.query(tree.data, 5)[1]
    pairs = np.unique(
        np.sort([np.repeat(neighbours[:, 0], 4), neighbours[:, 1:].ravel()], 0), axis=1
    )
    constraints = Constraints.between(pairs, -SMOOTHNESS, SMOOTHNESS)
    columns = np.arange(len(vertices))
    for reach, trust in rounds:
        nodes = np.arange(-reach, reach + 0.01, STEP)
        offsets = extend_offsets(nodes)
        lines = force_lines(fit.mesh, offsets, vertices)
        points = lines[:, (len(offsets) - len(nodes)) // 2 :][:, : len(nodes)]
        features = surface_features(scales, lines, STEP, np.ones(len(lines)), model, vertices)
        probability = forest(features) * inside_grid(scales.fine.grid, points, 1)
        chosen = optimal_nodes(1 - probability + 0.05 * np.abs(nodes) / reach, constraints)
        found, sureness = points[columns, chosen], probability[columns, chosen] ** 2
        for _ in range(3):
            normals = fit.mesh.normals[vertices]
            distances = dot(found - fit.mesh.vertices[vertices], normals)
            precisions = trust * sureness / (1 + (distances / (0.4 * reach)) ** 2)
            fit = fit.step_towards(vertices, normals, distances, precisions)
    mesh = fit.mesh
    rest = dot(found - mesh.vertices[vertices], mesh.normals[vertices])
    spread = mesh.smoothed(
        _scatter_on_mesh(np.column_stack([rest * sureness, sureness]), vertices, mesh), 8
    )
    heights = spread[:, 0] / (spread[:, 1] + 0.01)
    return mesh.with_vertices(mesh.vertices + heights[:, None] * mesh.smoothed(mesh.normals, 3))


def _scatter_on_mesh(values: Array, vertices: Array, mesh: Mesh) -> Array:
    result = np.zeros((len(mesh.vertices), values.shape[1]))
    result[vertices] = values
    return result
