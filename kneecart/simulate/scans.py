"""Whole simulated scans with their exact labels."""

from dataclasses import dataclass

import numpy as np

from kneecart.anatomy.fields import Anatomy
from kneecart.image.orientation import Side, mirroring
from kneecart.image.resample import along_axis, box_weights
from kneecart.image.volume import Grid, Volume
from kneecart.labels.classes import ClassMaps, with_background
from kneecart.labels.compartments import split_compartments
from kneecart.simulate.acquisition import acquire
from kneecart.simulate.canvas import Canvas
from kneecart.simulate.contrast import Contrast, random_contrast
from kneecart.simulate.render import TISSUES, Scene, random_pose

THICKEST_PAINTED_SLICE = 1.6  # mm; thicker slices are averaged from several
SCANNER_UNITS = 500


@dataclass(frozen=True)
class Protocol:
    """A sagittal acquisition. Lengths are in mm, in the order superior, posterior, left."""

    sequence: str | Contrast = "dess"
    """A family of sequences to draw the tissues' signals from, or those signals."""
    voxel: tuple[float, float, float] = (0.55, 0.55, 1.0)
    field_of_view: tuple[float, float, float] = (130, 125, 104)
    noise: float = 0.04
    """SD relative to the signal of cartilage."""
    wear: float = 0.15
    """The chance that a bone's cartilage is partly or wholly worn."""
    motion: float = 0.0
    """SD in mm of the knee's position during the scan."""
    oddities: bool = True
    """Marrow lesions, uneven cartilage and stray blobs, which make a trained model robust."""


def simulate_scan(
    anatomy: Anatomy, seed: int, protocol: Protocol = Protocol(), side: Side = "right"
) -> tuple[Volume, Volume]:
    """A scan of a random variant of the knee in a random position, and its labels."""
    rng = np.random.default_rng(seed)
    shape = np.round(np.divide(protocol.field_of_view, protocol.voxel)).astype(int)
    layers = 2 * int(np.ceil((protocol.voxel[2] / THICKEST_PAINTED_SLICE - 1) / 2)) + 1
    painted = Grid.around(
        rng.normal([0, -8, 12], 2),
        shape * [1, 1, layers],
        np.divide(protocol.voxel, [1, 1, layers]),
        random_pose(rng, degrees=3, scaling=0.03),
    )
    canvas = Canvas(painted, rng, oddities=protocol.oddities)
    sequence = protocol.sequence
    contrast = random_contrast(sequence, rng) if isinstance(sequence, str) else sequence
    shares = Scene(anatomy, canvas, contrast, protocol.wear).paint()
    image = acquire(canvas, np.zeros(3), protocol.noise * np.sqrt(layers), protocol.motion)
    image = along_axis(box_weights(image.shape[2], np.arange(shape[2]) * layers, layers), image, 2)
    shares = with_background(shares[..., layers // 2 :: layers])

    affine = Grid.around([0, 0, 0], shape, protocol.voxel).affine
    labels = split_compartments(ClassMaps(shares, affine, TISSUES).most_probable())
    image = np.clip(image * SCANNER_UNITS, 0, 32767).astype(np.int16)
    affine = mirroring(side) @ affine
    return Volume(image, affine), Volume(labels, affine)
