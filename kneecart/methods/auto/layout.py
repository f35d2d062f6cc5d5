"""What the two networks take and give; shared by training and segmentation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from kneecart.classes import Classes
from kneecart.io.model_file import Model
from kneecart.simulate.render import TISSUES
from kneecart.volume import Array

COARSE_MULTIPLE, FINE_MULTIPLE = 16, 8
"""The sides of an input must be multiples of these."""


@dataclass(frozen=True)
class Layout:
    """What one network takes and gives. A model states it for each of its networks."""

    spacing: tuple[float, ...]
    """Of its grid in mm: superior, posterior, left."""
    inputs: tuple[str, ...]
    """The signal, which is folded into eight channels, and then the hints, one channel each."""
    classes: Classes

    @classmethod
    def of(cls, model: Model, network: str) -> "Layout":
        """As a model states it."""
        stated = model.values["layouts"][network]
        return cls(tuple(stated["spacing"]), tuple(stated["inputs"]), Classes.of(stated["classes"]))

    def as_json(self) -> dict[str, Any]:
        """For a model's `values`."""
        return {"spacing": self.spacing, "inputs": self.inputs, "classes": self.classes.keys}


# Those that training makes patches for.
COARSE = Layout((2.0, 2.0, 2.0), ("signal over tissue",), Classes(TISSUES.keys[:6]))
FINE = Layout(
    (0.5, 0.5, 0.7),
    ("signal over cartilage", "femur", "tibia", "patella", "articular femur", "articular tibia"),
    TISSUES,
)


def compress(relative: Array) -> Array:
    """Network input from signal relative to the typical one. The root spreads the dark tissues."""
    return (np.sqrt(np.clip(relative, 0, 6)) * 2 - 1.4).astype(np.float32)


def soften(hints: Array) -> Array:
    """Blur the fine network's maps of the bones, so that it takes its edges from the scan."""
    return ndimage.gaussian_filter(hints, (0, 1, 1, 0.7))


def fold(array: Array) -> Array:
    """`(c, z, y, x)` to `(8c, z/2, y/2, x/2)`: the networks work on blocks of 2 x 2 x 2 voxels."""
    c, z, y, x = array.shape
    blocks = array.reshape(c, z // 2, 2, y // 2, 2, x // 2, 2)
    return blocks.transpose(0, 2, 4, 6, 1, 3, 5).reshape(8 * c, z // 2, y // 2, x // 2)


def unfold(array: Array) -> Array:
    """The inverse of `fold`."""
    c, z, y, x = array.shape
    blocks = array.reshape(c // 8, 2, 2, 2, z, y, x)
    return blocks.transpose(0, 4, 1, 5, 2, 6, 3).reshape(c // 8, 2 * z, 2 * y, 2 * x)
