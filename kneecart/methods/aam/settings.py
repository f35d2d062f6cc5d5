"""Settings of the `aam` method, beyond those of the `knn` result that it starts from."""

from dataclasses import dataclass
from typing import Any

from kneecart.methods.knn.settings import PRESETS, KnnSettings, KnnTraining
from kneecart.settings import optional_input, setting

# Five dilations by a ball five pixels across, at the thesis's pixels of 0.365 mm.
CLOSING_RADIUS = 3.65


@dataclass(frozen=True)
class AamSettings(KnnSettings):
    """How `aam` segments."""

    flexibility: float = setting(
        1.0, "Of the smooth modes beyond the learned ones; 0 is the thesis's model.", 0, 5
    )
    robust: bool = setting(True, "Let the fit span holes and ignore spurs.")
    joint: bool = setting(True, "Constrain each plate's fit by where the other plates lie.")
    lost_tissue: bool = setting(
        False, "Also give the parts of the fitted plates that the segmentation lacks."
    )
    surfaces: bool = setting(False, "Also give each fitted plate's surface.")


@dataclass(frozen=True)
class AamTraining(KnnTraining):
    """How `aam` learns."""

    closing: float = setting(
        CLOSING_RADIUS, "The radius in mm of the ball that closes the atlases.", 0, 10
    )
    reference: str = setting("", "The name of the reference knee; by default the most typical.")
    landmarks: Any = optional_input("points", "Landmarks on the named reference's plates.")


AAM_PRESETS = {"thesis": PRESETS["thesis"] | {"flexibility": 0.0, "robust": False, "joint": False}}
