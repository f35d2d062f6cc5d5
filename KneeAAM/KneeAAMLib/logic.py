"""KneeAAM's actions on MRML nodes, for the panel, the console and scripts."""

from KneeAAMLib.atlasLogic import AtlasLogic
from KneeAAMLib.fitLogic import FitLogic
from KneeAAMLib.modelLogic import ModelLogic


class KneeAAMLogic(AtlasLogic, ModelLogic, FitLogic):
    """The appearance model's steps, beside `KneeLogic`'s `segment`, `train` and `loadSample`.

    A `plate` is FC, MTC, LTC or PC, and `pairs` are scalar volumes with their segmentation or label
    map nodes. A `model` is a file of `aam` or `hybrid`; by default, the built-in one.
    """
