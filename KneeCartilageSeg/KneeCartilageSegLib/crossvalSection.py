"""The cross-validation at the end of the panel's Train section."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kneecart.workflows.crossval.result import REPORT, CrossValidation
from KneeCartilageSegLib.measureSections import LISTED_FAILURES
from KneeCartilageSegLib.trainSection import TrainSection
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.tables import showTable
from KneeCommon.panels.pageButton import PageButton

if TYPE_CHECKING:
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget


class CrossvalSection:
    """Scores the method that the Train section shows, with its settings and on its data."""

    def __init__(self, panel: "KneeCartilageSegWidget", training: TrainSection) -> None:
        self.panel, self.ui, self.training = panel, panel.ui, training
        ui = self.ui
        ui.trainSection.layout().addRow(panel.loadPart("Crossval"))
        panel.bind(Folds=ui.foldsSpinBox, People=ui.peoplePath, CrossvalOutput=ui.crossvalPath)
        ui.crossvalButton.connect("clicked()", self.onRun)
        self.openReport = PageButton(ui.crossvalReportButton)

    def refresh(self) -> None:
        """Data and a folder are needed."""
        folder = self.panel.bindings.value("CrossvalOutput")
        self.ui.crossvalButton.enabled = bool(folder) and self.training.hasData()
        self.openReport.follow(folder, lambda output: Path(output, REPORT))

    def onRun(self) -> None:
        """Run or resume it in the background, and show the means."""
        panel, value, spinBox = self.panel, self.panel.bindings.value, self.ui.foldsSpinBox

        def show(result: CrossValidation) -> str:
            self.refresh()
            showTable(panel.logic.crossvalTable(result))
            remarks = result.remarks()[:LISTED_FAILURES]
            return "\n".join([result.describe(), *remarks, result.folds.describe()])

        steps = partial(
            stepsOf,
            panel.logic.crossval,
            value("TrainMethod"),
            value("CrossvalOutput"),
            folds=spinBox.value if spinBox.value > spinBox.minimum else "loo",
            people=value("People") or None,
            **self.training.options(),
        )
        panel.runWriting(steps, show)
