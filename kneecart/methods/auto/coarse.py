"""The first stage: find the joint and its side."""

import numpy as np

from kneecart.classes import ClassMaps
from kneecart.errors import KneeCartError
from kneecart.io.model_file import Model
from kneecart.methods.auto import layout
from kneecart.methods.auto.runtime import Network, softmax
from kneecart.methods.base import Outline
from kneecart.methods.intake import typical_signal
from kneecart.resample import interpolated
from kneecart.volume import Array, Grid, Volume

WIDEST_VIEW = 600.0  # mm


class CoarseNetwork:
    """A model's first network, ready to look at a scan from several directions."""

    def __init__(self, model: Model) -> None:
        self._layout = layout.Layout.of(model, "coarse")
        self._network = Network(model.networks["coarse"])

    def outline(self, image: Volume) -> Outline:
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
        grid = Grid.covering(image.grid.corners, spacing, margin=3, multiple=layout.COARSE_MULTIPLE)
        inputs = layout.compress(interpolated(image, grid) / typical_signal(image.array))
        plain = layout.unfold(self._network(layout.fold(inputs[None])))
        mirrored = layout.unfold(self._network(layout.fold(inputs[None, ..., ::-1])))[..., ::-1]
        probabilities = softmax((plain[:-1] + mirrored[:-1]) / 2)
        in_knee = probabilities[0] < 0.5
        lateral = (plain[-1] + mirrored[-1])[in_knee] / 2
        leftness = _leftness(lateral, np.nonzero(in_knee)[2] * spacing[2])
        return Outline(ClassMaps(probabilities, grid.affine, self._layout.classes), leftness)


def _leftness(lateral: Array, across: Array) -> float:
    """How much more lateral the half towards the patient's left looks, in log-odds."""
    if not lateral.size:
        return 0.0
    towards_left = np.clip((across - across.mean()) / 15, -1, 1)
    towards_left -= towards_left.mean()
    return float(lateral @ towards_left / max(np.abs(towards_left).sum(), 1))
