"""The panel's sections from the training knees to their correspondences."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import qt
import slicer

from KneeAAMLib.atlasNodes import derivedNode
from kneecart.methods.aam.settings import AamTraining
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.segments import SEGMENT_IDS
from KneeCommon.nodes.tables import showTable
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.choices import fillList
from KneeCommon.panels.overwriting import confirm, mayOverwrite
from KneeCommon.panels.pairList import PairList

if TYPE_CHECKING:
    from KneeAAMLib.widget import KneeAAMWidget


class AtlasSections:
    """Training knees, atlases, landmarks and correspondences."""

    def __init__(self, panel: "KneeAAMWidget") -> None:
        self.panel, self.ui, self.logic = panel, panel.ui, panel.logic
        ui = self.ui
        self.pairList = PairList(panel)
        ui.closingSpinBox.value = AamTraining().closing
        panel.bind(
            Scheme=ui.schemeEdit,
            Closing=ui.closingSpinBox,
            Combined=ui.combinedCheckBox,
            Candidates=ui.candidatesCheckBox,
            Reference=ui.referenceSelector,
            Table=ui.tableSelector,
        )
        panel.bindings.onEdited("Plate", self.onPlate)
        panel.bindings.onEdited("Candidates", self._showOne)
        ui.shownSelector.connect("activated(int)", self.show)
        ui.samplesButton.connect("clicked()", self.onSamples)
        ui.atlasesButton.connect("clicked()", self.onAtlases)
        ui.landmarksButton.connect("clicked()", self.onLandmarks)
        ui.correspondButton.connect("clicked()", self.onCorrespond)

    def atlases(self) -> list[Node]:
        """The atlases of the listed knees."""
        return self.logic.atlasesOf(self.pairList.pairs())

    def refresh(self) -> None:
        """Each step needs the one before it."""
        ui, atlases = self.ui, self.atlases()
        self.pairList.refresh()
        ui.atlasesButton.enabled = bool(self.pairList.pairs())
        ui.landmarksButton.enabled = bool(atlases)
        ui.correspondButton.enabled = len(atlases) > 1
        fillList(
            ui.shownSelector, {"": "None"} | {atlas.GetID(): atlas.GetName() for atlas in atlases}
        )
        self.panel.removeObservers(self._onLandmarkMoved)
        for node in filter(None, (derivedNode(a, "landmarks", self.panel.plate) for a in atlases)):
            for event in (node.PointEndInteractionEvent, node.PointPositionDefinedEvent):
                self.panel.addObserver(node, event, self._onLandmarkMoved)

    def show(self, index: int) -> None:
        """Show the atlas at this place in the list, in which 0 is none, and hide the others."""
        ui = self.ui
        self.refresh()
        ui.shownSelector.setCurrentIndex(index)
        shown = slicer.mrmlScene.GetNodeByID(ui.shownSelector.currentData or "")
        if shown:
            self.panel.clearViews(self)
        candidates = ui.candidatesCheckBox.checked
        self.logic.showAtlas(self.atlases(), shown, self.panel.plate, candidates=candidates)

    def onPlate(self) -> None:
        """Another plate's errors go into another table."""
        self.ui.tableSelector.setCurrentNode(None)
        self.show(self.ui.shownSelector.currentIndex)

    def onSamples(self) -> None:
        """Add simulated knees to the list."""

        def add(pairs: list[tuple[Node, Node]]) -> str:
            self.pairList.store([*self.pairList.pairs(), *pairs])
            return f"Added {len(pairs)} simulated knees."

        self.panel.run(stepsOf(self.logic.loadSamples), add)

    def onAtlases(self) -> None:
        """Build the atlases in the background, and show one."""

        def show(built: list[Node]) -> str:
            self._showOne()
            return f"Built the atlases of {len(built)} knees."

        if mayOverwrite(*self.atlases(), segmentIDs=SEGMENT_IDS):
            steps = stepsOf(
                self.logic.buildAtlases,
                self.pairList.pairs(),
                None if self.ui.combinedCheckBox.checked else self.panel.plate,
                closing=self.ui.closingSpinBox.value,
                scheme=self.panel.scheme,
            )
            self.panel.run(steps, show)

    def onLandmarks(self) -> None:
        """Pick the landmarks in the background, and show those of one atlas."""
        atlases, plate = self.atlases(), self.panel.plate

        def show(lists: list[Node]) -> str:
            self._showOne()
            count = lists[0].GetNumberOfControlPoints()
            without = [a for a in atlases if derivedNode(a, "landmarks", plate) not in lists]
            remark = _leftOut(without, f"{plate} is empty")
            return f"Picked {count} landmarks on each atlas. You may drag them.{remark}"

        edited = any(plate in self.logic.editedLandmarks(atlas) for atlas in atlases)
        if not edited or confirm(f"Replace the {plate} landmarks, with those that you moved?"):
            self.panel.run(stepsOf(self.logic.findLandmarks, atlases, plate), show)

    def onCorrespond(self) -> None:
        """Match the atlases, and show the table."""
        ui, atlases, plate = self.ui, self.atlases(), self.panel.plate

        def show(tableNode: Node) -> str:
            ui.tableSelector.setCurrentNode(tableNode)
            showTable(tableNode)
            self._showOne()
            without = [atlas for atlas in atlases if not derivedNode(atlas, "surface", plate)]
            remark = _leftOut(without, f"{plate} is empty or too worn")
            return f"The reference is '{self.logic.referenceOf(tableNode).GetName()}'.{remark}"

        chosen = ui.referenceSelector.currentNode(), ui.tableSelector.currentNode()
        if mayOverwrite(chosen[1]):
            self.panel.run(stepsOf(self.logic.findCorrespondences, atlases, plate, *chosen), show)

    def _showOne(self) -> None:
        """Show the chosen atlas, or else the first."""
        self.show(max(self.ui.shownSelector.currentIndex, 1) if self.atlases() else 0)

    def _onLandmarkMoved(self, node: Node, _event: Any) -> None:
        """Snap after the event, during which the view's widget is still at work on the point."""
        plate = self.panel.plate
        for atlas in self.logic.atlasesOf(
            self.pairList.pairs() if self.panel.bindings.node else []
        ):
            if derivedNode(atlas, "landmarks", plate) is node:
                qt.QTimer.singleShot(0, partial(self.logic.snapLandmarks, atlas, plate))


def _leftOut(atlases: Sequence[Node], reason: str) -> str:
    names = ", ".join(f"'{atlas.GetName()}'" for atlas in atlases)
    return f" Left out, as the {reason}: {names}." if atlases else ""
