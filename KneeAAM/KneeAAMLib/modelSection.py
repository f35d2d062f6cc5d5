"""The panel's model file, and the settings with which it is used."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from kneecart.errors import KneeCartError
from kneecart.methods.table import METHODS
from kneecart.settings import describe_settings
from KneeCommon.panels.settingsForm import SettingsForm

if TYPE_CHECKING:
    from KneeAAMLib.widget import KneeAAMWidget

HYBRID = METHODS["hybrid"]
SHOWN_DEFAULTS = "ModelDefaults"
"""The parameter that holds the model's settings from which the form last started."""
LIMITS = {
    ("aam", "knn"): "This is an aam model, which cannot fuse. Train a hybrid one for that.",
    ("knn",): "This is a knn model. It has no appearance model to fit or fuse.",
    (): "This model is for another method than aam or hybrid.",
}


class ModelSection:
    """Knows what the chosen model can do, and starts the settings from its own."""

    def __init__(self, panel: "KneeAAMWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        self.methods: tuple[str, ...] = ()
        """Those that the model serves."""
        self.defaults = self._builtinDefaults = panel.logic.modelDefaults(HYBRID.name)[1]
        panel.bind(Model=self.ui.modelPath)
        presets = {"": "The model's own", **{name: name for name in HYBRID.presets}}
        panel.bindChoice("Preset", self.ui.presetSelector, presets)
        self.form = SettingsForm(
            HYBRID.settings, "segment", panel.bindings, self.ui.settingsBox, self.defaults,
            without=("fusion", "lost_tissue", "surfaces"),
        )  # fmt: skip
        self.ui.presetSelector.connect("activated(int)", self.onPreset)

    @property
    def path(self) -> str | None:
        """The model file; `None` for the built-in model."""
        return self.panel.bindings.value("Model") or None

    def refresh(self) -> None:
        """Read the model, say what it cannot do, and show its settings if they are new."""
        logic, node = self.panel.logic, self.panel.bindings.node
        try:
            self.methods = logic.methodsOf(self.path)
            self.defaults = logic.modelDefaults(HYBRID.name, self.path)[1]
            remark = LIMITS.get(self.methods, "")
        except KneeCartError as error:
            self.methods, remark = (), str(error)
        self.ui.modelLabel.text, self.ui.modelLabel.visible = remark, bool(remark)
        shown = node.GetParameter(SHOWN_DEFAULTS) or json.dumps(self._builtinDefaults)
        if self.methods and json.loads(shown) != self.defaults:
            node.SetParameter(SHOWN_DEFAULTS, json.dumps(self.defaults))
            self.panel.bindings.setValue("Preset", "")
            self.onPreset()

    def onPreset(self) -> None:
        """Show the model's settings with the preset's changes."""
        self.form.reset({**self.defaults, **HYBRID.preset(self.panel.bindings.value("Preset"))})

    def settings(self, method: str) -> dict[str, Any]:
        """The form's values for one of the model's methods."""
        self.refresh()  # the file may have been replaced since it was chosen
        return takenBy(self.form.values(), METHODS[method].settings)


def takenBy(values: Mapping[str, Any], *settingsClasses: type) -> dict[str, Any]:
    """Those of the values that belong to one of these classes of settings."""
    known = {name for each in settingsClasses for name in describe_settings(each)}
    return {name: value for name, value in values.items() if name in known}
