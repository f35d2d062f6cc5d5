"""Settings of the `hybrid` method, beyond those of `aam`."""

from dataclasses import dataclass
from typing import Literal

from kneecart.methods.aam.settings import AAM_PRESETS, AamSettings, AamTraining
from kneecart.settings import setting


@dataclass(frozen=True)
class HybridSettings(AamSettings):
    """How `hybrid` segments."""

    fusion: Literal["learned", "intersection"] = setting(
        "learned", "A classifier on both results, or the voxels that both hold."
    )


@dataclass(frozen=True)
class HybridTraining(AamTraining):
    """How `hybrid` learns."""

    folds: int = setting(3, "Of the cross-validation whose results the fusion learns from.", 2, 20)


HYBRID_PRESETS = {"thesis": AAM_PRESETS["thesis"] | {"fusion": "intersection"}}
