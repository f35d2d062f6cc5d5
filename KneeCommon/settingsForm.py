"""Controls for an engine's settings class, so that a new setting needs no panel code."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import qt

from kneecart.settings import Setting, as_text, describe
from KneeCommon.binding import Bindings

LARGEST_NUMBER = 10**9


class SettingsForm:
    """A row for each setting, stored as the parameter `<prefix>.<setting>`."""

    def __init__(
        self,
        settingsClass: type,
        prefix: str,
        bindings: Bindings,
        parent: Any,
        initial: Mapping[str, Any] | None = None,
    ) -> None:
        self._prefix, self._bindings = prefix, bindings
        self._settings = describe(settingsClass)
        self.widget = qt.QWidget()
        self.controls = {}
        layout = qt.QFormLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        for name, setting in self._settings.items():
            control = self.controls[name] = _control(
                replace(setting, default=(initial or {}).get(name, setting.default))
            )
            control.toolTip = setting.description
            layout.addRow(f"{name.replace('_', ' ').capitalize()}:", control)
            bindings.bind(f"{prefix}.{name}", control)
        parent.layout().addWidget(self.widget)

    def values(self) -> dict[str, str]:
        """Every setting, as text."""
        return {name: self._bindings.value(f"{self._prefix}.{name}") for name in self.controls}

    def reset(self, values: Mapping[str, Any]) -> None:
        """Show these values, and the defaults of the other settings."""
        for name, setting in self._settings.items():
            self._bindings.setValue(
                f"{self._prefix}.{name}", as_text(values.get(name, setting.default))
            )

    def onEdited(self, names: Iterable[str], callback: Callable[[], None]) -> None:
        """Call back when the user has finished changing one of these settings."""
        for name in names:
            isText = self.controls[name].className() == "QLineEdit"
            self._bindings.onEdited(
                f"{self._prefix}.{name}", callback, "editingFinished()" * isText
            )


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
            control.setDecimals(3)
            control.setSingleStep(0.01 if setting.high <= 1 else 0.1)
        limits = max(setting.low, -LARGEST_NUMBER), min(setting.high, LARGEST_NUMBER)
        control.setRange(*map(setting.kind, limits))
        control.setValue(setting.default)
        control.keyboardTracking = False
    else:
        control = qt.QLineEdit(as_text(setting.default))
    return control
