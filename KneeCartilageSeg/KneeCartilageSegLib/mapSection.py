"""The panel's flat maps, and clicks on them and on the 3-D maps."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
import slicer
import vtk

from KneeCartilageSegLib import staleness
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.events import EventWatcher, ModelClicks

if TYPE_CHECKING:
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget

LARGEST = 370, 480  # pixels, which fit a panel of 450
STALE = "Stale: the knee has changed. Measure again."


class MapSection(slicer.util.VTKObservationMixin):  # type: ignore[misc]
    """Shows the flat maps of the chosen table, and whether that is stale."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        super().__init__()
        self.panel, self.ui = panel, panel.ui
        self.clicks = ModelClicks(self.onModelClicked)
        self._maps: dict[str, Any] = {}
        self._scale = 1.0
        self._watcher = EventWatcher(self._onPictureEvent)
        self.ui.flatMapPicture.installEventFilter(self._watcher)
        self.ui.flatMapSelector.connect("activated(int)", self._draw)

    @property
    def table(self) -> Node:
        """The table whose maps are shown."""
        return self.ui.measureTableSelector.currentNode()

    def refresh(self) -> None:
        """Follow the chosen table."""
        ui = self.ui
        self.removeObservers()
        if self.table:
            self.addObserver(self.table, vtk.vtkCommand.ModifiedEvent, self._showStale)
        self._showStale()
        maps = self.panel.logic.flatMaps(self.table)
        ui.flatMapBox.visible = bool(maps)
        if maps and maps is not self._maps:
            self._maps, title = maps, ui.flatMapSelector.currentText
            ui.flatMapSelector.clear()
            for name in maps:
                ui.flatMapSelector.addItem(name, name)
            ui.flatMapSelector.setCurrentIndex(max(ui.flatMapSelector.findText(title), 0))
            ui.tracedLabel.text = "Click on a map, here or in 3-D."
            self._draw()

    def onModelClicked(self, modelNode: Node, position: tuple[float, ...]) -> None:
        """Take the slice views to a click on a 3-D map."""
        if text := self.panel.logic.goToMapPoint(modelNode, position):
            self.ui.tracedLabel.text = text

    def _showStale(self, *_event: Any) -> None:
        self.ui.staleLabel.text = STALE
        self.ui.staleLabel.visible = bool(self.table and staleness.isMarked(self.table))

    def _draw(self) -> None:
        picture = self._maps[self.ui.flatMapSelector.currentText].picture
        self._scale = min(LARGEST[0] / picture.width, LARGEST[1] / picture.height)
        size = round(picture.width * self._scale), round(picture.height * self._scale)
        with tempfile.TemporaryDirectory() as folder:
            picture.resize(size).save(file := Path(folder, "map.png"))
            self.ui.flatMapPicture.setPixmap(qt.QPixmap.fromImage(qt.QImage(str(file))))
        self.ui.flatMapPicture.setFixedSize(*size)

    def _onPictureEvent(self, event: Any) -> None:
        """Dragging over the map moves through the slices."""
        if event.type() not in (qt.QEvent.MouseButtonPress, qt.QEvent.MouseMove):
            return
        if self._maps is self.panel.logic.flatMaps(self.table):
            pixel = ((side + 0.5) / self._scale for side in (event.pos().x(), event.pos().y()))
            title = self.ui.flatMapSelector.currentText
            if text := self.panel.logic.goToFlatMapPoint(self.table, title, *pixel):
                self.ui.tracedLabel.text = text
