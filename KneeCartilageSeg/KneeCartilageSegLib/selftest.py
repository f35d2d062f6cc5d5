"""KneeCartilageSeg's self-test, which needs no download and no main window."""

import numpy as np
import slicer

from KneeCommon.kneeLogic import SAMPLE_LABELS
from KneeCommon.nodes.segments import SEGMENT_IDS
from KneeCommon.nodes.tables import readColumn
from KneeCommon.panels.selftest import PanelTest

REGIONS = {"MTC": "MT", "LTC": "LT", "PC": "P"}  # the table's row for a plate


class KneeCartilageSegTest(PanelTest):
    """Segment and measure a simulated knee by the panel's buttons, against its exact labels."""

    def test_segmentsAndMeasuresASimulatedLeftKnee(self) -> None:
        """Every structure is found, and the side; the plates have their volume and thickness."""
        ui, logic = self.panel.ui, self.panel.logic
        volumeNode = logic.loadSample(side="left", withLabels=True)
        ui.inputSelector.setCurrentNode(volumeNode)
        self.click(ui.applyButton)
        result = self.resultIn(ui.outputSelector)
        self.assertEqual(logic.summary(result)["side"], "left")
        for key in SEGMENT_IDS:
            # The sample's menisci are invented wedges, with no edge towards the capsule.
            least = 0.6 if key in ("MM", "LM") else 0.75
            self.assertGreater(self.dice(result, key, volumeNode), least, key)

        self.click(ui.measureButton)
        table = self.resultIn(ui.measureTableSelector)
        for key, region in REGIONS.items():
            row = readColumn(table, "region").index(region)
            volume, area, thickness = (
                readColumn(table, name)[row] for name in ("VC [mm3]", "tAB [cm2]", "ThCtAB [mm]")
            )
            exact = slicer.util.arrayFromSegmentBinaryLabelmap(
                volumeNode.GetNodeReference(SAMPLE_LABELS), key, volumeNode
            )
            exactVolume = np.count_nonzero(exact) * np.prod(volumeNode.GetSpacing())
            self.assertAlmostEqual(volume / exactVolume, 1, delta=0.25, msg=key)
            # A plate is a sheet, so its thickness is about its volume over its area.
            self.assertAlmostEqual(thickness * 100 * area / exactVolume, 1, delta=0.3, msg=key)
        self.delayDisplay("Test passed")
