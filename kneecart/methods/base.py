"""What every method is given and gives back."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.orientation import Side
from kneecart.image.volume import Array, Volume
from kneecart.labels.doubt import Doubts
from kneecart.labels.findings import Finding
from kneecart.localise.coarse import CoarseSegmentation
from kneecart.methods.extras import Extras


def check_support(name: str, support: float, least: float) -> None:
    """Refuse a result that the scan does not bear out.

    A shape model or an atlas looks like a knee wherever it is put, so a plausible result proves
    nothing. `support` is the method's own measure of how well the scan agrees with the structure
    `name`. Under `least`, or if it is NaN, this raises a `KneeCartError`.
    """
    if not support >= least:
        raise KneeCartError(
            f"No knee was found: the scan does not show what the model took for the {name}. Its "
            "contrast, voxel size or position differs from the scans that the model learned from."
        )


def check_reference(reference: str | None, names: Collection[str]) -> None:
    """Refuse a setting `reference` that names none of the training knees."""
    if reference and reference not in names:
        raise UsageError(f"The reference is one of {', '.join(names)}; not '{reference}'.")


@dataclass(frozen=True)
class Knee:
    """The scan that a method segments: an upright right knee, with finite float32 signal."""

    image: Volume
    coarse: CoarseSegmentation | None = None
    """The coarse network's segmentation, for models that start from it."""
    known: Volume | None = None
    """A training scan's labels, whose bones stand in for the coarse segmentation."""

    @property
    def bones(self) -> Volume | None:
        """Labels with the bones roughly in place."""
        return self.coarse.labels if self.coarse else self.known


@dataclass(frozen=True)
class TrainingCase:
    """A labelled scan to train on. It is loaded when needed, so that many fit in memory."""

    name: str
    structures: tuple[int, ...]
    """The labels that it holds. A method ignores those that it cannot learn, such as menisci."""
    load: Callable[[], tuple[Volume, Volume]]
    """Gives the scan as an upright right knee, and its labels on the same grid."""
    side: Side = "right"
    """The side before mirroring. The workflows use it; no method does."""


@dataclass(frozen=True)
class Prediction:
    """A method's result on the knee's grid."""

    labels: Array
    """`(z, y, x)` uint8, with the values of `STRUCTURES`."""
    structures: tuple[int, ...]
    """What the model knows and so looked for, found or not. Of any other it says nothing."""
    extras: Extras = field(default_factory=Extras)
    findings: tuple[Finding, ...] = ()
    doubts: Doubts = field(default_factory=dict)
