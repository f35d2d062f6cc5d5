"""The panel's Worklist section."""

from functools import partial
from typing import TYPE_CHECKING

from kneecart.errors import Cancelled, KneeCartError
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.volumes import Node, scanOf
from KneeCommon.panels.overwriting import confirm

if TYPE_CHECKING:
    from kneecart.workflows.batch.entries import Entry
    from kneecart.workflows.batch.running import BatchResult
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget


class WorklistSection:
    """Keeps one knee of a batch's folder in the scene at a time."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        self._entries: list[Entry] = []
        self._seen: set[str] = set()
        panel.bind(WorklistFolder=ui.worklistPath)
        panel.bindings.onEdited("WorklistFolder", self.onFolderChosen)
        ui.listKneesButton.connect("clicked()", self.showList)
        ui.kneesList.connect("activated(QModelIndex)", self.onKneeChosen)
        ui.nextKneeButton.connect("clicked()", lambda: self.open(None))
        ui.saveKneeButton.connect("clicked()", lambda: self.save(goOn=False))
        ui.saveAndNextButton.connect("clicked()", lambda: self.save(goOn=True))

    @property
    def folder(self) -> str:
        """The batch's folder."""
        return self.panel.bindings.value("WorklistFolder")

    @property
    def knee(self) -> Node:
        """The knee that is under review, if it is one of a worklist."""
        node = self.panel.reviewSection.knee
        return node if self.panel.logic.caseOf(node) else None

    def refresh(self) -> None:
        """A folder is needed to open a knee, and an open knee to save."""
        ui = self.ui
        ui.listKneesButton.enabled = ui.nextKneeButton.enabled = bool(self.folder)
        ui.saveKneeButton.enabled = ui.saveAndNextButton.enabled = self.knee is not None

    def onFolderChosen(self) -> None:
        """The list was of another folder."""
        self._entries, self._seen = [], set()
        self.ui.kneesList.clear()
        self.ui.worklistLabel.text = ""

    def showList(self) -> None:
        """Read where the knees stand now, which other readers may have changed."""
        try:
            worklist = self.panel.logic.worklist(self.folder)
        except KneeCartError as error:
            self.ui.worklistLabel.text = str(error)
            return
        self._entries = list(worklist)
        self.ui.kneesList.clear()
        self.ui.kneesList.addItems([_line(entry) for entry in self._entries])
        self.ui.worklistLabel.text = f"{worklist.describe()} Double-click to open any knee."

    def onKneeChosen(self) -> None:
        """Open the knee in the list, also one that is done."""
        self.open(self._entries[self.ui.kneesList.currentRow].name)

    def open(self, case: str | None, status: str = "") -> None:
        """Open a case, or the next one, in place of the open knee."""
        panel, logic, before = self.panel, self.panel.logic, self.knee
        if before and logic.hasUnsavedWork(before):
            name = logic.caseOf(before)["case"]
            if not confirm(f"Your review of {name} is not saved. Discard it?"):
                return

        def show(node: Node) -> str:
            if node is None:
                self._seen.clear()  # the knees that were passed over come round again
                self.showList()
                return f"{status}That was the end of the list."
            opened = logic.caseOf(node)
            self._seen.add(opened["case"])
            self._choose(node, opened["side"])
            self.showList()
            entry = next((entry for entry in self._entries if entry.name == opened["case"]), None)
            findings = [finding.message for finding in entry.findings] if entry else []
            return "\n".join([f"{status}Opened {opened['case']}.", *findings])

        if before:
            self._seen.add(logic.caseOf(before)["case"])
            self.ui.measuredSelector.setCurrentNode(None)
            logic.closeKnee(before)
        reader = panel.reviewSection.reader
        panel.run(stepsOf(logic.openKnee, self.folder, case, reader=reader, skip=self._seen), show)

    def save(self, *, goOn: bool, replaceOthers: bool = False) -> None:
        """Save the open knee back, and bring the study's tables up to date."""
        panel, knee = self.panel, self.knee
        name = panel.logic.caseOf(knee)["case"]

        def show(result: "BatchResult") -> str:
            failure = result.failures.get(name)
            status = f"Saved {name}" + (f", which failed: {failure}" if failure else ". ")
            if goOn and not failure:
                self.open(None, status)
            else:
                self.showList()
            return status

        def explain(error: Exception) -> None:
            from kneecart.workflows.review.checkout import ReviewConflictError  # noqa: PLC0415

            if isinstance(error, ReviewConflictError):
                self.ui.statusLabel.text = f"Another reader has saved {name} since you opened it."
                if confirm(f"{self.ui.statusLabel.text} Use yours? Its folder keeps both."):
                    self.save(goOn=goOn, replaceOthers=True)
            elif isinstance(error, Cancelled):
                self.ui.statusLabel.text = f"Saved {name}. The tables will follow at the next save."
            else:
                panel.showFailure(error)

        steps = partial(stepsOf, panel.logic.saveKnee, knee, replaceOthers=replaceOthers)
        panel.runWriting(steps, show, explain)

    def _choose(self, node: Node, side: str | None) -> None:
        """Make the knee the one that the panel works on, and go to its worst place."""
        ui = self.ui
        if scan := scanOf(node):
            ui.inputSelector.setCurrentNode(scan)
        self.panel.bindings.setValue("Side", side or "")
        ui.measuredSelector.setCurrentNode(node)
        self.panel.reviewSection.onStep(1)


def _line(entry: "Entry") -> str:
    remarks = (
        entry.state,
        entry.failure or (f"doubt {entry.doubt:g}" if entry.needs_a_look else entry.statuses),
        entry.readers and f"by {entry.readers}",
        entry.opened_by and f"open with {entry.opened_by}",
    )
    return f"{entry.name}: {', '.join(filter(None, remarks))}"
