"""The KneeFeatureDetect module of 3D Slicer."""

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
    KneeFeatureDetectLogic="KneeFeatureDetectLib.logic",
    KneeFeatureDetectTest="KneeFeatureDetectLib.selftest",
    KneeFeatureDetectWidget="KneeFeatureDetectLib.widget",
    Source="KneeFeatureDetectLib.source",
)


class KneeFeatureDetect(ScriptedLoadableModule):
    """Tells Slicer about the module."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Knee Feature Detection"
        parent.categories = ["Knee Cartilage"]
        parent.dependencies = ["Markups", "Segmentations", "Tables"]
        parent.contributors = ["KneeCartilage contributors"]
        parent.helpText = (
            "Finds Marr-Hildreth edges, Harris corners and LoG interest points in 3-D: in any "
            "scalar volume, in the shape of a segment, or in a volume masked by a segment."
        )
        parent.acknowledgementText = (
            "Implements chapter 5 of C. N. Öztürk's doctoral thesis (2016)."
        )
