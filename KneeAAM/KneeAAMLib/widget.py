"""KneeAAM's panel."""

from collections.abc import Callable
from typing import Any

import slicer

from KneeAAMLib.logic import PLATE_LABELS, KneeAAMLogic
from KneeAAMLib.trainingSections import TrainingSections
from kneecart.errors import KneeCartError
from kneecart.labels.structures import STRUCTURES
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.segments import SEGMENT_IDS
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.overwriting import mayOverwrite
from KneeCommon.panels.panel import Panel

MODE_SLIDERS = 5
STEPS_PER_SD = 10
SIDES = {"": "From the anatomy", "left": "Left", "right": "Right"}
FUSIONS = {"learned": "Learned", "intersection": "Intersection, as published"}


class KneeAAMWidget(Panel):
    """One section for each step, from the training knees to the error maps."""

    logic: KneeAAMLogic

    def __init__(self, parent: Any = None, logic: KneeAAMLogic | None = None) -> None:
        super().__init__(parent, logic or KneeAAMLogic())

    def connectControls(self) -> None:
        """Fill, bind and connect the widgets."""
        ui = self.ui
        plates = {key: STRUCTURES[label].name.capitalize() for key, label in PLATE_LABELS.items()}
        for selector, entries in (
            (ui.plateSelector, plates),
            (ui.sideSelector, SIDES),
            (ui.fusionSelector, FUSIONS),
        ):
            for key, title in entries.items():
                selector.addItem(title, key)
        self.bind(
            Plate=ui.plateSelector,
            Model=ui.modelPath,
            InputVolume=ui.inputSelector,
            Side=ui.sideSelector,
            Fitted=ui.fittedSelector,
            Fusion=ui.fusionSelector,
            Fused=ui.fusedSelector,
            ErrorResult=ui.resultSelector,
            ErrorReference=ui.truthSelector,
        )
        self.training = TrainingSections(self)
        self.sliders = [getattr(ui, f"modeSlider{number + 1}") for number in range(MODE_SLIDERS)]
        for slider in self.sliders:
            slider.connect("valueChanged(int)", self.onModes)
        self.bindings.onEdited("InputVolume", self.onInputChosen)
        ui.meanButton.connect("clicked()", self.onMean)
        ui.fitButton.connect("clicked()", self.onFit)
        ui.fuseButton.connect("clicked()", self.onFuse)
        ui.errorsButton.connect("clicked()", self.onErrors)

    def refresh(self) -> None:
        """Enable the steps that have their inputs."""
        ui = self.ui
        self.training.refresh()
        ui.fitButton.enabled = ui.fuseButton.enabled = ui.inputSelector.currentNode() is not None
        chosen = [selector.currentNode() for selector in (ui.resultSelector, ui.truthSelector)]
        ui.errorsButton.enabled = all(chosen) or not any(chosen)

    def onInputChosen(self) -> None:
        """Another scan must not overwrite the last scan's results, nor inherit its side."""
        self.ui.sideSelector.setCurrentIndex(0)
        self.ui.fittedSelector.setCurrentNode(None)
        self.ui.fusedSelector.setCurrentNode(None)

    def onModes(self) -> None:
        """Redraw the shape at once."""
        value, before = self.bindings.value, self.logic.modesNode()
        weights = [slider.value / STEPS_PER_SD for slider in self.sliders]
        try:
            node = self.logic.updateModes(weights, value("Plate"), model=value("Model") or None)
        except KneeCartError as error:
            self.ui.statusLabel.text = str(error)
            return
        self.ui.statusLabel.text = "Weights in SD: " + ", ".join(
            f"{weight:g}" for weight in weights
        )
        if before is None or not before.GetDisplayVisibility():
            self._showOnly([node])

    def onMean(self) -> None:
        """Set all weights to 0."""
        for slider in self.sliders:
            slider.value = 0
        self.onModes()

    def onFit(self) -> None:
        """Fit the model in the background."""
        self._segment(self.logic.fit, self.ui.fittedSelector, {})

    def onFuse(self) -> None:
        """Fuse in the background."""
        self._segment(
            self.logic.fuse, self.ui.fusedSelector, {"fusion": self.bindings.value("Fusion")}
        )

    def onErrors(self) -> None:
        """Draw the error maps in the background."""
        pair = self.ui.resultSelector.currentNode(), self.ui.truthSelector.currentNode()

        def show(maps: list[Node]) -> str:
            self._showOnly(maps)
            return "Red: too much was drawn. Blue: too little. The models also hold each alone."

        model = self.bindings.value("Model") or None
        self.run(stepsOf(self.logic.showErrorMaps, [pair] if all(pair) else [], model=model), show)

    def _segment(
        self, action: Callable[..., Node], selector: Any, settings: dict[str, str]
    ) -> None:
        volumeNode, value = self.ui.inputSelector.currentNode(), self.bindings.value

        def show(segmentationNode: Node) -> str:
            selector.setCurrentNode(segmentationNode)
            self._showOnly([])
            slicer.util.setSliceViewerLayers(background=volumeNode, fit=True)
            return "\n".join(self.logic.describeSegmentation(segmentationNode))

        if mayOverwrite(selector.currentNode(), segmentIDs=SEGMENT_IDS, sourceNode=volumeNode):
            options = {"model": value("Model") or None, "side": value("Side") or None}
            self.run(
                stepsOf(action, volumeNode, selector.currentNode(), settings=settings, **options),
                show,
            )

    def _showOnly(self, shown: list[Node]) -> None:
        """Atlases, modes and error maps would hide each other."""
        self.training.show(0)
        self.logic.showOnlyModels(shown)
        if shown and slicer.app.layoutManager():
            slicer.util.resetThreeDViews()
