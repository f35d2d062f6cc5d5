"""The panel's side of a knee's results: which are shown, the flat maps, and clicks on maps."""

from typing import TYPE_CHECKING, Any

import qt
import slicer
import vtk
from PIL import Image

from kneecart.report.palettes import HEIGHT
from KneeCartilageSegLib import colourings, staleness
from KneeCartilageSegLib.parts import partsOf
from KneeCartilageSegLib.resultChooser import ResultChooser
from KneeCommon.nodes.overlays import hideOverlay
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.choices import fillList
from KneeCommon.panels.events import EventWatcher, ModelClicks
from KneeCommon.panels.pictures import showColourBar, showPicture

if TYPE_CHECKING:
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget

LARGEST = 370, 440  # pixels, which fit a panel of 450
STALE = "Stale: the knee has changed. Measure again."
MENISCI = "Menisci, from above"


class MapSection(slicer.util.VTKObservationMixin):  # type: ignore[misc]
    """Shows the pictures of the chosen table, and whether that is stale."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        super().__init__()
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        self.clicks = ModelClicks(self.onModelClicked)
        self.chooser = ResultChooser(
            panel.logic, ui.shownMapSelector, ui.shownTableSelector, "Cartilage"
        )
        self._drawn: Image.Image | None = None
        self._scale = 1.0
        self._watcher = EventWatcher(self._onPictureEvent)
        ui.flatMapPicture.installEventFilter(self._watcher)
        ui.flatMapSelector.connect("activated(int)", self._showPicture)
        panel.bindings.onEdited("MeasureTable", self.onTableChosen)

    @property
    def table(self) -> Node:
        """The table whose maps are shown."""
        return self.ui.measureTableSelector.currentNode()

    def refresh(self) -> None:
        """Follow the chosen table."""
        self.removeObservers()
        if self.table:
            self.addObserver(self.table, vtk.vtkCommand.ModifiedEvent, self._onTableModified)
        self._onTableModified()

    def onTableChosen(self) -> None:
        """The views follow the table. With none, no knee's colours stay on another's slices."""
        if partsOf(self.table):
            self.panel.logic.showMap(self.table)
        else:
            hideOverlay()

    def onModelClicked(self, modelNode: Node, position: tuple[float, ...]) -> None:
        """Take the slice views to a click on a 3-D map, and say the value there."""
        if text := self.panel.logic.goToMapPoint(modelNode, position):
            ofGroups = modelNode in partsOf(self.panel.groupSection.table).values()
            (self.ui.groupTracedLabel if ofGroups else self.ui.tracedLabel).text = text

    def _onTableModified(self, *_event: Any) -> None:
        self.ui.staleLabel.text = STALE
        self.ui.staleLabel.visible = bool(self.table and staleness.isMarked(self.table))
        self.ui.shownBox.visible = self.chooser.follow(self.table)
        self._showPicture()

    def _showPicture(self) -> None:
        ui, logic = self.ui, self.panel.logic
        pictures = {title: flat.picture for title, flat in logic.flatMaps(self.table).items()}
        if menisci := logic.menisciFromAbove(self.table):
            pictures[MENISCI] = menisci
        ui.flatMapBox.visible = bool(pictures)
        fillList(ui.flatMapSelector, {title: title for title in pictures})
        picture = pictures.get(ui.flatMapSelector.currentData)
        if picture is None or picture is self._drawn:
            return
        self._draw(picture)
        if picture is menisci:
            ui.tracedLabel.text = logic.describeMenisci(self.table)
            showColourBar(ui.colourBar, HEIGHT, "Height (mm)")
        else:
            ui.tracedLabel.text = "Click on a map, here or in 3-D."
            shown = colourings.readColourings(self.table)[colourings.shownName(self.table)]
            showColourBar(ui.colourBar, shown.palette, shown.legend)

    def _draw(self, picture: Image.Image) -> None:
        self._drawn = picture
        self._scale = min(LARGEST[0] / picture.width, LARGEST[1] / picture.height)
        size = round(picture.width * self._scale), round(picture.height * self._scale)
        showPicture(self.ui.flatMapPicture, picture.resize(size))

    def _onPictureEvent(self, event: Any) -> None:
        """Dragging over the map moves through the slices."""
        if event.type() not in (qt.QEvent.MouseButtonPress, qt.QEvent.MouseMove):
            return
        title = self.ui.flatMapSelector.currentText
        if title in self.panel.logic.flatMaps(self.table):
            pixel = ((side + 0.5) / self._scale for side in (event.pos().x(), event.pos().y()))
            if text := self.panel.logic.goToFlatMapPoint(self.table, title, *pixel):
                self.ui.tracedLabel.text = text
