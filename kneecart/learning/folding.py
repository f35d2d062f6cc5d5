"""How volumes enter and leave a network."""

import numpy as np

from kneecart.image.volume import Array

Patch = tuple[Array, Array]
"""Folded network input, and the folded share of each class in each voxel."""


def compress(relative: Array) -> Array:
    """Network input from signal relative to the typical one. The root spreads the dark tissues."""
    return (np.sqrt(np.clip(relative, 0, 6)) * 2 - 1.4).astype(np.float32)


def fold(array: Array) -> Array:
    """`(c, z, y, x)` to `(8c, z/2, y/2, x/2)`: the networks work on blocks of 2 x 2 x 2 voxels."""
    c, z, y, x = array.shape
    blocks = array.reshape(c, z // 2, 2, y // 2, 2, x // 2, 2)
    return blocks.transpose(0, 2, 4, 6, 1, 3, 5).reshape(8 * c, z // 2, y // 2, x // 2)


def unfold(array: Array) -> Array:
    """The inverse of `fold`."""
    c, z, y, x = array.shape
    blocks = array.reshape(c // 8, 2, 2, 2, z, y, x).transpose(3, 0, 4, 1, 5, 2, 6)
    # Interleaving the two halves is several times faster than one transposed copy.
    return np.stack([*blocks], -1).reshape(c // 8, 2 * z, 2 * y, 2 * x)
