"""What every method is given and gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kneecart.classes import ClassMaps
from kneecart.doubt import Doubts
from kneecart.errors import KneeCartError
from kneecart.orientation import MIRROR
from kneecart.scan import Finding
from kneecart.shape.pose import Pose
from kneecart.simulate.mean_knee import joint_poses
from kneecart.structures import Side
from kneecart.volume import Array, Volume


def check_support(name: str, support: float, least: float) -> None:
    """A model's shape looks like a knee wherever it is put, so the scan must bear it out."""
    if not support >= least:
        raise KneeCartError(
            f"No knee was found: the scan does not show what the model took for the {name}. Its "
            "contrast, voxel size or position differs from the scans that the model learned from."
        )


@dataclass(frozen=True)
class Outline:
    """The coarse network's view of a knee."""

    maps: ClassMaps
    leftness: float
    """Log-odds that this is a left knee."""

    @cached_property
    def labels(self) -> Volume:
        """The most probable structure, with both tibial plates as MTC."""
        return self.maps.most_probable()

    @cached_property
    def poses(self) -> dict[int, Pose]:
        """Of femur and tibia on the mean right knee."""
        return joint_poses(self.labels)

    @cached_property
    def mirrored(self) -> "Outline":
        """The outline of the mirrored scan."""
        affine = self.labels.grid.part((slice(None), slice(None), slice(None, None, -1))).affine
        maps = ClassMaps(self.maps.values[..., ::-1], MIRROR @ affine, self.maps.classes)
        return Outline(maps, -self.leftness)


@dataclass(frozen=True)
class Knee:
    """An upright right knee, with finite float32 signal."""

    image: Volume
    outline: Outline | None = None
    """Given to models that start from it."""
    known: Volume | None = None
    """A training scan's labels, whose bones stand in for the outline."""

    @property
    def bones(self) -> Volume | None:
        """Labels with the bones roughly in place."""
        return self.outline.labels if self.outline else self.known


@dataclass(frozen=True)
class Example:
    """A labelled scan to train on. It is read when needed, so that many fit in memory."""

    name: str
    structures: tuple[int, ...]
    load: Callable[[], tuple[Volume, Volume]]
    """Gives the image, as in `Knee`, and its labels."""
    side: Side = "right"
    """Before it was turned."""


@dataclass(frozen=True)
class Drawing:
    """A method's result on the knee's grid."""

    labels: Array
    structures: tuple[int, ...]
    """What the method looked for, found or not."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Named by-products. A `Volume` or a `Mesh` is carried back to the input's grid and side."""
    findings: tuple[Finding, ...] = ()
    doubts: Doubts = field(default_factory=dict)
