"""The classes that a network tells apart or the simulator paints, and maps of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kneecart.image.volume import Array, Grid, Volume
from kneecart.labels.structures import BONES, LABEL_OF, STRUCTURES

CERTAIN = 255
"""A probability of 1, where probabilities are kept as bytes."""

DEFECT = "defect"
"""The fluid that stands in the place of cartilage over bare bone. It gets no label."""


@dataclass(frozen=True)
class Classes:
    """The classes after the background, each as the keys of the structures in it.

    A medial and a lateral structure look alike from close by. They share a class, which goes by
    the medial one's label until `split_compartments` tells them apart.
    """

    keys: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, keys: Sequence[Sequence[str]]) -> "Classes":
        """From lists, as JSON gives them."""
        return cls(tuple(map(tuple, keys)))

    @property
    def labels(self) -> Array:
        """The label of the background and of each class."""
        return np.array([0, *(LABEL_OF.get(group[0], 0) for group in self.keys)], np.uint8)

    @property
    def structures(self) -> tuple[int, ...]:
        """The labels of all structures in these classes."""
        return tuple(sorted(LABEL_OF[k] for group in self.keys for k in group if k in LABEL_OF))

    @property
    def bulky(self) -> tuple[int, ...]:
        """The channels of the background and the bones."""
        return (0, *(channel for channel, label in enumerate(self.labels) if label in BONES))

    def channel(self, key: str) -> int | None:
        """Where a structure or `DEFECT` is found, with the background as 0."""
        return next((n for n, group in enumerate(self.keys, 1) if key in group), None)


@dataclass(frozen=True)
class ClassMaps:
    """Each class's probability or share in each voxel, `(1 + classes, z, y, x)`."""

    values: Array
    affine: Array
    classes: Classes

    @property
    def grid(self) -> Grid:
        """Of each map."""
        return Grid(self.values.shape[1:], self.affine)

    def __getitem__(self, label: int) -> Array:
        """A view of the map of the class that holds a structure."""
        key = STRUCTURES[label].key
        if (channel := self.classes.channel(key)) is None:
            raise KeyError(key)
        return self.values[channel]

    def most_probable(self) -> Volume:
        """The label of each voxel's largest class."""
        return Volume(self.classes.labels[self.values.argmax(0)], self.affine)


def with_background(shares: Array) -> Array:
    """Shares of classes `(classes, z, y, x)`, with what they leave as a first one."""
    return np.concatenate([np.maximum(1 - shares.sum(0, keepdims=True), 0), shares])
