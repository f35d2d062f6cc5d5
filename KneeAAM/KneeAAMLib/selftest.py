"""KneeAAM's self-test, which needs no download and no main window."""

import numpy as np
import slicer

from KneeCommon.panels.selftest import PanelTest
from KneeCommon.plates import PLATE_LABELS


class KneeAAMTest(PanelTest):
    """Use the built-in model on a simulated knee, by the panel's buttons."""

    def test_fitsAndFusesASimulatedLeftKnee(self) -> None:
        """A mode changes the shape, and both results agree with the exact labels."""
        ui, logic = self.panel.ui, self.panel.logic
        mean, changed = (
            slicer.util.arrayFromModelPoints(logic.showMode([weight], "PC")) for weight in (0, 2)
        )
        self.assertGreater(np.abs(changed - mean).max(), 1)

        volumeNode = logic.loadSample(side="left", withLabels=True)
        ui.inputSelector.setCurrentNode(volumeNode)
        for button, selector, method, least in (
            (ui.fitButton, ui.fittedSelector, "aam", 0.65),
            (ui.fuseButton, ui.fusedSelector, "hybrid", 0.75),
        ):
            self.click(button)
            result = self.resultIn(selector)
            summary = logic.summary(result)
            self.assertEqual((summary["method"], summary["side"]), (method, "left"))
            for plate in PLATE_LABELS:
                self.assertGreater(self.dice(result, plate, volumeNode), least, f"{method} {plate}")
        self.delayDisplay("Test passed")
