"""Settings of the `hybrid` method, beyond those of `aam`."""

from dataclasses import dataclass
from typing import Literal

from kneecart.methods.aam.settings import AamSettings, AamTraining
from kneecart.settings import setting


@dataclass(frozen=True)
class HybridSettings(AamSettings):
    """How `hybrid` segments."""

    fusion: Literal["learned", "intersection"] = setting(
        "learned", "A classifier on both results, or the voxels that both hold."
    )
    fusion_threshold: float = setting(
        0.45, "The fused probability that makes a voxel cartilage.", 0.01, 0.99
    )
    knn_weight: float = setting(0.0, "The share of k-NN's own vote in that probability.", 0, 1)
    tibial_fluid: float = setting(
        1.5, "No voxel is tibial cartilage that has this many times the plate's signal.", 1, 10
    )


@dataclass(frozen=True)
class HybridTraining(AamTraining):
    """How `hybrid` learns."""

    folds: int = setting(3, "Of the cross-validation whose results the fusion learns from.", 2, 20)
    penalty: float = setting(
        0.5, "On the fusion's weights. More suits scans that are unlike those learned from.", 0, 100
    )
