"""Find a bone with a 3-D active shape model (Cootes et al. 1995).

A profile is the signal along a vertex's normal. Each vertex looks along its normal for the place
whose profile is most like those on the training bones. The shape model then follows all vertices as
far as a plausible bone can, and the two steps repeat from coarse to fine. Fripp et al. (2007,
section 2.2) use such a model, but leave its details to an earlier paper.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special
from scipy.cluster.vq import kmeans2

from kneecart.anatomy.labelled_bones import smoothed_normals
from kneecart.image.volume import Array, Grid
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import Mesh, dot, sample_indices
from kneecart.shape.profiles import inside_grid, points_along, sample_profiles

SAMPLES = np.arange(-5, 4)
"""A profile's offsets, in steps. More of them lie inside the bone, where all look alike."""
STEPS = (1.8, 0.9, 0.45)  # mm, at each of the three levels
GROUPS = 16  # of vertices that share a covariance, which a few scans cannot give for each
TAILS = 6  # degrees of freedom; lesions and vessels make the tails heavier than a Gaussian's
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


@dataclass(frozen=True)
class ProfileModel:
    """How profiles look on one bone's surface, and how they look beside it, at one level."""

    means: Array
    """`(vertices, SAMPLES)`: each vertex's mean profile on the surface."""
    groups: Array
    """`(vertices,)`: the group of vertices with similar means that each belongs to."""
    whitening: Array
    """`(GROUPS, SAMPLES, SAMPLES)`: gives the differences from the mean a unit covariance."""
    background: Array
    """`(GROUPS, SAMPLES)`: the mean profile beside the surface."""
    background_whitening: Array

    @classmethod
    def of(cls, mean: Mesh, samples: Array, beside: Array, seen: Array) -> "ProfileModel":
        """Learn from profiles `(scans, vertices, SAMPLES)` on the surface and `beside` it.

        `seen` `(scans, vertices)` says which vertices each scan shows. The means are smoothed over
        the `mean` mesh, as a few scans make them noisy.
        """
        sums = (samples * seen[..., None]).sum(0) + 1e-3 * samples[seen].mean(0)
        means = mean.smoothed(sums, 4) / mean.smoothed(seen.sum(0) + 1e-3, 4)[:, None]
        groups = kmeans2(means, means[sample_indices(len(means), GROUPS)], minit="matrix")[1]
        member, others = np.broadcast_to(groups, seen.shape)[seen], beside[seen]
        background = np.array(
            [
                (others[member == n].sum(0) + others.mean(0)) / ((member == n).sum() + 1)
                for n in range(GROUPS)
            ]
        )
        return cls(
            means.astype(np.float16),
            groups.astype(np.uint8),
            _learn_whitening((samples - means)[seen], member),
            background.astype(np.float32),
            _learn_whitening(others - background[member], member),
        )

    def log_odds(self, samples: Array, vertices: Array) -> Array:
        """Give the log-odds that each of `(vertices, shifts, SAMPLES)` lies on the surface.

        This is the ratio of two Student's t densities, on and beside the surface. The Mahalanobis
        distance from the first alone would prefer plain fat or marrow to a faint cortex.
        """
        groups = self.groups[vertices]
        on = (samples - self.means[vertices, None]) @ self.whitening[groups]
        off = (samples - self.background[groups, None]) @ self.background_whitening[groups]
        sizes = (
            np.linalg.slogdet(self.whitening)[1] - np.linalg.slogdet(self.background_whitening)[1]
        )
        tails = [(TAILS + len(SAMPLES)) / 2 * np.log1p(dot(z, z) / TAILS) for z in (on, off)]
        return tails[1] - tails[0] + sizes[groups, None]


def _learn_whitening(residuals: Array, member: Array) -> Array:
    """Find each group's whitening matrix, with its covariance shrunk towards that of all."""
    pooled, matrices = np.cov(residuals.T), []
    for rows in (residuals[member == group] for group in range(GROUPS)):
        covariance = (rows.T @ rows + 200 * pooled) / (len(rows) + 200)
        covariance += 0.005 * np.trace(covariance) / len(SAMPLES) * np.eye(len(SAMPLES))
        matrices.append(np.linalg.cholesky(np.linalg.inv(covariance)))
    return np.array(matrices, np.float32)


def profile_models_as_arrays(models: Sequence[ProfileModel], prefix: str) -> dict[str, Array]:
    """Name the arrays of a bone's profile models, one for each level, for a model file."""
    return {
        f"{prefix}_{level}_{name}": array
        for level, model in enumerate(models)
        for name, array in vars(model).items()
    }


def profile_models_from_arrays(arrays: Mapping[str, Array], prefix: str) -> list[ProfileModel]:
    """Rebuild a bone's profile models from a model file's arrays, the coarsest first."""
    names = [field.name for field in fields(ProfileModel)]
    return [
        ProfileModel(*(arrays[f"{prefix}_{n}_{name}"] for name in names)) for n in range(len(STEPS))
    ]


def sample_shifted_profiles(
    scales: ScaleSpace, level: int, points: Array, normals: Array, reach: int
) -> Array:
    """Sample normalised profiles at `points` `(n, 3)`, and shifted along their `normals`.

    The shifts are every half step within `reach` steps either way, so the result is
    `(n, 4 * reach + 1, SAMPLES)`.
    """
    offsets = STEPS[level] * np.arange(2 * (SAMPLES[0] - reach), 2 * (SAMPLES[-1] + reach) + 1) / 2
    volume = (scales.coarse, scales.medium, scales.fine)[level]
    lines = sample_profiles(volume, points_along(points, normals, offsets))
    return _normalise_profiles(sliding_window_view(lines, 2 * len(SAMPLES) - 1, axis=1)[..., ::2])


def _search_along_normals(
    scales: ScaleSpace,
    models: Sequence[ProfileModel],
    level: int,
    reach: int,
    mesh: Mesh,
    vertices: Array,
) -> tuple[Array, Array, Array]:
    """Give each vertex's normal, its expected shift along that in mm, and a sureness of 0 to 1."""
    model, points, normals = (
        models[level],
        mesh.vertices[vertices],
        smoothed_normals(mesh)[vertices],
    )
    odds = model.log_odds(sample_shifted_profiles(scales, level, points, normals, reach), vertices)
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
    shifts, vertices = (
        grid.points(np.argwhere(np.ones(grid.shape, bool))),
        sample_indices(len(fit.mesh.vertices), 150),
    )
    lines = points_along(
        fit.mesh.vertices[vertices], smoothed_normals(fit.mesh)[vertices], STEPS[1] * SAMPLES
    )
    samples = _normalise_profiles(sample_profiles(scales.medium, lines[:, None] + shifts[:, None]))
    matrix = fit.matrix.copy()
    matrix[:3, 3] += shifts[np.logaddexp(0, model.log_odds(samples, vertices)).sum(0).argmax()]
    return ShapeFit(fit.model, matrix, fit.weights)


def _normalise_profiles(samples: Array) -> Array:
    samples = np.minimum(samples, 1.5)
    return samples / (samples.mean(-1, keepdims=True) + 0.25)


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
