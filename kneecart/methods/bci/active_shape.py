"""3-D active shape models: a profile search held to the shape model (Cootes et al. 1995)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special
from scipy.cluster.vq import kmeans2

from kneecart.anatomy.labelled_bones import smoothed_normals
from kneecart.image.volume import Array, Grid
from kneecart.methods.bonefirst.scales import Scales
from kneecart.shape.fitting import ShapeFit
from kneecart.shape.mesh import Mesh, dot, sample_indices
from kneecart.shape.profiles import along, profiles, within

SAMPLES = np.arange(-5, 4)
"""Of a profile, in steps. More of it lies inside, where all bones look alike."""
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
FROM_OUTLINE = FROM_AFFINE[-3:]
"""Each search's level, its reach in steps, and how far the shape model then trusts it."""
RELAXATIONS = (4, 3, 2)  # the reach in steps of the last searches, free of the shape model


@dataclass(frozen=True)
class ProfileModel:
    """At one level: Gaussians of the profiles on the surface, and of those beside it."""

    means: Array
    groups: Array
    """Both of each vertex; the rest is of each group."""
    whitening: Array
    background: Array
    background_whitening: Array

    @classmethod
    def of(cls, mean: Mesh, samples: Array, beside: Array, seen: Array) -> "ProfileModel":
        """From `(scans, vertices, SAMPLES)` on and beside it, and which scans show each vertex."""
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
            _whitening((samples - means)[seen], member),
            background.astype(np.float32),
            _whitening(others - background[member], member),
        )

    def odds(self, samples: Array, vertices: Array) -> Array:
        """Log-odds that profiles `(vertices, count, SAMPLES)` lie on the surface.

        The Mahalanobis distance alone would prefer plain fat or marrow to a faint cortex.
        """
        groups = self.groups[vertices]
        on = (samples - self.means[vertices, None]) @ self.whitening[groups]
        off = (samples - self.background[groups, None]) @ self.background_whitening[groups]
        sizes = (
            np.linalg.slogdet(self.whitening)[1] - np.linalg.slogdet(self.background_whitening)[1]
        )
        tails = [(TAILS + len(SAMPLES)) / 2 * np.log1p(dot(z, z) / TAILS) for z in (on, off)]
        return tails[1] - tails[0] + sizes[groups, None]


def _whitening(residuals: Array, member: Array) -> Array:
    pooled, matrices = np.cov(residuals.T), []
    for own in (residuals[member == group] for group in range(GROUPS)):
        covariance = (own.T @ own + 200 * pooled) / (len(own) + 200)
        covariance += 0.005 * np.trace(covariance) / len(SAMPLES) * np.eye(len(SAMPLES))
        matrices.append(np.linalg.cholesky(np.linalg.inv(covariance)))
    return np.array(matrices, np.float32)


def profile_arrays(models: Sequence[ProfileModel], prefix: str) -> dict[str, Array]:
    """For a model file."""
    return {
        f"{prefix}_{n}_{name}": a for n, own in enumerate(models) for name, a in vars(own).items()
    }


def profile_models(arrays: Mapping[str, Array], prefix: str) -> list[ProfileModel]:
    """The inverse of `profile_arrays`."""
    names = [field.name for field in fields(ProfileModel)]
    return [
        ProfileModel(*(arrays[f"{prefix}_{n}_{name}"] for name in names)) for n in range(len(STEPS))
    ]


def windows(scales: Scales, level: int, points: Array, normals: Array, reach: int) -> Array:
    """Normalised profiles `(points, shifts, SAMPLES)`, shifted by half steps up to `reach`."""
    offsets = STEPS[level] * np.arange(2 * (SAMPLES[0] - reach), 2 * (SAMPLES[-1] + reach) + 1) / 2
    volume = (scales.coarse, scales.medium, scales.fine)[level]
    lines = profiles(volume, along(points, normals, offsets))
    return _normalised(sliding_window_view(lines, 2 * len(SAMPLES) - 1, axis=1)[..., ::2])


def _search(
    scales: Scales,
    models: Sequence[ProfileModel],
    level: int,
    reach: int,
    mesh: Mesh,
    vertices: Array,
) -> tuple[Array, Array, Array]:
    """Each vertex's normal, its best shift along that, and how sure that is."""
    model, points, normals = (
        models[level],
        mesh.vertices[vertices],
        smoothed_normals(mesh)[vertices],
    )
    odds = model.odds(windows(scales, level, points, normals, reach), vertices)
    shifts = STEPS[level] * np.arange(-2 * reach, 2 * reach + 1) / 2
    weights = special.softmax(odds, axis=1)
    shift = weights @ shifts
    variance = weights @ shifts**2 - shift**2
    sureness = special.expit(odds.max(1) - 1) / (1 + variance / STEPS[level] ** 2)
    return normals, shift, sureness * within(scales.fine.grid, points, STEPS[level])


def shifted_to_best(fit: ShapeFit, model: ProfileModel, scales: Scales, reach: Array) -> ShapeFit:
    """Try every shift within `reach` mm along x, y and z, at the middle level."""
    grid = Grid.covering(np.array([-reach, reach]), 1.5)
    shifts, vertices = (
        grid.points(np.argwhere(np.ones(grid.shape, bool))),
        sample_indices(len(fit.mesh.vertices), 150),
    )
    lines = along(
        fit.mesh.vertices[vertices], smoothed_normals(fit.mesh)[vertices], STEPS[1] * SAMPLES
    )
    samples = _normalised(profiles(scales.medium, lines[:, None] + shifts[:, None]))
    matrix = fit.matrix.copy()
    matrix[:3, 3] += shifts[np.logaddexp(0, model.odds(samples, vertices)).sum(0).argmax()]
    return ShapeFit(fit.model, matrix, fit.weights)


def _normalised(samples: Array) -> Array:
    samples = np.minimum(samples, 1.5)
    return samples / (samples.mean(-1, keepdims=True) + 0.25)


def fitted(
    fit: ShapeFit, models: Sequence[ProfileModel], scales: Scales,
    rounds: Sequence[tuple[int, int, float]],
) -> tuple[Mesh, float]:  # fmt: skip
    """Search from coarse to fine, and at last let the surface leave the model a little.

    Also returns how surely the profiles in the scan lay on a surface before that.
    """
    count = len(fit.mesh.vertices)
    vertices = sample_indices(count, max(count // 4, 1000))
    for level, reach, trust in rounds:
        for _ in range(2):
            normals, shift, sureness = _search(scales, models, level, reach, fit.mesh, vertices)
            robust = 1 / (1 + (shift / (0.6 * reach * STEPS[level])) ** 2)
            fit = fit.towards(vertices, normals, shift, trust * sureness * robust)
    mesh, support = fit.mesh, sureness.sum() / max(np.count_nonzero(sureness), 1)
    for reach in RELAXATIONS:
        normals, shift, sureness = _search(scales, models, 2, reach, mesh, np.arange(count))
        spread = mesh.smoothed(np.column_stack([shift * sureness, sureness]), reach - 1)
        mesh = mesh.with_vertices(
            mesh.vertices + (spread[:, 0] / (spread[:, 1] + 0.02))[:, None] * normals
        )
    return mesh, float(support)
