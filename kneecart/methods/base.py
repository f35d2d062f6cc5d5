"""What every method is given and gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Array, Volume
from kneecart.labels.doubt import Doubts
from kneecart.labels.findings import Finding
from kneecart.localise.coarse import CoarseSegmentation
from kneecart.methods.extras import Extras


def check_support(name: str, support: float, least: float) -> None:
    """A model's shape looks like a knee wherever it is put, so the scan must bear it out."""
    if not support >= least:
        raise KneeCartError(
            f"No knee was found: the scan does not show what the model took for the {name}. Its "
            "contrast, voxel size or position differs from the scans that the model learned from."
        )


@dataclass(frozen=True)
class Knee:
    """An upright right knee, with finite float32 signal."""

    image: Volume
    coarse: CoarseSegmentation | None = None
    """Given to models that start from it."""
    known: Volume | None = None
    """A training scan's labels, whose bones stand in for the outline."""

    @property
    def bones(self) -> Volume | None:
        """Labels with the bones roughly in place."""
        return self.coarse.labels if self.coarse else self.known


@dataclass(frozen=True)
class TrainingCase:
    """A labelled scan to train on. It is read when needed, so that many fit in memory."""

    name: str
    structures: tuple[int, ...]
    load: Callable[[], tuple[Volume, Volume]]
    """Gives the image, as in `Knee`, and its labels."""
    side: Side = "right"
    """Before it was turned."""


@dataclass(frozen=True)
class Prediction:
    """A method's result on the knee's grid."""

    labels: Array
    structures: tuple[int, ...]
    """What the method looked for, found or not."""
    extras: Extras = field(default_factory=Extras)
    findings: tuple[Finding, ...] = ()
    doubts: Doubts = field(default_factory=dict)
