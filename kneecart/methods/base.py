"""What every method is given and gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from kneecart.orientation import MIRROR
from kneecart.structures import MERGED_LABELS
from kneecart.volume import Array, Volume


@dataclass(frozen=True)
class Outline:
    """The coarse network's view of a knee."""

    probabilities: Array
    """`(class, z, y, x)`, with the classes of `MERGED_LABELS`."""
    affine: Array
    leftness: float
    """Log-odds that this is a left knee."""

    @property
    def labels(self) -> Volume:
        """The most probable structure, with both tibial plates as MTC."""
        classes = self.probabilities.argmax(0)
        return Volume(classes.choose(MERGED_LABELS).astype("uint8"), self.affine)

    def mirrored(self) -> "Outline":
        """The outline of the mirrored scan."""
        affine = self.labels.grid.part((slice(None), slice(None), slice(None, None, -1))).affine
        return Outline(self.probabilities[..., ::-1], MIRROR @ affine, -self.leftness)


@dataclass(frozen=True)
class Knee:
    """An upright right knee, with finite float32 signal."""

    image: Volume
    outline: Outline | None = None
    """Given to models that start from it."""


@dataclass(frozen=True)
class Example:
    """A labelled scan to train on. It is read when needed, so that many fit in memory."""

    name: str
    structures: tuple[int, ...]
    load: Callable[[], tuple[Volume, Volume]]
    """Gives the image, as in `Knee`, and its labels."""


@dataclass(frozen=True)
class Drawing:
    """A method's result on the knee's grid."""

    labels: Array
    structures: tuple[int, ...]
    """What the method looked for, found or not."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Named by-products. Those that are a `Volume` are carried back to the input's grid."""
