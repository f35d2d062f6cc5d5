"""The KneeCartilageSeg module of 3D Slicer."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# Installed, the shared packages lie beside this file. In a checkout they lie one folder up.
CHECKOUT = Path(__file__).resolve().parent.parent
if (CHECKOUT / "KneeCommon").is_dir() and str(CHECKOUT) not in sys.path:
    sys.path.insert(0, str(CHECKOUT))

from KneeCommon.startup import importOnFirstUse, loadTerminology

__getattr__, __dir__ = importOnFirstUse(
    globals(),
    KneeCartilageSegLogic="KneeCartilageSegLib.logic",
    KneeCartilageSegTest="KneeCartilageSegLib.selftest",
    KneeCartilageSegWidget="KneeCartilageSegLib.widget",
)


class KneeCartilageSeg(ScriptedLoadableModule):
    """Tells Slicer about the module."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Knee Cartilage Segmentation"
        parent.categories = ["Knee Cartilage"]
        parent.dependencies = [
            "SampleData",
            "SegmentEditor",
            "Colors",
            "Markups",
            "Models",
            "Segmentations",
            "Tables",
            "Terminologies",
        ]
        parent.contributors = ["KneeCartilage contributors"]
        parent.helpText = (
            "Segments femur, tibia, patella, the four cartilage plates and the menisci in a "
            "fat-suppressed knee MRI, and measures the cartilage. Choose the scan and press Apply, "
            "review the doubtful places, and press Measure. For research, not for diagnosis."
        )
        parent.acknowledgementText = (
            "The built-in models learned from scans simulated from label maps by Woo, Engstrom, "
            "Baresic, Fripp, Crozier and Chandra, drawn on Osteoarthritis Initiative scans."
        )
        slicer.app.connect("startupCompleted()", self.onStartupCompleted)

    def onStartupCompleted(self) -> None:
        """Register our terms and our sample with the modules that list them."""
        import SampleData  # noqa: PLC0415 - may be loaded after this module

        loadTerminology()
        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="Knee Cartilage",
            sampleName="Simulated knee",
            uris="",
            fileNames="SimulatedKnee.nrrd",
            nodeNames="Simulated knee",
            customDownloader=_loadSample,
            thumbnailFileName=self.resourcePath("Icons/KneeCartilageSeg.png"),
        )


def _loadSample(_source: Any) -> Any:
    return __getattr__("KneeCartilageSegLogic")().loadSample(seed=None)
