"""KneeCartilageSeg's panel."""

from typing import Any, cast

import qt
import slicer

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.methods.table import METHODS
from KneeCartilageSegLib import staleness
from KneeCartilageSegLib.crossvalSection import CrossvalSection
from KneeCartilageSegLib.groupSection import GroupSection
from KneeCartilageSegLib.inspectSections import EvaluateSection, FeatureSection
from KneeCartilageSegLib.logic import KneeCartilageSegLogic
from KneeCartilageSegLib.mapSection import MapSection
from KneeCartilageSegLib.measureSections import BatchSection, MeasureSection
from KneeCartilageSegLib.pointsSection import PointsSection
from KneeCartilageSegLib.relaxSection import RelaxSection
from KneeCartilageSegLib.reviewSection import ReviewSection
from KneeCartilageSegLib.trainSection import TrainSection
from KneeCartilageSegLib.worklistSection import WorklistSection
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.overlays import hideOverlay
from KneeCommon.nodes.segments import SEGMENT_IDS
from KneeCommon.nodes.volumes import Node, scanOf
from KneeCommon.panels.choices import SIDES, nodesIn
from KneeCommon.panels.overwriting import mayOverwrite
from KneeCommon.panels.panel import Panel, Section
from KneeCommon.panels.settingsForm import SettingsForm

DRAWING_MS = 100  # within which Slicer has drawn a change in its views


