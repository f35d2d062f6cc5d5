"""What the modules' self-tests share. They work through the panel, as a user does."""

import time
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from kneecart.image.masks import dice
from KneeCommon.kneeLogic import SAMPLE_LABELS
from KneeCommon.nodes.volumes import Node

MOST_SECONDS = 900  # for one action, which may first have to install packages


class PanelTest(ScriptedLoadableModuleTest):
    """Base of `<Module>Test`. Each test starts with an empty scene, and the module's `panel`."""

    def setUp(self) -> None:
        """Close the scene and open the panel; without a main window, only build it."""
        name = type(self).__name__.removesuffix("Test")
        slicer.mrmlScene.Clear()
        if slicer.util.mainWindow():
            slicer.util.selectModule(name)
        self.panel = slicer.util.getModuleWidget(name)

    def runTest(self) -> None:
        """Run every test. Called by the Reload and Test button."""
        for name in dir(self):
            if name.startswith("test_"):
                self.setUp()
                getattr(self, name)()

    def click(self, button: Any) -> None:
        """Press a button, and wait until the actions that it starts have ended."""
        self.assertTrue(button.enabled, f"'{button.text}' is disabled")
        button.click()
        deadline = time.monotonic() + MOST_SECONDS
        while self.panel.runner.busy:
            self.assertLess(time.monotonic(), deadline, f"'{button.text}' does not end")
            slicer.app.processEvents()
            time.sleep(0.02)

    def resultIn(self, selector: Any) -> Node:
        """The node in an output selector. If there is none, fail with what the panel says."""
        self.assertIsNotNone(selector.currentNode(), self.panel.ui.statusLabel.text)
        return selector.currentNode()

    def dice(self, segmentationNode: Node, segmentID: str, volumeNode: Node) -> float:
        """The Dice coefficient of a segment with the exact labels of a sample knee."""
        found, truth = (
            slicer.util.arrayFromSegmentBinaryLabelmap(node, segmentID, volumeNode) > 0
            for node in (segmentationNode, volumeNode.GetNodeReference(SAMPLE_LABELS))
        )
        return dice(found, truth)
