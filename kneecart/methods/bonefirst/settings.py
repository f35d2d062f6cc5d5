"""Settings of `logismos` and `bci`."""

from dataclasses import dataclass
from typing import Any, Literal

from kneecart.settings import optional_input, setting


@dataclass(frozen=True)
class BoneFirstTraining:
    """How `logismos` and `bci` learn."""

    start: Literal["paper", "network"] = setting(
        "paper", "Find the bones as the paper does, or with the built-in coarse network."
    )


@dataclass(frozen=True)
class LogismosSettings:
    """How `logismos` segments."""

    smoothness: float = setting(
        0.9, "By how many mm a surface may step between neighbouring columns.", 0.3, 5
    )
    thickest: float = setting(7.0, "The thickest cartilage, in mm.", 1, 8)
    surfaces: bool = setting(False, "Also give the six surfaces.")
    keep_graph: bool = setting(False, "Also give the graph, for corrections.")
    graph: Any = optional_input("state", "The kept graph of this scan, to solve again.")
    bone_points: Any = optional_input("points", "Points that a bone's surface must pass through.")
    cartilage_points: Any = optional_input("points", "Points on a cartilage's outer surface.")


@dataclass(frozen=True)
class BciSettings:
    """How `bci` segments."""

    search: Literal["learned", "paper"] = setting(
        "learned", "The outer edge by learned weights of more terms, or by the paper's two."
    )
    surfaces: bool = setting(False, "Also give the six surfaces.")
