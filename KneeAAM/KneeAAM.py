"""The KneeAAM module of 3D Slicer."""

import sys
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# Installed, the shared packages lie beside this file. In a checkout they lie one folder up.
CHECKOUT = Path(__file__).resolve().parent.parent
if (CHECKOUT / "KneeCommon").is_dir() and str(CHECKOUT) not in sys.path:
    sys.path.insert(0, str(CHECKOUT))

from KneeCommon.startup import importOnFirstUse

__getattr__, __dir__ = importOnFirstUse(
    globals(),
    KneeAAMLogic="KneeAAMLib.logic",
    KneeAAMTest="KneeAAMLib.selftest",
    KneeAAMWidget="KneeAAMLib.widget",
)


class KneeAAM(ScriptedLoadableModule):
    """Tells Slicer about the module."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Knee Appearance Model"
        parent.categories = ["Knee Cartilage"]
        parent.dependencies = [
            "Colors",
            "Markups",
            "Models",
            "Segmentations",
            "Tables",
            "Transforms",
        ]
        parent.contributors = ["KneeCartilage contributors"]
        parent.helpText = (
            "Builds an active appearance model of the cartilage step by step, fits it to a scan, "
            "and fuses it with the k-NN result. For research, not for diagnosis."
        )
        parent.acknowledgementText = (
            "Implements chapter 6 of C. N. Öztürk's doctoral thesis (2016)."
        )
