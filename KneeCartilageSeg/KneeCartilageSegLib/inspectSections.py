"""The panel's Evaluate and Features sections."""

from typing import TYPE_CHECKING

import slicer

from kneecart.methods.knn.catalogue import FEATURES
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.tables import showTable
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.choices import SCHEME_HINT, fillList
from KneeCommon.panels.overwriting import mayOverwrite

if TYPE_CHECKING:
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget


class EvaluateSection:
    """Scores the output segmentation against a reference."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        ui.referenceSchemeEdit.placeholderText = SCHEME_HINT
        panel.bind(
            Reference=ui.referenceSelector,
            ReferenceScheme=ui.referenceSchemeEdit,
            Table=ui.tableSelector,
        )
        ui.evaluateButton.connect("clicked()", self.onEvaluate)

    def refresh(self) -> None:
        """Both segmentations are needed."""
        chosen = self.ui.outputSelector.currentNode() and self.ui.referenceSelector.currentNode()
        self.ui.evaluateButton.enabled = bool(chosen)

    def onEvaluate(self) -> None:
        """Fill a table in the background."""
        ui = self.ui

        def show(tableNode: Node) -> str:
            ui.tableSelector.setCurrentNode(tableNode)
            showTable(tableNode)
            scores = self.panel.logic.diceScores(tableNode)
            return "Dice: " + ", ".join(f"{name} {dice:.3f}" for name, dice in scores.items())

        if mayOverwrite(ui.tableSelector.currentNode()):
            steps = stepsOf(
                self.panel.logic.evaluate,
                ui.outputSelector.currentNode(),
                ui.referenceSelector.currentNode(),
                ui.tableSelector.currentNode(),
                scheme=ui.referenceSchemeEdit.text.strip() or None,
            )
            self.panel.run(steps, show)


class FeatureSection:
    """Shows any of the k-NN method's voxel features of the scan."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        fillList(self.ui.featureSelector, {name: name for name in FEATURES})
        self.ui.featureSelector.setCurrentIndex(list(FEATURES).index("H1_1.1"))
        panel.bind(Feature=self.ui.featureSelector, FeatureVolume=self.ui.featureVolumeSelector)
        self.ui.featureButton.connect("clicked()", self.onShow)

    def refresh(self) -> None:
        """A scan is needed."""
        self.ui.featureButton.enabled = self.ui.inputSelector.currentNode() is not None

    def onShow(self) -> None:
        """Compute the feature in the background, and lay it over the scan."""
        ui, value = self.ui, self.panel.bindings.value

        def show(volumeNode: Node) -> str:
            slicer.util.setSliceViewerLayers(foreground=volumeNode, foregroundOpacity=1)
            return f"Showing '{volumeNode.GetName()}' as the foreground."

        steps = stepsOf(
            self.panel.logic.feature,
            ui.inputSelector.currentNode(),
            value("Feature"),
            ui.featureVolumeSelector.currentNode(),
            side="left" if value("Side") == "left" else "right",
        )
        if mayOverwrite(ui.featureVolumeSelector.currentNode()):
            self.panel.run(steps, show)
