"""The panel's sections from the training knees to a model file."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import slicer

from kneecart.methods.hybrid.settings import HybridTraining
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.segments import SEGMENT_IDS
from KneeCommon.nodes.tables import showTable
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.overwriting import confirm, mayOverwrite
from KneeCommon.panels.pairList import PairList

if TYPE_CHECKING:
    from KneeAAMLib.widget import KneeAAMWidget

METHODS = {"hybrid": "hybrid: k-NN, appearance model and fusion", "aam": "aam: without the fusion"}


class TrainingSections:
    """Training knees, atlases, landmarks, correspondences and Train."""

    def __init__(self, panel: "KneeAAMWidget") -> None:
        self.panel, self.ui, self.logic = panel, panel.ui, panel.logic
        ui = self.ui
        self.pairList = PairList(panel)
        for name, title in METHODS.items():
            ui.trainMethodSelector.addItem(title, name)
        ui.closingSpinBox.value = HybridTraining().closing
        panel.bind(
            Scheme=ui.schemeEdit,
            Closing=ui.closingSpinBox,
            Combined=ui.combinedCheckBox,
            Reference=ui.referenceSelector,
            Table=ui.tableSelector,
            TrainMethod=ui.trainMethodSelector,
            TrainOutput=ui.trainOutputPath,
        )
        panel.bindings.onEdited("Plate", self.onPlate)
        ui.shownSelector.connect("activated(int)", lambda: self.show())  # noqa: PLW0108
        ui.samplesButton.connect("clicked()", self.onSamples)
        ui.atlasesButton.connect("clicked()", self.onAtlases)
        ui.landmarksButton.connect("clicked()", self.onLandmarks)
        ui.correspondButton.connect("clicked()", self.onCorrespond)
        ui.trainButton.connect("clicked()", self.onTrain)

    @property
    def plate(self) -> str:
        """The plate that is chosen in the panel."""
        return self.panel.bindings.value("Plate")

    def atlases(self) -> list[Node]:
        """The atlases of the listed knees."""
        return self.logic.atlasesOf(self.pairList.pairs())

    def refresh(self) -> None:
        """Each step needs the one before it; Train does them all by itself."""
        ui, pairs, atlases = self.ui, self.pairList.pairs(), self.atlases()
        self.pairList.refresh()
        ui.atlasesButton.enabled = bool(pairs)
        ui.landmarksButton.enabled = bool(atlases)
        ui.correspondButton.enabled = len(atlases) > 1
        ui.trainButton.enabled = bool(pairs and self.panel.bindings.value("TrainOutput"))
        shown = ui.shownSelector.currentData
        ui.shownSelector.clear()
        ui.shownSelector.addItem("None", "")
        for atlas in atlases:
            ui.shownSelector.addItem(atlas.GetName(), atlas.GetID())
        ui.shownSelector.setCurrentIndex(max(ui.shownSelector.findData(shown or ""), 0))

    def show(self, index: int | None = None) -> None:
        """Show the atlas at this place in the list, or the chosen one, and hide the others."""
        self.refresh()
        if index is not None:
            self.ui.shownSelector.setCurrentIndex(index)
        shown = slicer.mrmlScene.GetNodeByID(self.ui.shownSelector.currentData or "")
        self.logic.showAtlas(self.atlases(), shown, self.plate)

    def onPlate(self) -> None:
        """Another plate's errors go into another table."""
        self.ui.tableSelector.setCurrentNode(None)
        self.show()

    def onSamples(self) -> None:
        """Add simulated knees to the list."""

        def add(pairs: list[tuple[Node, Node]]) -> str:
            self.pairList.store([*self.pairList.pairs(), *pairs])
            return f"Added {len(pairs)} simulated knees."

        self.panel.run(stepsOf(self.logic.loadSamples), add)

    def onAtlases(self) -> None:
        """Build the atlases in the background, and show one."""
        if mayOverwrite(*self.atlases(), segmentIDs=SEGMENT_IDS):
            steps = stepsOf(
                self.logic.buildAtlases,
                self.pairList.pairs(),
                None if self.ui.combinedCheckBox.checked else self.plate,
                closing=self.ui.closingSpinBox.value,
                scheme=self.ui.schemeEdit.text.strip() or None,
            )
            self.panel.run(
                steps,
                lambda built: self._showAndReport(f"Built the atlases of {len(built)} knees."),
            )

    def onLandmarks(self) -> None:
        """Pick the landmarks in the background, and show those of one atlas."""
        placed = self.logic.hasLandmarks(self.atlases(), self.plate)
        if not placed or confirm(f"Replace the {self.plate} landmarks, with any that you moved?"):
            steps = stepsOf(self.logic.findLandmarks, self.atlases(), self.plate)
            text = "Picked {} landmarks on each atlas. You may drag them."
            self.panel.run(
                steps,
                lambda lists: self._showAndReport(text.format(lists[0].GetNumberOfControlPoints())),
            )

    def onCorrespond(self) -> None:
        """Match the atlases, and show the table."""
        ui, atlases = self.ui, self.atlases()

        def show(tableNode: Node) -> str:
            ui.tableSelector.setCurrentNode(tableNode)
            showTable(tableNode)
            reference = self.logic.referenceOf(tableNode).GetName()
            worn = len(atlases) - tableNode.GetNumberOfRows()
            return self._showAndReport(
                f"The reference is '{reference}'." + f" {worn} too worn to be used." * bool(worn)
            )

        chosen = ui.referenceSelector.currentNode(), ui.tableSelector.currentNode()
        if mayOverwrite(chosen[1]):
            self.panel.run(
                stepsOf(self.logic.findCorrespondences, atlases, self.plate, *chosen), show
            )

    def onTrain(self) -> None:
        """Train with the chosen reference and its landmarks, and then use the new model."""
        value = self.panel.bindings.value

        def choose(path: Path) -> str:
            self.panel.bindings.setValue("Model", str(path))
            return f"Wrote {path}. The steps below now use it."

        steps = partial(
            stepsOf,
            self.logic.trainWithReference,
            value("TrainMethod"),
            value("TrainOutput"),
            self.pairList.pairs(),
            self.ui.referenceSelector.currentNode(),
            scheme=value("Scheme").strip() or None,
            settings={"closing": value("Closing")},
        )
        self.panel.runWriting(steps, choose)

    def _showAndReport(self, status: str) -> str:
        """Show the chosen atlas, or else the first, and pass the status text on."""
        self.show(max(self.ui.shownSelector.currentIndex, 1))
        return status
