"""The first stage: find the joint and its side."""

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.io.model_file import Model
from kneecart.methods.auto import layout
from kneecart.methods.auto.runtime import Network, network_axes, softmax
from kneecart.methods.base import Outline
from kneecart.resample import averaged, resample
from kneecart.volume import Grid, Volume

WIDEST_VIEW = 600.0  # mm


def find_outline(image: Volume, model: Model) -> Outline:
    """Run the coarse network on an upright scan and on its mirror image, and combine the two.

    A mirrored scan therefore gives exactly the mirrored outline and the opposite side.
    """
    extent = image.grid.spacing * image.grid.shape
    if extent.max() > WIDEST_VIEW:
        raise KneeCartError(
            f"By its header the scan is {extent.max():.0f} mm across; the limit is "
            f"{WIDEST_VIEW:.0f} mm. Check the voxel size, or crop the scan to the knee."
        )
    small = averaged(image, 0.7 * layout.COARSE_SPACING[0])
    grid = Grid.covering(
        image.grid.corners, layout.COARSE_SPACING, network_axes(image.grid), margin=3,
        multiple=layout.COARSE_MULTIPLE,
    )  # fmt: skip
    inputs = layout.compress(resample(small, grid).array / layout.typical_signal(small.array))
    network = Network(model.networks["coarse"])
    plain = layout.unfold(network(layout.fold(inputs[None])))
    mirrored = layout.unfold(network(layout.fold(inputs[None, ..., ::-1])))[..., ::-1]
    probabilities = softmax((plain[:-1] + mirrored[:-1]) / 2)
    in_knee = probabilities[0] < 0.5
    votes = (plain[-1] - mirrored[-1])[in_knee] / 2
    return Outline(probabilities, grid.affine, float(np.mean(votes)) if votes.size else 0.0)
