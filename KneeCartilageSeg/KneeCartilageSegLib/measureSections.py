"""The panel's Measure and Batch sections."""

from functools import partial
from typing import TYPE_CHECKING, Any

from kneecart.morphometry.settings import MeasureSettings
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.choices import SCHEME_HINT
from KneeCommon.panels.overwriting import mayOverwrite
from KneeCommon.panels.pageButton import PageButton
from KneeCommon.panels.settingsForm import SettingsForm

if TYPE_CHECKING:
    from kneecart.workflows.batch.running import BatchResult
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget

LISTED_FAILURES = 5


class MeasureSection:
    """Measures one segmentation, or its change since a baseline."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        self.form = SettingsForm(MeasureSettings, "measure", panel.bindings, ui.measureSettingsBox)
        ui.measureSchemeEdit.placeholderText = SCHEME_HINT
        panel.bind(
            Measured=ui.measuredSelector,
            Baseline=ui.baselineSelector,
            BaselineDate=ui.baselineDateEdit,
            FollowupDate=ui.followupDateEdit,
            MeasureScheme=ui.measureSchemeEdit,
            MeasureTable=ui.measureTableSelector,
            ReportFolder=ui.reportPath,
        )
        panel.bindings.onEdited("Measured", self.onKneeChosen)
        panel.bindings.onEdited("Baseline", self.onKneeChosen)
        panel.bindings.onEdited("Measured", ui.followupDateEdit.clear)
        panel.bindings.onEdited("Baseline", ui.baselineDateEdit.clear)
        ui.measureButton.connect("clicked()", self.onMeasure)
        self.openReport = PageButton(ui.openReportButton)

    def refresh(self) -> None:
        """A segmentation is needed."""
        self.ui.measureButton.enabled = self.ui.measuredSelector.currentNode() is not None
        ofChange = self.ui.baselineSelector.currentNode() is not None
        self.ui.measureButton.text = "Measure the change" if ofChange else "Measure"
        self.ui.baselineDateEdit.enabled = self.ui.followupDateEdit.enabled = ofChange
        page = partial(self.panel.logic.reportPath, ofChange=ofChange)
        self.openReport.follow(self.panel.bindings.value("ReportFolder"), page)

    def options(self) -> dict[str, Any]:
        """The keywords that say how to read and measure the knee."""
        side = self.panel.bindings.value("Side") or None
        return {"scheme": self.panel.scheme, "side": side, "settings": self.form.values()}

    def onKneeChosen(self) -> None:
        """Another knee's measures must not replace the last one's."""
        self.ui.measureTableSelector.setCurrentNode(None)

    def onMeasure(self) -> None:
        """Fill a table and draw the maps in the background."""
        ui, logic, value = self.ui, self.panel.logic, self.panel.bindings.value
        table, baseline = ui.measureTableSelector.currentNode(), ui.baselineSelector.currentNode()
        folder = value("ReportFolder") or None
        if not mayOverwrite(table):
            return

        def show(tableNode: Node) -> str:
            ui.measureTableSelector.setCurrentNode(tableNode)
            self.panel.refresh()
            self.panel.mapSection.chooser.showResult(tableNode)
            self.panel.reviewSection.showStandings()
            return "\n".join(logic.describeMeasurement(tableNode))

        measured = ui.measuredSelector.currentNode()
        options = {"folder": folder, **self.options()}
        if baseline:
            options["baselineDate"] = value("BaselineDate").strip() or None
            options["followupDate"] = value("FollowupDate").strip() or None
            steps = partial(stepsOf, logic.compare, baseline, measured, table, **options)
        else:
            steps = partial(stepsOf, logic.measure, measured, table, **options)
        self.panel.runWriting(steps, show)


class BatchSection:
    """Runs the method and the measures that the panel shows on a whole study."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        panel.bind(
            BatchFolder=ui.batchFolderPath,
            BatchList=ui.batchListPath,
            BatchOutput=ui.batchOutputPath,
            BatchLabelMaps=ui.batchLabelsCheckBox,
            BatchJobs=ui.batchJobsSpinBox,
        )
        ui.batchButton.connect("clicked()", self.onRun)
        self.openGallery = PageButton(ui.openGalleryButton)

    def refresh(self) -> None:
        """A folder or a list is needed, and an output."""
        value = self.panel.bindings.value
        self.ui.batchFolderPath.enabled = not value("BatchList")
        self.ui.batchButton.enabled = bool(
            (value("BatchList") or value("BatchFolder")) and value("BatchOutput")
        )
        self.openGallery.follow(value("BatchOutput"), self.panel.logic.galleryPath)

    def onRun(self) -> None:
        """Run or resume the batch in the background."""
        panel, value = self.panel, self.panel.bindings.value
        methodForm, measureForm = panel.settingsForms[value("Method")], panel.measureSection.form

        def show(result: "BatchResult") -> str:
            for name in ("WorklistFolder", "GroupFolder"):
                if not value(name):
                    panel.bindings.setValue(name, value("BatchOutput"))
            panel.refresh()
            failures = [f"{name}: {cause}" for name, cause in result.failures.items()]
            return "\n".join([result.describe(), *failures[:LISTED_FAILURES]])

        steps = partial(
            stepsOf,
            panel.logic.batch,
            value("BatchList") or value("BatchFolder"),
            value("BatchOutput"),
            method=value("Method"),
            model=value("Model") or None,
            settings=methodForm.textValues() | measureForm.textValues(),
            label_maps=self.ui.batchLabelsCheckBox.checked,
            scheme=panel.scheme,
            jobs=self.ui.batchJobsSpinBox.value or None,
        )
        panel.runWriting(steps, show)
