"""Controls for an engine's settings class, so that a new setting needs no panel code."""

import math
from typing import Any

import qt

from kneecart.settings import Setting, as_text, describe
from KneeCommon.binding import Bindings

LARGEST_NUMBER = 10**9


class SettingsForm:
    """A row for each setting, stored as the parameter `<prefix>.<setting>`."""

    def __init__(self, settingsClass: type, prefix: str, bindings: Bindings, parent: Any) -> None:
        self._prefix, self._bindings = prefix, bindings
        self._defaults = {}
        self.widget = qt.QWidget()
        self.controls = {}
        layout = qt.QFormLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        for name, setting in describe(settingsClass).items():
            control = self.controls[name] = _control(setting)
            control.toolTip = setting.description
            layout.addRow(f"{name.replace('_', ' ').capitalize()}:", control)
            bindings.bind(f"{prefix}.{name}", control)
            self._defaults[name] = bindings.value(f"{prefix}.{name}")
        parent.layout().addWidget(self.widget)

    def changed(self) -> dict[str, str]:
        """The settings that differ from their defaults, as text. A model or preset sets the rest."""
        values = {name: self._bindings.value(f"{self._prefix}.{name}") for name in self.controls}
        return {name: value for name, value in values.items() if value != self._defaults[name]}


def _control(setting: Setting) -> Any:
    if setting.choices:
        control = qt.QComboBox()
        for choice in setting.choices:
            control.addItem(choice, choice)
        control.setCurrentIndex(setting.choices.index(setting.default))
    elif setting.kind is bool:
        control = qt.QCheckBox()
        control.setChecked(setting.default)
    elif setting.kind in (int, float):
        control = qt.QSpinBox() if setting.kind is int else qt.QDoubleSpinBox()
        if setting.kind is float:
            magnitude = math.floor(math.log10(abs(setting.default) or 0.1))
            control.setDecimals(max(2, 1 - magnitude))
            control.setSingleStep(10.0 ** (magnitude - 1))
        limits = max(setting.low, -LARGEST_NUMBER), min(setting.high, LARGEST_NUMBER)
        control.setRange(*map(setting.kind, limits))
        control.setValue(setting.default)
        control.keyboardTracking = False
    else:
        control = qt.QLineEdit(as_text(setting.default))
    return control
