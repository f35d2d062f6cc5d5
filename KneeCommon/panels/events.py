"""Keys and clicks that Qt and VTK have no signal for."""

from collections.abc import Callable, Mapping
from typing import Any

import qt
import slicer
import vtk

from KneeCommon.nodes.volumes import Node

DRAG_PIXELS = 3


class EventWatcher(qt.QObject):
    """An event filter that shows each event to a function, and never swallows one."""

    def __init__(self, onEvent: Callable[[Any], None]) -> None:
        super().__init__()
        self._onEvent = onEvent

    def eventFilter(self, _target: Any, event: Any) -> bool:
        """Called by Qt."""
        self._onEvent(event)
        return False


class Keys:
    """Letter keys that act anywhere in the application, except while typing, once enabled."""

    def __init__(
        self, parent: Any, pressed: Mapping[str, Callable[[], None]],
        held: tuple[str, Callable[[bool], None]],
    ) -> None:  # fmt: skip
        """`held` is a key, and what to tell when it goes down (`True`) and comes up again."""
        self._heldKey, self._onHeld = held
        self._down = False
        self._watcher = EventWatcher(self._onEventWhileHeld)
        self._shortcuts = []
        for key, callback in {**pressed, self._heldKey: self._press}.items():
            shortcut = qt.QShortcut(qt.QKeySequence(key), parent)
            shortcut.setContext(qt.Qt.ApplicationShortcut)
            shortcut.connect("activated()", callback)
            self._shortcuts.append(shortcut)
        self.enable(False)

    def enable(self, enabled: bool) -> None:
        """Take the keys, or give them back."""
        self._release()
        for shortcut in self._shortcuts:
            shortcut.setEnabled(enabled)

    def _press(self) -> None:
        """A shortcut has no signal for the release, so all events are watched until then."""
        if not self._down:
            self._down = True
            slicer.app.installEventFilter(self._watcher)
            self._onHeld(True)

    def _release(self) -> None:
        if self._down:
            self._down = False
            slicer.app.removeEventFilter(self._watcher)
            self._onHeld(False)

    def _onEventWhileHeld(self, event: Any) -> None:
        if event.type() == qt.QEvent.KeyRelease:
            if event.key() == ord(self._heldKey) and not event.isAutoRepeat():
                self._release()
        elif event.type() == qt.QEvent.WindowDeactivate:  # the release will go elsewhere
            self._release()


class ModelClicks(slicer.util.VTKObservationMixin):  # type: ignore[misc]
    """Reports left clicks on models in the 3-D views. A drag, which turns the view, is none."""

    def __init__(self, onClick: Callable[[Node, tuple[float, ...]], None]) -> None:
        """`onClick` takes the model node, and the position in RAS mm."""
        super().__init__()
        self._onClick = onClick
        self._views: dict[Any, Any] = {}
        self._pressedAt: tuple[int, int] | None = None

    def enable(self, enabled: bool) -> None:
        """Start or stop listening. The views of a later layout are taken in as it appears."""
        self.removeObservers()
        self._views = {}
        if not enabled or not (manager := slicer.app.layoutManager()):
            return
        for layoutNode in slicer.util.getNodesByClass("vtkMRMLLayoutNode"):
            self.addObserver(layoutNode, vtk.vtkCommand.ModifiedEvent, self._onLayout, priority=-1)
        for index in range(manager.threeDViewCount):
            view = manager.threeDWidget(index).threeDView()
            self._views[view.interactor()] = view
            # Before the camera's widget, which ends the events that it handles.
            self.addObserver(view.interactor(), "LeftButtonPressEvent", self._onPress, priority=2)
            self.addObserver(view.interactor(), "LeftButtonReleaseEvent", self._onUp, priority=2)

    def _onLayout(self, *_event: Any) -> None:
        if slicer.app.layoutManager().threeDViewCount != len(self._views):
            self.enable(True)

    def _onPress(self, interactor: Any, _event: str) -> None:
        mode = slicer.app.applicationLogic().GetInteractionNode()
        placing = mode.GetCurrentInteractionMode() == mode.Place
        self._pressedAt = None if placing else interactor.GetEventPosition()

    def _onUp(self, interactor: Any, _event: str) -> None:
        (x, y), start, self._pressedAt = interactor.GetEventPosition(), self._pressedAt, None
        if start is None or max(abs(x - start[0]), abs(y - start[1])) > DRAG_PIXELS:
            return
        picker = self._views[interactor].displayableManagerByClassName(
            "vtkMRMLModelDisplayableManager"
        )
        picker.Pick(x, interactor.GetRenderWindow().GetSize()[1] - y)  # it counts from the top
        if display := slicer.mrmlScene.GetNodeByID(picker.GetPickedNodeID()):
            self._onClick(display.GetDisplayableNode(), picker.GetPickedRAS())
