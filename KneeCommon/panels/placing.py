"""Take positions from clicks in the views, through the place mode of Slicer's markups."""

from collections.abc import Callable
from typing import Any

import qt
import slicer

from KneeCommon.nodes.volumes import Node


class Placer(slicer.util.VTKObservationMixin):  # type: ignore[misc]
    """While it is started, each left click gives a position. A right click ends the place mode."""

    def __init__(
        self, onPlaced: Callable[[tuple[float, ...]], None], onEnded: Callable[[], None]
    ) -> None:
        """`onPlaced` takes a position in RAS mm. `onEnded` is called however the mode ends."""
        super().__init__()
        self._onPlaced, self._onEnded = onPlaced, onEnded
        self._node: Node = None
        self._taken = 0

    def start(self, colour: tuple[float, float, float]) -> None:
        """Enter the place mode with a point list of our own, which is not saved with the scene."""
        if self._node is None:
            self._taken = 0
            self._node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Point")
            self._node.CreateDefaultDisplayNodes()
            self._node.GetDisplayNode().SetPointLabelsVisibility(False)
            self._node.GetDisplayNode().SetGlyphTypeFromString("Cross2D")
            for node in (self._node, self._node.GetDisplayNode()):
                node.SetSaveWithScene(False)
            slicer.modules.markups.logic().SetActiveList(self._node)
            _mode().SwitchToPersistentPlaceMode()
            selection = slicer.app.applicationLogic().GetSelectionNode()
            self.addObserver(self._node, self._node.PointPositionDefinedEvent, self._onDefined)
            self.addObserver(_mode(), _mode().InteractionModeChangedEvent, self._onModeChanged)
            self.addObserver(
                selection, selection.ActivePlaceNodeIDChangedEvent, self._onModeChanged
            )
        self._node.GetDisplayNode().SetActiveColor(colour)
        self._node.GetDisplayNode().SetSelectedColor(colour)

    def stop(self) -> None:
        """Leave the place mode, unless the user has gone on to place something else."""
        if self._node is None:
            return
        self.removeObservers()
        if self._isPlacing():
            _mode().SwitchToViewTransformMode()
        node, self._node = self._node, None
        if node.GetScene():
            slicer.mrmlScene.RemoveNode(node)
        self._onEnded()

    def _isPlacing(self) -> bool:
        active = slicer.app.applicationLogic().GetSelectionNode().GetActivePlaceNodeID()
        placing = _mode().GetCurrentInteractionMode() == _mode().Place
        return bool(placing and self._node and active == self._node.GetID())

    # The views' widgets are still at work on the node during these events, so act after them.

    def _onDefined(self, *_event: Any) -> None:
        qt.QTimer.singleShot(0, self._takePoints)

    def _onModeChanged(self, *_event: Any) -> None:
        qt.QTimer.singleShot(0, self._stopIfEnded)

    def _stopIfEnded(self) -> None:
        if not self._isPlacing():
            self.stop()

    def _takePoints(self) -> None:
        """Points are only hidden: a view knows the one under the mouse by its place in the list."""
        while self._node and self._taken < self._node.GetNumberOfDefinedControlPoints():
            index, self._taken = self._taken, self._taken + 1
            self._node.SetNthControlPointVisibility(index, False)
            self._onPlaced(tuple(self._node.GetNthControlPointPositionWorld(index)))


def _mode() -> Node:
    return slicer.app.applicationLogic().GetInteractionNode()
