"""KneeCartilageSeg's self-test, which needs no download and no main window."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from KneeCartilageSegLib.logic import KneeCartilageSegLogic
from KneeCommon.nodes.segments import SEGMENT_IDS


class KneeCartilageSegTest(ScriptedLoadableModuleTest):
    """Segment a simulated knee and compare with its exact labels."""

    def setUp(self) -> None:
        """Start from an empty scene."""
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        """Called by the Reload and Test button."""
        self.setUp()
        self.test_segmentsASimulatedLeftKnee()

    def test_segmentsASimulatedLeftKnee(self) -> None:
        """Every structure is found, and the side."""
        logic = KneeCartilageSegLogic()
        volumeNode = logic.loadSample(side="left", withLabels=True)
        result = logic.segment(volumeNode)
        self.assertEqual(logic.summary(result)["side"], "left")
        for key in SEGMENT_IDS:
            predicted, truth = (
                slicer.util.arrayFromSegmentBinaryLabelmap(node, key, volumeNode) > 0
                for node in (result, volumeNode.GetNodeReference("KneeCartilage.labels"))
            )
            dice = 2 * (predicted & truth).sum() / (predicted.sum() + truth.sum())
            # The sample's menisci are invented wedges, with no edge towards the capsule.
            self.assertGreater(dice, 0.6 if key in ("MM", "LM") else 0.75, key)
        self.delayDisplay("Test passed")
