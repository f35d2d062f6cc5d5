"""The panel's Group results section."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kneecart.errors import KneeCartError
from kneecart.statistics.settings import SummarySettings
from KneeCartilageSegLib.resultChooser import ResultChooser
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.choices import fillList
from KneeCommon.panels.pageButton import PageButton
from KneeCommon.panels.settingsForm import SettingsForm

if TYPE_CHECKING:
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget

TABLE = "GroupTable"
ONE_GROUP = {"": "Nothing: one group"}


class GroupSection:
    """Summarises a batch's folder, and shows the groups' tables and maps."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        self.form = SettingsForm(SummarySettings, "summarise", panel.bindings, ui.groupSettingsBox)
        self.chooser = ResultChooser(
            panel.logic, ui.groupMapSelector, ui.groupTableSelector, "Group means"
        )
        panel.bind(
            GroupFolder=ui.groupFolderPath,
            GroupList=ui.groupListPath,
            GroupOutput=ui.groupOutputPath,
        )
        fillList(ui.groupSelector, ONE_GROUP)
        self._listedFor: tuple[object, ...] = ()
        ui.groupMapSelector.connect("activated(int)", self._forgetClick)
        ui.summariseButton.connect("clicked()", self.onSummarise)
        self.openSummary = PageButton(ui.openSummaryButton)

    @property
    def table(self) -> Node:
        """The last summary's table, which the next one replaces."""
        return self.panel.bindings.node and self.panel.bindings.node.GetNodeReference(TABLE)

    def refresh(self) -> None:
        """A batch's folder is needed."""
        ui, value = self.ui, self.panel.bindings.value
        ui.summariseButton.enabled = bool(value("GroupFolder"))
        self.openSummary.follow(value("GroupOutput"), self.panel.logic.summaryPath)
        ui.groupShownBox.visible = self.chooser.follow(self.table)
        self._listColumns(value("GroupFolder"), value("GroupList"))

    def onSummarise(self) -> None:
        """Summarise in the background."""
        panel, value = self.panel, self.panel.bindings.value

        def show(tableNode: Node) -> str:
            panel.bindings.node.SetNodeReferenceID(TABLE, tableNode.GetID())
            self.refresh()
            self.chooser.showResult(tableNode)
            self._forgetClick()
            return "\n".join(panel.logic.describeSummary(tableNode))

        group = self.ui.groupSelector.currentData or None
        steps = partial(
            stepsOf,
            panel.logic.summarise,
            value("GroupFolder"),
            self.table,
            output=value("GroupOutput") or None,
            group=group,
            scanList=(group and value("GroupList")) or None,
            settings=self.form.values(),
        )
        panel.runWriting(steps, show)

    def _forgetClick(self) -> None:
        self.ui.groupTracedLabel.text = "Click on a bone to read the map."

    def _listColumns(self, folder: str, scanList: str) -> None:
        """A large table takes a second to read, so only one that has changed is read again."""
        table = Path(folder, "study.csv")
        try:
            state = folder, scanList, table.stat().st_mtime_ns if folder else 0
            if state != self._listedFor:
                self._listedFor = state
                columns = self.panel.logic.groupColumns(folder, scanList) if folder else []
                fillList(self.ui.groupSelector, ONE_GROUP | {name: name for name in columns})
        except (OSError, ValueError, KneeCartError):  # still being typed; Summarise says the cause
            self._listedFor = ()
            fillList(self.ui.groupSelector, ONE_GROUP)
