"""The panel's Train section."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kneecart.methods.table import METHODS
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.panels.choices import SCHEME_HINT
from KneeCommon.panels.pairList import PairList
from KneeCommon.panels.settingsForm import SettingsForm

if TYPE_CHECKING:
    from KneeCartilageSegLib.widget import KneeCartilageSegWidget

SOURCES = {"folders": "Two folders", "scene": "Pairs in this scene"}


class TrainSection:
    """Trains on two folders, or on pairs of nodes that the parameter node lists."""

    def __init__(self, panel: "KneeCartilageSegWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        self.forms = {
            name: SettingsForm(
                method.training, f"train.{name}", panel.bindings, ui.trainSettingsBox
            )
            for name, method in METHODS.items()
        }
        presets = {name: name for method in METHODS.values() for name in method.presets}
        panel.bindChoice("TrainMethod", ui.trainMethodSelector, {name: name for name in METHODS})
        panel.bindChoice("TrainSource", ui.trainSourceSelector, SOURCES)
        panel.bindChoice("Preset", ui.presetSelector, {"": "Default", **presets})
        ui.trainSchemeEdit.placeholderText = SCHEME_HINT
        panel.bind(
            ImagesFolder=ui.imagesPath,
            LabelsFolder=ui.labelsPath,
            TrainScheme=ui.trainSchemeEdit,
            TrainOutput=ui.trainOutputPath,
        )
        panel.bindings.onEdited("Preset", self.onPreset)
        panel.bindings.onEdited("TrainMethod", self.onMethod)
        self.pairList = PairList(panel)
        ui.trainButton.connect("clicked()", self.onTrain)

    def refresh(self) -> None:
        """Show the chosen source and method."""
        value, ui = self.panel.bindings.value, self.ui
        fromScene = value("TrainSource") == "scene"
        ui.pairsBox.visible, ui.foldersBox.visible = fromScene, not fromScene
        for name, form in self.forms.items():
            form.show(name == value("TrainMethod"))
        self.pairList.refresh()
        ui.trainButton.enabled = bool(self.hasData() and value("TrainOutput"))

    def hasData(self) -> bool:
        """Whether the chosen source is filled in."""
        return all(self._source().values())

    def options(self) -> dict[str, Any]:
        """The data and the settings, as keywords of the logic's `train` and `crossval`."""
        value = self.panel.bindings.value
        return self._source() | {
            "scheme": value("TrainScheme").strip() or None,
            "preset": value("Preset") or None,
            "settings": self.forms[value("TrainMethod")].values(),
        }

    def _source(self) -> dict[str, Any]:
        value = self.panel.bindings.value
        if value("TrainSource") == "scene":
            return {"pairs": self.pairList.pairs()}
        return {"images": value("ImagesFolder"), "labels": value("LabelsFolder")}

    def onMethod(self) -> None:
        """A preset belongs to one method."""
        self.panel.bindings.setValue("Preset", "")
        self.onPreset()

    def onPreset(self) -> None:
        """Show the preset's values, so that the form says what will be trained."""
        method = METHODS[self.panel.bindings.value("TrainMethod")]
        self.forms[method.name].reset(method.presets.get(self.panel.bindings.value("Preset"), {}))

    def onTrain(self) -> None:
        """Train in the background, and then choose the new model for segmenting."""
        value = self.panel.bindings.value
        method, output = value("TrainMethod"), value("TrainOutput")
        steps = partial(stepsOf, self.panel.logic.train, method, output, **self.options())

        def choose(path: Path) -> str:
            self.panel.bindings.setValue("Model", str(path))
            self.panel.onModelChosen()
            remarks = self.panel.logic.describeModel(path)
            return "\n".join([*remarks, f"Wrote {path}. Apply now uses it."])

        self.panel.runWriting(steps, choose)
