"""The panel's Review section: the doubtful places, and the verdicts."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from kneecart.errors import Cancelled, KneeCartError
from kneecart.labels.structures import STRUCTURES
from kneecart.labels.verdicts import LONGEST_NOTE, Standing, current_reader
from kneecart.morphometry.places import Place
from KneeCartilageSegLib.places import readPlaces
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.reviews import readReviews
from KneeCommon.nodes.volumes import Node, scanOf
from KneeCommon.panels.choices import fillList, nodesIn
from KneeCommon.panels.events import Keys
from KneeCommon.plates import PLATE_TITLES

if TYPE_CHECKING:
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget

# Slicer's views use B, F, G, R, T, V and the arrows, and Segment Editor's keys are off here.
NEXT, PREVIOUS, HIDE = "J", "K", "H"


class ReviewSection:
    """Works on the knee in `measuredSelector`, which Measure and the points use too."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        self._listed: tuple[Any, ...] = ()
        self._hidden: Node = None
        self.keys = Keys(
            panel.parent,
            {NEXT: lambda: self.onStep(1), PREVIOUS: lambda: self.onStep(-1)},
            (HIDE, self.onHide),
        )
        fillList(ui.plateSelector, {"": "Whole knee", **PLATE_TITLES})
        ui.readerEdit.placeholderText = current_reader() or "Reader"
        ui.noteEdit.maxLength = ui.readerEdit.maxLength = LONGEST_NOTE
        ui.placesList.connect("currentRowChanged(int)", self.onPlace)
        ui.placesList.connect(
            "clicked(QModelIndex)", lambda: self.onPlace(ui.placesList.currentRow)
        )
        ui.findPlacesButton.connect("clicked()", lambda: self.findPlaces(""))
        ui.editButton.connect("clicked()", self.onEdit)
        ui.acceptButton.connect("clicked()", lambda: self.onVerdict(panel.logic.accept))
        ui.rejectButton.connect("clicked()", lambda: self.onVerdict(panel.logic.reject))
        ui.withdrawButton.connect("clicked()", self.onWithdraw)

    @property
    def knee(self) -> Node:
        """The chosen segmentation or label map."""
        return self.ui.measuredSelector.currentNode()

    @property
    def segmentation(self) -> Node:
        """The chosen knee if it is a segmentation, since only that can be edited and judged."""
        return self.knee if self.knee and self.knee.IsA("vtkMRMLSegmentationNode") else None

    @property
    def reader(self) -> str | None:
        """Who is reviewing. It is not saved with the scene, which the next reader may open."""
        return self.ui.readerEdit.text.strip() or None

    def refresh(self) -> None:
        """List the knee's places anew if they are others than before."""
        ui, knee = self.ui, self.knee
        ui.findPlacesButton.enabled = knee is not None
        ui.verdictBox.enabled = self.segmentation is not None
        places = readPlaces(knee) if knee else None
        lines = None if places is None else [_line(place) for place in places]
        if (knee, lines) == self._listed:
            return
        if self._listed[:1] != (knee,):
            ui.noteEdit.text = ""
            ui.plateSelector.setCurrentIndex(0)
            self.showStandings()
        self._listed = knee, lines
        ui.placesList.clear()
        ui.placesList.addItems(lines or [])
        ui.placesLabel.text = {
            True: f"Keys: {NEXT} next, {PREVIOUS} back, hold {HIDE} for no outlines.",
            False: "No place stands out. Still, scroll through the slices.",
            None: "Apply, Find places or Measure lists the doubtful places.",
        }[None if lines is None else bool(lines)]

    def findPlaces(self, status: str) -> None:
        """Look for the places in the background, and then show `status` again, or their count."""
        panel, knee = self.panel, self.knee

        def show(places: list[Place]) -> str:
            self.refresh()
            self.showStandings()
            return status or f"Doubtful places: {len(places)}."

        def explain(error: Exception) -> None:
            self.ui.statusLabel.text = status
            if not isinstance(error, Cancelled):
                self.ui.placesLabel.text = f"The places could not be listed. {error}"

        steps = stepsOf(
            panel.logic.findPlaces,
            knee,
            volumeNode=self._onlyScan(),
            **panel.measureSection.options(),
        )
        panel.run(steps, show, explain)

    def showStandings(self, standings: dict[str, Standing] | None = None) -> None:
        """Say where each plate stands. A mask that nobody has begun to review is not read."""
        try:
            if standings is None and self.segmentation and readReviews(self.segmentation):
                standings = self.panel.logic.standings(self.segmentation, scheme=self.panel.scheme)
        except KneeCartError as error:
            self.ui.reviewLabel.text = str(error)
            return
        standings = standings or {}
        statuses = _byText({key: standing.status for key, standing in standings.items()})
        verdicts = _byText({key: standing.describe() for key, standing in standings.items()})
        self.ui.reviewLabel.text = "\n".join([". ".join(statuses), *verdicts])

    def onPlace(self, row: int) -> None:
        """Go to a place."""
        if self.knee and 0 <= row < len(self.panel.logic.places(self.knee)):
            self.panel.logic.goToPlace(self.knee, row)

    def onStep(self, step: int) -> None:
        """Choose the next or the previous place, and stop at the ends of the list."""
        places = self.ui.placesList
        row = min(max(places.currentRow + step, 0), places.count - 1)
        if row == places.currentRow:
            self.onPlace(row)
        places.setCurrentRow(row)

    def onHide(self, held: bool) -> None:
        """Hide the outlines, and bring back those that were hidden."""
        hidden, self._hidden = self._hidden, self.segmentation if held else None
        for node, shown in ((hidden, True), (self._hidden, False)):
            if node and node.GetScene():
                self.panel.logic.showOutlines(node, shown)

    def onEdit(self) -> None:
        """Edit the chosen plate, or else that of the chosen place."""
        ui, logic = self.ui, self.panel.logic
        plate, row = ui.plateSelector.currentData, ui.placesList.currentRow
        if not plate and row >= 0:
            plate = STRUCTURES[logic.places(self.knee)[row].plate].key
        scan = ui.inputSelector.currentNode()
        self._attempt(
            lambda: logic.edit(self.knee, plate or None, volumeNode=scan, scheme=self.panel.scheme)
        )

    def onVerdict(self, give: Callable[..., dict[str, Standing]]) -> None:
        """Accept or reject the chosen plate, or the knee."""
        plate, note = self.ui.plateSelector.currentData or None, self.ui.noteEdit.text
        options = {"reader": self.reader, "scheme": self.panel.scheme}
        if self._attempt(lambda: self.showStandings(give(self.knee, plate, note, **options))):
            self.ui.noteEdit.text = ""

    def onWithdraw(self) -> None:
        """Take the verdict on the chosen plate, or on the knee, back."""
        plate, withdraw = (
            self.ui.plateSelector.currentData or None,
            self.panel.logic.withdrawVerdict,
        )
        self._attempt(
            lambda: self.showStandings(withdraw(self.knee, plate, scheme=self.panel.scheme))
        )

    def _onlyScan(self) -> Node:
        """A mask from a file does not name its scan. If the scene has just one, that is it."""
        selector = self.ui.inputSelector
        named = self.segmentation and scanOf(self.segmentation)
        return None if named or len(nodesIn(selector)) > 1 else selector.currentNode()

    def _attempt(self, act: Callable[[], None]) -> bool:
        try:
            act()
        except KneeCartError as error:
            self.ui.reviewLabel.text = str(error)
            return False
        return True


def _byText(texts: Mapping[str, str]) -> list[str]:
    """Such as `FC, PC: accepted`, for each text that some plates share."""
    return [
        f"{', '.join(key for key in texts if texts[key] == text)}: {text}"
        for text in dict.fromkeys(texts.values())
        if text
    ]


def _line(place: Place) -> str:
    return f"{STRUCTURES[place.plate].key}, {place.region}: {place.reason}"
