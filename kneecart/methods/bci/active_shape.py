"""Find a bone with a 3-D active shape model (Cootes et al. 1995).

A profile is the signal along a vertex's normal. Each vertex looks along its normal for the place
whose profile is most like those on the training bones. The shape model then follows all vertices as
far as a plausible bone can, and the two steps repeat from coarse to fine. Fripp et al. (2007,
section 2.2) use such a model, but leave its details to an earlier paper.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from kneecart.anatomy.labelled_bones import smoothed_normals
from kneecart.image.volume import Array, Grid
from kneecart.methods.bci.profiles import (
    SAMPLES,
    STEPS,
    ProfileModel,
    normalise_profiles,
    sample_shifted_profiles,
)
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import Mesh, sample_indices
from kneecart.shape.profiles import inside_grid, points_along, sample_profiles

FROM_AFFINE: Sequence[tuple[int, int, float]] = (
    (0, 5, 0.01),
    (0, 4, 0.02),
    (0, 3, 0.05),
    (0, 2, 0.1),
    (1, 4, 0.2),
    (1, 3, 0.4),
    (2, 4, 1.0),
)
FROM_COARSE = FROM_AFFINE[-3:]
"""The rounds after either start: level, reach in steps, and the shape model's trust in them."""
RELAXATIONS = (4, 3, 2)  # the reach in steps of the last searches, free of the shape model


def _search_along_normals(
    scales: ScaleSpace,
    models: Sequence[ProfileModel],
    level: int,
    reach: int,
    mesh: Mesh,
    vertices: Array,
) -> tuple[Array, Array, Array]:
    """Give each vertex's normal, its expected shift along that in mm, and a sureness of 0 to 1."""
    points, normals = mesh.vertices[vertices], smoothed_normals(mesh)[vertices]
    samples = sample_shifted_profiles(scales, level, points, normals, reach)
    odds = models[level].log_odds(samples, vertices)
    shifts = STEPS[level] * np.arange(-2 * reach, 2 * reach + 1) / 2
    weights = special.softmax(odds, axis=1)
    shift = weights @ shifts
    variance = weights @ shifts**2 - shift**2
    sureness = special.expit(odds.max(1) - 1) / (1 + variance / STEPS[level] ** 2)
    return normals, shift, sureness * inside_grid(scales.fine.grid, points, STEPS[level])


def search_translation(
    fit: ShapeFit, model: ProfileModel, scales: ScaleSpace, reach: Array
) -> ShapeFit:
    """Move a whole shape to where its profiles fit best, within `reach` mm along x, y and z.

    This is for the patella, whose place on the femur varies by more than a search along normals can
    make up. `model` is that of the middle level.
    """
    grid = Grid.covering(np.array([-reach, reach]), 1.5)
    shifts = grid.centres
    vertices = sample_indices(len(fit.mesh.vertices), 150)
    lines = points_along(
        fit.mesh.vertices[vertices], smoothed_normals(fit.mesh)[vertices], STEPS[1] * SAMPLES
    )
    samples = normalise_profiles(sample_profiles(scales.medium, lines[:, None] + shifts[:, None]))
    matrix = fit.matrix.copy()
    matrix[:3, 3] += shifts[np.logaddexp(0, model.log_odds(samples, vertices)).sum(0).argmax()]
    return ShapeFit(fit.model, matrix, fit.weights)


def fit_active_shape(
    fit: ShapeFit, models: Sequence[ProfileModel], scales: ScaleSpace,
    rounds: Sequence[tuple[int, int, float]],
) -> tuple[Mesh, float]:  # fmt: skip
    """Fit a bone from a start, by the `rounds` of `FROM_AFFINE` or `FROM_COARSE`.

    After those the vertices may leave the shape model a little, smoothly, to follow detail that it
    lacks. Returns the mesh, and its support: the mean sureness, 0 to 1, of the vertices in the scan
    at the last search that was held to the model.
    """
    count = len(fit.mesh.vertices)
    vertices = sample_indices(count, max(count // 4, 1000))
    for level, reach, trust in rounds:
        for _ in range(2):
            normals, shift, sureness = _search_along_normals(
                scales, models, level, reach, fit.mesh, vertices
            )
            robust = 1 / (1 + (shift / (0.6 * reach * STEPS[level])) ** 2)
            fit = fit.step_towards(vertices, normals, shift, trust * sureness * robust)
    mesh, support = fit.mesh, sureness.sum() / max(np.count_nonzero(sureness), 1)
    for reach in RELAXATIONS:
        normals, shift, sureness = _search_along_normals(
            scales, models, 2, reach, mesh, np.arange(count)
        )
        spread = mesh.smoothed(np.column_stack([shift * sureness, sureness]), reach - 1)
        mesh = mesh.with_vertices(
            mesh.vertices + (spread[:, 0] / (spread[:, 1] + 0.02))[:, None] * normals
        )
    return mesh, float(support)
