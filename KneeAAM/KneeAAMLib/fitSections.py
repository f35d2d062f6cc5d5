"""The panel's Fit and Fuse sections."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import slicer

from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.segments import SEGMENT_IDS
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.choices import SIDES
from KneeCommon.panels.overwriting import mayOverwrite

if TYPE_CHECKING:
    from KneeAAMLib.widget import KneeAAMWidget

FUSIONS = {"": "The model's own", "learned": "Learned", "intersection": "Intersection"}
VIEWS = {"": "None", "aam": "Fitted", "hybrid": "Fused", "knn": "k-NN beside fused"}


class FitSections:
    """Makes a scan's result for each of the model's three methods, and shows one at a time."""

    def __init__(self, panel: "KneeAAMWidget") -> None:
        self.panel, self.ui, self.logic = panel, panel.ui, panel.logic
        ui = self.ui
        self.outputs = {"aam": ui.fittedSelector, "hybrid": ui.fusedSelector, "knn": ui.knnSelector}
        panel.bindChoice("Side", ui.sideSelector, SIDES)
        panel.bindChoice("Fusion", ui.fusionSelector, FUSIONS)
        panel.bindChoice("ShownResult", ui.shownResultSelector, VIEWS)
        panel.bind(
            InputVolume=ui.inputSelector,
            Fitted=ui.fittedSelector,
            Fused=ui.fusedSelector,
            Classified=ui.knnSelector,
            LostTissue=ui.lostTissueCheckBox,
        )
        panel.bindings.onEdited("InputVolume", self.onInputChosen)
        ui.shownResultSelector.connect(
            "activated(int)", lambda: self.show(panel.bindings.value("ShownResult"))
        )
        ui.iterationSlider.connect("valueChanged(int)", self.onIteration)
        ui.fitButton.connect("clicked()", lambda: self._segment(self.logic.fit, "aam"))
        ui.knnButton.connect("clicked()", lambda: self._segment(self.logic.classify, "knn"))
        ui.fuseButton.connect("clicked()", self.onFuse)

    def refresh(self) -> None:
        """A button needs a scan, and a model that serves its method."""
        ui, model = self.ui, self.panel.model
        for method, button in (
            ("aam", ui.fitButton),
            ("hybrid", ui.fuseButton),
            ("knn", ui.knnButton),
        ):
            button.enabled = ui.inputSelector.currentNode() is not None and method in model.methods
        own = f": {model.defaults.get('fusion', 'learned')}" * ("hybrid" in model.methods)
        ui.fusionSelector.setItemText(0, FUSIONS[""] + own)
        fitted = ui.fittedSelector.currentNode()
        count = self.logic.iterationCount(fitted) if fitted else 0
        ui.iterationSlider.enabled = count > 0
        if max(count, 1) != ui.iterationSlider.maximum:
            self._rewindSlider(max(count, 1))

    def show(self, method: str) -> str:
        """Show the result of a method and hide the others; with k-NN's, compare it in words."""
        nodes = {name: selector.currentNode() for name, selector in self.outputs.items()}
        shown = [node] if (node := nodes.get(method)) else []
        self._choose(method)
        self._rewindSlider(self.ui.iterationSlider.maximum)
        self.logic.showResults(shown, [node for node in nodes.values() if node])
        if method == "knn" and shown and nodes["hybrid"]:
            return self.logic.showBeside(nodes["knn"], nodes["hybrid"])
        return ""

    def onInputChosen(self) -> None:
        """Another scan must not overwrite the last scan's results, nor inherit its side."""
        if self.panel.bindings.node is None:  # the scene is being closed or loaded
            return
        self.show("")
        self.ui.sideSelector.setCurrentIndex(0)
        for selector in self.outputs.values():
            selector.setCurrentNode(None)

    def onIteration(self, number: int) -> None:
        """Show where the search stood."""
        fitted = self.ui.fittedSelector.currentNode()
        if fitted and self.logic.iterationCount(fitted):
            others = [node for s in self.outputs.values() if (node := s.currentNode())]
            self._choose("aam")
            self.logic.showResults([], others)
            self.ui.iterationLabel.text = self.logic.showIteration(fitted, number)

    def onFuse(self) -> None:
        """Fuse in the background, by the model's own fusion unless another is chosen."""
        settings: dict[str, Any] = {"lost_tissue": self.ui.lostTissueCheckBox.checked}
        if fusion := self.panel.bindings.value("Fusion"):
            settings["fusion"] = fusion
        self._segment(self.logic.fuse, "hybrid", settings)

    def _segment(
        self, action: Callable[..., Node], method: str, settings: dict[str, Any] | None = None
    ) -> None:
        panel, selector = self.panel, self.outputs[method]
        volumeNode, output = self.ui.inputSelector.currentNode(), selector.currentNode()

        def show(segmentationNode: Node) -> str:
            selector.setCurrentNode(segmentationNode)
            self.refresh()
            comparison = self.show(method)
            slicer.util.setSliceViewerLayers(background=volumeNode, fit=True)
            if method == "aam" and slicer.app.layoutManager():
                slicer.util.resetThreeDViews()
            return "\n".join(
                [*self.logic.describeSegmentation(segmentationNode), comparison]
            ).strip()

        if mayOverwrite(output, segmentIDs=SEGMENT_IDS, sourceNode=volumeNode):
            options = {
                "model": panel.model.path,
                "side": panel.bindings.value("Side") or None,
                "settings": {**panel.model.settings(method), **(settings or {})},
            }
            panel.run(stepsOf(action, volumeNode, output, **options), show)

    def _choose(self, method: str) -> None:
        """Name what is shown, and have the other sections make room for it."""
        self.panel.bindings.setValue("ShownResult", method)
        if method:
            self.panel.clearViews(self)

    def _rewindSlider(self, last: int) -> None:
        """Put the slider at the last iteration, which is the result, without drawing that."""
        slider = self.ui.iterationSlider
        slider.blockSignals(True)
        slider.maximum = slider.value = last
        slider.blockSignals(False)
        self.ui.iterationLabel.text = ""
