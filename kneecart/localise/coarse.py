"""Segment a whole scan coarsely, to find the joint and its side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kneecart.anatomy.mean_knee import joint_poses
from kneecart.errors import KneeCartError
from kneecart.image.intensity import typical_signal
from kneecart.image.masks import erode, largest_component
from kneecart.image.orientation import MIRROR
from kneecart.image.resample import interpolate
from kneecart.image.volume import Array, Grid, Volume
from kneecart.io.model_file import Model
from kneecart.io.network_layout import Layout
from kneecart.labels.classes import ClassMaps
from kneecart.labels.structures import BONES, PLATES_OF
from kneecart.learning.folding import compress, fold, unfold
from kneecart.learning.onnx_network import Network, softmax
from kneecart.shape.pose import Pose

SIDE_MULTIPLE = 16  # the network folds its input, and then halves it three times

WIDEST_VIEW = 600.0  # mm


@dataclass(frozen=True)
class CoarseSegmentation:
    """The coarse network's view of a knee."""

    maps: ClassMaps
    leftness: float
    """Log-odds that this is a left knee."""

    @cached_property
    def labels(self) -> Volume:
        """The most probable structure, with both tibial plates as MTC."""
        return self.maps.most_probable()

    @cached_property
    def bones(self) -> dict[int, Array]:
        """The probability of each bone or its cartilage, without wrap-around's stray pieces."""
        bones = {bone: self.maps[bone] + self.maps[PLATES_OF[bone][0]] for bone in BONES}
        return {
            bone: share * ~erode(~largest_component(share > 0.4), 2, outside=True)
            for bone, share in bones.items()
        }

    @cached_property
    def poses(self) -> dict[int, Pose]:
        """Of femur and tibia on the mean right knee."""
        return joint_poses(self.labels)

    @cached_property
    def mirrored(self) -> "CoarseSegmentation":
        """The outline of the mirrored scan."""
        affine = self.labels.grid.crop((slice(None), slice(None), slice(None, None, -1))).affine
        maps = ClassMaps(self.maps.values[..., ::-1], MIRROR @ affine, self.maps.classes)
        return CoarseSegmentation(maps, -self.leftness)


class CoarseNetwork:
    """A model's first network, ready to look at a scan from several directions."""

    def __init__(self, model: Model) -> None:
        self._layout = Layout.of(model, "coarse")
        self._network = Network(model.networks["coarse"])

    def segment(self, image: Volume) -> CoarseSegmentation:
        """Run on an upright knee of about 1.4 mm voxels and on its mirror image, and combine both.

        A mirrored scan therefore gives exactly the mirrored outline and the opposite side.
        """
        extent = image.grid.spacing * image.grid.shape
        if extent.max() > WIDEST_VIEW:
            raise KneeCartError(
                f"By its header the scan is {extent.max():.0f} mm across; the limit is "
                f"{WIDEST_VIEW:.0f} mm. Check the voxel size, or crop the scan to the knee."
            )
        spacing = self._layout.spacing
        grid = Grid.covering(image.grid.corners, spacing, margin=3, multiple=SIDE_MULTIPLE)
        inputs = compress(interpolate(image, grid) / typical_signal(image.array))
        plain = unfold(self._network(fold(inputs[None])))
        mirrored = unfold(self._network(fold(inputs[None, ..., ::-1])))[..., ::-1]
        probabilities = softmax((plain[:-1] + mirrored[:-1]) / 2)
        in_knee = probabilities[0] < 0.5
        lateral = (plain[-1] + mirrored[-1])[in_knee] / 2
        leftness = _leftness(lateral, np.nonzero(in_knee)[2] * spacing[2])
        return CoarseSegmentation(
            ClassMaps(probabilities, grid.affine, self._layout.classes), leftness
        )


def _leftness(lateral: Array, across: Array) -> float:
    """How much more lateral the half towards the patient's left looks, in log-odds."""
    if not lateral.size:
        return 0.0
    towards_left = np.clip((across - across.mean()) / 15, -1, 1)
    towards_left -= towards_left.mean()
    return float(lateral @ towards_left / max(np.abs(towards_left).sum(), 1))
