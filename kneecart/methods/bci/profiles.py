"""How the scan looks across a bone's surface, for the active shape model.

A profile is the signal along a vertex's normal. It is modelled at three levels, coarse to fine.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.cluster.vq import kmeans2

from kneecart.image.volume import Array
from kneecart.learning.stored import StoredArrays
from kneecart.methods.bonefirst.scales import ScaleSpace
from kneecart.shape.mesh import Mesh, dot, sample_indices
from kneecart.shape.profiles import points_along, sample_profiles

SAMPLES = np.arange(-5, 4)
"""A profile's offsets, in steps. More of them lie inside the bone, where all look alike."""
STEPS = (1.8, 0.9, 0.45)  # mm, at each of the three levels
GROUPS = 16  # of vertices that share a covariance, which a few scans cannot give for each
TAILS = 6  # degrees of freedom; lesions and vessels make the tails heavier than a Gaussian's


@dataclass(frozen=True)
class ProfileModel(StoredArrays):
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
    return normalise_profiles(sliding_window_view(lines, 2 * len(SAMPLES) - 1, axis=1)[..., ::2])


def normalise_profiles(samples: Array) -> Array:
    """Make profiles `(..., SAMPLES)` alike whatever the coil's gain, with bright fluid clipped."""
    samples = np.minimum(samples, 1.5)
    return samples / (samples.mean(-1, keepdims=True) + 0.25)
