"""The panel's Train section."""

from pathlib import Path
from typing import Any

import slicer

from kneecart.methods.table import METHODS
from kneecart.schemes import SCHEMES
from KneeCommon.actions import stepsOf
from KneeCommon.nodes import Node
from KneeCommon.overwriting import confirm
from KneeCommon.settingsForm import SettingsForm

SOURCES = {"folders": "Two folders", "scene": "Pairs in this scene"}
PAIR_COUNT = "TrainingPairs"


class TrainSection:
    """Trains on two folders, or on pairs of nodes that the parameter node lists."""

    def __init__(self, panel: Any) -> None:
        self.panel, self.ui = panel, panel.ui
        ui, trainable = self.ui, {name: m for name, m in METHODS.items() if m.training}
        self.forms = {
            name: SettingsForm(
                method.training, f"train.{name}", panel.bindings, ui.trainSettingsBox
            )
            for name, method in trainable.items()
            if method.training
        }
        for name in trainable:
            ui.trainMethodSelector.addItem(name, name)
        for source, title in SOURCES.items():
            ui.trainSourceSelector.addItem(title, source)
        ui.presetSelector.addItem("Default", "")
        for preset in dict.fromkeys(
            name for method in trainable.values() for name in method.presets
        ):
            ui.presetSelector.addItem(preset, preset)
        ui.trainSchemeEdit.placeholderText = f"{', '.join(SCHEMES)}, or 1=FC,2=TC"
        panel.bind(
            TrainMethod=ui.trainMethodSelector,
            TrainSource=ui.trainSourceSelector,
            ImagesFolder=ui.imagesPath,
            LabelsFolder=ui.labelsPath,
            TrainScheme=ui.trainSchemeEdit,
            Preset=ui.presetSelector,
            TrainOutput=ui.trainOutputPath,
        )
        panel.bindings.onEdited("Preset", self.onPreset)
        ui.addPairButton.connect("clicked()", self.onAddPair)
        ui.removePairButton.connect("clicked()", self.onRemovePair)
        ui.trainButton.connect("clicked()", self.onTrain)

    def refresh(self) -> None:
        """Show the chosen source and method."""
        value, ui = self.panel.bindings.value, self.ui
        fromScene = value("TrainSource") == "scene"
        ui.pairsBox.visible, ui.foldersBox.visible = fromScene, not fromScene
        for name, form in self.forms.items():
            form.widget.visible = name == value("TrainMethod")
        ui.pairsList.clear()
        for scan, labels in self.pairs():
            ui.pairsList.addItem(f"{scan.GetName()}  +  {labels.GetName()}")
        hasData = self.pairs() if fromScene else value("ImagesFolder") and value("LabelsFolder")
        ui.trainButton.enabled = bool(hasData and value("TrainOutput"))

    def pairs(self) -> list[tuple[Node, Node]]:
        """Those whose two nodes are still in the scene."""
        node = self.panel.bindings.node
        listed = (
            (node.GetNodeReference(f"TrainingScan{n}"), node.GetNodeReference(f"TrainingLabels{n}"))
            for n in range(int(node.GetParameter(PAIR_COUNT) or 0))
        )
        return [pair for pair in listed if all(pair)]

    def onPreset(self) -> None:
        """Show the preset's values, so that the form says what will be trained."""
        method = METHODS[self.panel.bindings.value("TrainMethod")]
        self.forms[method.name].reset(method.presets.get(self.panel.bindings.value("Preset"), {}))

    def onAddPair(self) -> None:
        """List the chosen scan and labels, in place of an earlier pair with that scan."""
        scan, labels = (
            self.ui.pairScanSelector.currentNode(),
            self.ui.pairLabelsSelector.currentNode(),
        )
        if scan and labels:
            self._store([*(pair for pair in self.pairs() if pair[0] is not scan), (scan, labels)])

    def onRemovePair(self) -> None:
        """Take the selected pair off the list."""
        self._store(
            [pair for n, pair in enumerate(self.pairs()) if n != self.ui.pairsList.currentRow]
        )

    def onTrain(self) -> None:
        """Train in the background, and then choose the new model for segmenting."""
        value = self.panel.bindings.value
        method, output = value("TrainMethod"), value("TrainOutput")
        if Path(output).exists() and not confirm(f"{output} exists. Replace it?"):
            return
        folders = {"images": value("ImagesFolder"), "labels": value("LabelsFolder")}
        steps = stepsOf(
            self.panel.logic.train,
            method,
            output,
            **({"pairs": self.pairs()} if value("TrainSource") == "scene" else folders),
            scheme=value("TrainScheme").strip() or None,
            preset=value("Preset") or None,
            settings=self.forms[method].values(),
        )

        def choose(path: Path) -> str:
            self.panel.bindings.setValue("Model", str(path))
            self.panel.onModelChosen()
            return f"Wrote {path}. Apply now uses it."

        self.panel.run(steps, choose)

    def _store(self, pairs: list[tuple[Node, Node]]) -> None:
        node = self.panel.bindings.node
        with slicer.util.NodeModify(node):
            for n, (scan, labels) in enumerate(pairs):
                node.SetNodeReferenceID(f"TrainingScan{n}", scan.GetID())
                node.SetNodeReferenceID(f"TrainingLabels{n}", labels.GetID())
            node.SetParameter(PAIR_COUNT, str(len(pairs)))
