"""The panel's Train section."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from KneeAAMLib.modelSection import HYBRID, takenBy
from kneecart.methods.table import METHODS
from kneecart.workflows.segment.outputs import EXTRA_NAMES
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.panels.settingsForm import SettingsForm
from KneeCommon.plates import PLATE_LABELS

if TYPE_CHECKING:
    from KneeAAMLib.widget import KneeAAMWidget

TITLES = {"hybrid": "hybrid: k-NN, appearance model and fusion", "aam": "aam: without the fusion"}


class TrainSection:
    """Trains on the listed knees, with the closing, reference and landmarks of the steps above."""

    def __init__(self, panel: "KneeAAMWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui, bindings = self.ui, panel.bindings
        panel.bindChoice("TrainMethod", ui.trainMethodSelector, TITLES)
        presets = {"": "Default", **{name: name for name in HYBRID.presets}}
        panel.bindChoice("TrainPreset", ui.trainPresetSelector, presets)
        panel.bind(TrainOutput=ui.trainOutputPath)
        # The settings for segmenting become the model's own, and the fusion is learned at them.
        self.forms = [
            SettingsForm(settingsClass, "train", bindings, ui.trainSettingsBox, without=without)
            for settingsClass, without in (
                (HYBRID.training, ("closing", "reference", "landmarks")),
                (HYBRID.settings, tuple(EXTRA_NAMES)),
            )
        ]
        ui.trainPresetSelector.connect("activated(int)", self.onPreset)
        ui.trainButton.connect("clicked()", self.onTrain)

    def refresh(self) -> None:
        """Train does the steps before it by itself, so it needs only knees and a file."""
        hasKnees = bool(self.panel.training.pairList.pairs())
        self.ui.trainButton.enabled = hasKnees and bool(self.panel.bindings.value("TrainOutput"))

    def onPreset(self) -> None:
        """Show the preset's values, so that the form says what will be trained."""
        for form in self.forms:
            form.reset(HYBRID.preset(self.panel.bindings.value("TrainPreset")))

    def onTrain(self) -> None:
        """Train in the background, and then use the new model."""
        panel, value = self.panel, self.panel.bindings.value
        method = METHODS[value("TrainMethod")]
        values = {**self.forms[0].values(), **self.forms[1].values(), "closing": value("Closing")}
        edited = {key for a in panel.training.atlases() for key in panel.logic.editedLandmarks(a)}
        plates = ", ".join(key for key in PLATE_LABELS if key in edited)

        def choose(path: Path) -> str:
            panel.bindings.setValue("Model", str(path))
            panel.refresh()  # the path may be the same, and the model not
            landmarks = f", with your landmarks on {plates}" * bool(plates)
            return f"Wrote {path}{landmarks}. The steps below now use it."

        steps = partial(
            stepsOf,
            panel.logic.trainWithReference,
            method.name,
            value("TrainOutput"),
            panel.training.pairList.pairs(),
            self.ui.referenceSelector.currentNode(),
            scheme=panel.scheme,
            settings=takenBy(values, method.training, method.settings),
        )
        panel.runWriting(steps, choose)