class KneeCartilageSegWidget(Panel):
    """Choose a scan, press Apply."""

    logic: KneeCartilageSegLogic

    def __init__(self, parent: Any = None, logic: KneeCartilageSegLogic | None = None) -> None:
        super().__init__(parent, logic or KneeCartilageSegLogic())

    def connectControls(self) -> None:
        """Fill, bind and connect the widgets."""
        ui = self.ui
        self.addSection("Review", before=ui.measureSection)
        self.addSection("Worklist", before=ui.measureSection)
        self.addSection("Relax", before=ui.measureSection)
        self.addSection("Groups", before=ui.trainSection)
        methods = {name: f"{name}: {method.title}" for name, method in METHODS.items()}
        self.bindChoice("Method", ui.methodSelector, methods)
        self.bindChoice("Side", ui.sideSelector, SIDES)
        self.settingsForms = {
            name: SettingsForm(
                method.settings,
                name,
                self.bindings,
                ui.settingsBox,
                self.logic.modelDefaults(name)[1],
                ui.inputsBox,
            )
            for name, method in METHODS.items()
        }
        self.measureSection = MeasureSection(self)
        self.reviewSection, self.pointsSection = ReviewSection(self), PointsSection(self)
        self.mapSection, self.groupSection = MapSection(self), GroupSection(self)
        self.sections: list[Section] = [
            training := TrainSection(self),
            CrossvalSection(self, training),
            self.measureSection,
            BatchSection(self),
            EvaluateSection(self),
            FeatureSection(self),
            self.reviewSection,
            self.pointsSection,
            self.mapSection,
            WorklistSection(self),
            RelaxSection(self),
            self.groupSection,
        ]
        self.bind(
            InputVolume=ui.inputSelector,
            OutputSegmentation=ui.outputSelector,
            Model=ui.modelPath,
            Show3D=ui.show3DCheckBox,
        )
        self.bindings.onEdited("InputVolume", self.onInputChosen)
        self.bindings.onEdited("Model", self.onModelChosen)
        ui.methodSelector.connect("activated(int)", self.onMethodChosen)
        ui.sampleButton.connect("clicked()", self.onSample)
        ui.applyButton.connect("clicked()", self.onApply)
        ui.show3DCheckBox.connect("clicked()", self.onShow3D)
        self._showIn3DSoon = qt.QTimer()
        self._showIn3DSoon.setSingleShot(True)
        self._showIn3DSoon.connect("timeout()", self.onShow3D)

    @property
    def scheme(self) -> str | None:
        """The numbering of a knee whose segments' names mean nothing."""
        return self.bindings.value("MeasureScheme").strip() or None

    def enter(self) -> None:
        """Called by Slicer each time the module is opened. Offers the first scan in the scene."""
        if self.ui.inputSelector.currentNode() is None:
            self.ui.inputSelector.setCurrentNode(next(iter(nodesIn(self.ui.inputSelector)), None))
        self.reviewSection.keys.enable(True)
        self.mapSection.clicks.enable(True)
        # The knee may have been edited in another module.
        staleness.watcher().checkAll()
        self.reviewSection.showStandings()

    def exit(self) -> None:
        """Called by Slicer when another module is opened, which gets the keys and the mouse."""
        self.reviewSection.keys.enable(False)
        self.mapSection.clicks.enable(False)
        self.pointsSection.stop()

    def cleanup(self) -> None:
        """Called by Slicer before the module is reloaded or the application ends."""
        self.exit()
        self._showIn3DSoon.stop()
        self.mapSection.removeObservers()
        super().cleanup()

    def onRunStarted(self) -> None:
        """A point must not change a knee that is being measured or saved."""
        self.pointsSection.stop()

    def refresh(self) -> None:
        """Show the chosen method's settings."""
        self.ui.applyButton.enabled = self.ui.inputSelector.currentNode() is not None
        for name, form in self.settingsForms.items():
            form.show(name == self.bindings.value("Method"))
        for section in self.sections:
            section.refresh()

    def onModelChosen(self) -> None:
        """Show the model's own method and settings, so that the panel says what will run."""
        value = self.bindings.value
        try:
            method, settings = self.logic.modelDefaults(value("Method"), value("Model") or None)
        except KneeCartError:
            return  # still being typed; Apply says what is wrong with it
        if method in METHODS:
            self.bindings.setValue("Method", method)
            self.settingsForms[method].reset(settings)

    def onMethodChosen(self) -> None:
        """Another method starts with its built-in model."""
        self.bindings.setValue("Model", "")
        self.onModelChosen()

    def onInputChosen(self) -> None:
        """Another scan must not overwrite the last one's result, nor inherit its side or points."""
        hideOverlay()
        self.ui.sideSelector.setCurrentIndex(0)
        for form in self.settingsForms.values():
            form.clearInputs()
        output = self.ui.outputSelector.currentNode()
        if output and scanOf(output) is not self.ui.inputSelector.currentNode():
            self.ui.outputSelector.setCurrentNode(None)

    def onSample(self) -> None:
        """Simulate a knee and make it the input."""

        def choose(volumeNode: Node) -> str:
            self.ui.inputSelector.setCurrentNode(volumeNode)
            return "Loaded a simulated knee."

        self.run(stepsOf(self.logic.loadSample, seed=None), choose)

    def onApply(self) -> None:
        """Segment in the background."""
        volumeNode, output = (
            self.ui.inputSelector.currentNode(),
            self.ui.outputSelector.currentNode(),
        )
        if not mayOverwrite(output, segmentIDs=SEGMENT_IDS, sourceNode=volumeNode):
            return
        method = self.bindings.value("Method")
        steps = stepsOf(
            self.logic.segment,
            volumeNode,
            output,
            method=method,
            model=self.bindings.value("Model") or None,
            side=cast("Side | None", self.bindings.value("Side") or None),
            settings=self.settingsForms[method].values(),
        )
        slicer.util.setSliceViewerLayers(background=volumeNode)  # for the preview to lie on
        self.run(steps, self._onSegmented)

    def onShow3D(self) -> None:
        """Show or hide the result's surfaces."""
        output = self.ui.outputSelector.currentNode()
        if output is None:
            return
        if self.ui.show3DCheckBox.checked and output.GetDisplayNode():
            output.GetDisplayNode().SetVisibility3D(True)  # a result's maps may have hidden it
        self.logic.showIn3D(output, self.ui.show3DCheckBox.checked)
        layoutManager = slicer.app.layoutManager()
        if self.ui.show3DCheckBox.checked and layoutManager and layoutManager.threeDViewCount:
            layoutManager.threeDWidget(0).threeDView().resetFocalPoint()

    def _onSegmented(self, segmentationNode: Node) -> str:
        self.ui.outputSelector.setCurrentNode(segmentationNode)
        slicer.util.setSliceViewerLayers(background=self.ui.inputSelector.currentNode())
        self.ui.measuredSelector.setCurrentNode(segmentationNode)
        self.logic.hideMaps()
        self.refresh()
        remarks = "\n".join(self.logic.describeSegmentation(segmentationNode))
        self.reviewSection.findPlaces(remarks)
        # The surfaces take seconds. The slices show the result first, and the places are sought.
        self._showIn3DSoon.start(DRAWING_MS)
        return remarks
