"""Eigenvalues and eigenvectors of many symmetric 3 x 3 matrices."""

from collections.abc import Sequence

import numpy as np

from kneecart.image.volume import Array

ELEMENTS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
"""The order in which a symmetric matrix's six distinct elements are given."""


def determinant(elements: Sequence[Array]) -> Array:
    """Compute determinants by the rule of Sarrus, from six arrays in the order of `ELEMENTS`."""
    a, b, c, d, e, f = elements
    return a * (b * c - f * f) + d * (2 * e * f - d * c) - b * e * e


def eigenvalues(elements: Sequence[Array]) -> Array:
    """Compute the eigenvalues `(3, n)`, ascending, from six arrays `(n,)` ordered as `ELEMENTS`.

    The characteristic cubic is solved in closed form, by its trigonometric solution.
    """
    a, b, c, d, e, f = (element.astype(np.float64) for element in elements)
    mean = (a + b + c) / 3
    a, b, c = a - mean, b - mean, c - mean
    spread = np.sqrt((a * a + b * b + c * c + 2 * (d * d + e * e + f * f)) / 6)
    cosine = determinant((a, b, c, d, e, f)) / np.maximum(2 * spread**3, 1e-300)
    angle = np.arccos(np.clip(cosine, -1, 1)) / 3
    largest, smallest = 2 * spread * np.cos(angle), 2 * spread * np.cos(angle + 2 * np.pi / 3)
    return mean + np.stack([smallest, -smallest - largest, largest])


def eigenvectors(elements: Sequence[Array]) -> Array:
    """Compute unit eigenvectors `(vector, component, n)`, in the order of `eigenvalues`.

    An eigenvector's sign is arbitrary, so each is turned to make its largest component positive.
    """
    matrices = np.empty((len(elements[0]), 3, 3))
    for (row, column), element in zip(ELEMENTS, elements, strict=True):
        matrices[:, row, column] = matrices[:, column, row] = element
    vectors = np.linalg.eigh(matrices)[1].transpose(2, 1, 0)
    return vectors * np.sign(np.take_along_axis(vectors, np.abs(vectors).argmax(1)[:, None], 1))
