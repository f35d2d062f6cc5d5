"""From four grown regions to one label map (thesis section 4.1.4.3)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kneecart.image.masks import main_components
from kneecart.image.volume import Array, Box
from kneecart.labels.structures import FC, LTC, MTC, PC

CLAIM_ORDER = (LTC, MTC, FC, PC)
"""Of two equally probable claims, the earlier keeps the voxel."""


@dataclass(frozen=True)
class Claim:
    """The voxels that one plate's classifier claims, and their probabilities, within `box`."""

    box: Box
    region: Array
    probability: Array


def resolve_overlaps(
    claims: Mapping[int, Claim], shape: tuple[int, ...], smallest_share: float
) -> Array:
    """Merge the plates' claims into a uint8 label map of `shape`.

    A voxel that several plates claim goes to the most probable. That can cut pieces off a plate, so
    connected components under `smallest_share` of the plate's largest are then removed.
    """
    labels, best = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
    for plate in (plate for plate in CLAIM_ORDER if plate in claims):
        claim = claims[plate]
        wins = claim.region & (claim.probability > best[claim.box])
        labels[claim.box][wins] = plate
        best[claim.box][wins] = claim.probability[wins]
    for plate, claim in claims.items():
        mask = labels[claim.box] == plate
        labels[claim.box][mask & ~main_components(mask, smallest_share)] = 0
    return labels
