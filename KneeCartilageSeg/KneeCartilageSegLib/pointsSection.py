"""The panel's buttons for the correction by points."""

from functools import partial
from typing import TYPE_CHECKING, Any

from kneecart.errors import KneeCartError
from kneecart.labels.correction.points import PointKind
from KneeCartilageSegLib.pointsLogic import COLOURS
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.placing import Placer

if TYPE_CHECKING:
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget

HINTS = {
    "surface": "Click where the cartilage's surface passes. A right click ends this.",
    "bone": "Click where the bone's surface passes. A right click ends this.",
    "bare": "Click where the bone is bare. A right click ends this.",
}


class PointsSection:
    """While one of three buttons is down, each click in a view corrects the outline there."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        self.buttons: dict[PointKind, Any] = {
            "surface": ui.surfaceButton, "bone": ui.boneButton, "bare": ui.bareButton,
        }  # fmt: skip
        self.placer = Placer(self.onPlaced, self._onEnded)
        self._kind: PointKind | None = None
        self._node: Node = None
        self._wasIn3D = False
        for kind, button in self.buttons.items():
            button.connect("clicked(bool)", partial(self.onKind, kind))
        ui.undoButton.connect("clicked()", self.onUndo)

    def refresh(self) -> None:
        """Points never go on to another knee."""
        node = self.panel.reviewSection.segmentation
        if self._node is not node:
            self.stop()
        self.ui.undoButton.enabled = bool(node and self.panel.logic.pointCount(node))

    def stop(self) -> None:
        """End the placing of points."""
        self.placer.stop()
        self._onEnded()

    def onKind(self, kind: PointKind, down: bool) -> None:
        """Start placing points of one kind, or stop."""
        if not down:
            self.stop()
            return
        try:
            self._begin()
            self.panel.logic.preparePoints(self._node, **self._options())
        except KneeCartError as error:
            self.stop()
            self.ui.reviewLabel.text = str(error)
            return
        self._kind = kind
        for other, button in self.buttons.items():
            button.checked = other == kind
        self.placer.start(COLOURS[kind])
        self.ui.reviewLabel.text = HINTS[kind]

    def onPlaced(self, position: tuple[float, ...]) -> None:
        """Correct the outline at a click."""
        if self._kind is None:
            return
        try:
            changed = self.panel.logic.addPoint(self._node, self._kind, position, **self._options())
        except KneeCartError as error:
            self.ui.reviewLabel.text = str(error)
            return
        self._report(changed, "Corrected {}.", "The outline passes there already.")

    def onUndo(self) -> None:
        """Take the last point back."""
        self._begin()
        try:
            changed = self.panel.logic.undoPoint(self._node, scheme=self.panel.scheme)
            self._report(changed, "Restored {}.", "That point had changed nothing.")
        except KneeCartError as error:
            self.ui.reviewLabel.text = str(error)
        if self._kind is None:
            self.stop()

    def _options(self) -> dict[str, Any]:
        return {"volumeNode": self.ui.inputSelector.currentNode(), "scheme": self.panel.scheme}

    def _report(self, changed: list[str], some: str, none: str) -> None:
        names = (self._node.GetSegmentation().GetSegment(key).GetName() for key in changed)
        self.ui.reviewLabel.text = some.format(", ".join(names)) if changed else none
        self.refresh()

    def _begin(self) -> None:
        if self._node is None:
            self._node = self.panel.reviewSection.segmentation
            self._wasIn3D = self._node.GetSegmentation().ContainsRepresentation("Closed surface")

    def _onEnded(self) -> None:
        """Bring back the 3-D surfaces, which points drop, and say what is corrected now."""
        node, self._node, self._kind = self._node, None, None
        for button in self.buttons.values():
            button.checked = False
        if node and node.GetScene() and not node.GetScene().IsClosing():
            if self._wasIn3D and node.GetDisplayNode().GetVisibility3D():
                self.panel.logic.showIn3D(node)
            self.panel.reviewSection.showStandings()
