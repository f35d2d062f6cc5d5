"""Controls for an engine's settings class, so that a new setting needs no panel code."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import qt
import slicer

from kneecart.settings import Setting, as_text, describe_settings
from KneeCommon.panels.binding import Bindings

LARGEST_NUMBER = 10**9
NODE_TYPES = {
    "points": ["vtkMRMLMarkupsFiducialNode"],
    "scan": ["vtkMRMLScalarVolumeNode"],
    "labels": ["vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode"],
}


class SettingsForm:
    """A row for each setting, stored as the parameter `<prefix>.<setting>`."""

    def __init__(
        self,
        settingsClass: type,
        prefix: str,
        bindings: Bindings,
        parent: Any,
        initial: Mapping[str, Any] | None = None,
        inputsParent: Any = None,
        without: Iterable[str] = (),
    ) -> None:
        """Add the rows to the widget `parent`; those that take nodes to `inputsParent`, if given.

        `initial` holds values to show in place of the settings' own defaults. The settings named
        in `without` get no row.
        """
        self._prefix, self._bindings = prefix, bindings
        described = describe_settings(settingsClass)
        # The logic keeps a method's state by itself.
        hidden = {
            f"{keep}{name}"
            for name, setting in described.items()
            if setting.reads == "state"
            for keep in ("", "keep_")
        }.union(without)
        self._settings = {
            name: setting for name, setting in described.items() if name not in hidden
        }
        self.widget, self._inputsWidget = _addForm(parent), _addForm(inputsParent or parent)
        self.controls = {}
        for name, setting in self._settings.items():
            control = self.controls[name] = _makeControl(
                replace(setting, default=(initial or {}).get(name, setting.default))
            )
            control.toolTip = setting.description
            holder = self._inputsWidget if setting.reads else self.widget
            holder.layout().addRow(f"{name.replace('_', ' ').capitalize()}:", control)
            bindings.bind(f"{prefix}.{name}", control)

    def show(self, shown: bool) -> None:
        """Show or hide all rows."""
        self.widget.visible = shown
        self._inputsWidget.visible = shown and any(
            setting.reads for setting in self._settings.values()
        )

    def values(self) -> dict[str, Any]:
        """Every setting as text, or as the chosen node."""
        return {
            name: self.controls[name].currentNode()
            if setting.reads
            else self._bindings.value(f"{self._prefix}.{name}")
            for name, setting in self._settings.items()
        }

    def textValues(self) -> dict[str, str]:
        """The settings that do not take a node, and so do not belong to one scan."""
        return {name: value for name, value in self.values().items() if isinstance(value, str)}

    def reset(self, values: Mapping[str, Any]) -> None:
        """Show these values, and the defaults of the other settings. Chosen nodes stay."""
        for name, setting in self._settings.items():
            if not setting.reads:
                text = as_text(values.get(name, setting.default))
                self._bindings.setValue(f"{self._prefix}.{name}", text)

    def clearInputs(self) -> None:
        """Choose no nodes."""
        for name in (name for name, setting in self._settings.items() if setting.reads):
            self.controls[name].setCurrentNode(None)

    def onEdited(self, names: Iterable[str], callback: Callable[[], None]) -> None:
        """Call back when the user has finished changing one of these settings."""
        for name in names:
            isText = self.controls[name].className() == "QLineEdit"
            self._bindings.onEdited(
                f"{self._prefix}.{name}", callback, "editingFinished()" * isText
            )


def _addForm(parent: Any) -> Any:
    widget = qt.QWidget()
    qt.QFormLayout(widget).setContentsMargins(0, 0, 0, 0)
    parent.layout().addWidget(widget)
    return widget


def _makeControl(setting: Setting) -> Any:
    if setting.reads:
        control = slicer.qMRMLNodeComboBox()
        control.nodeTypes = NODE_TYPES[setting.reads]
        control.showChildNodeTypes = False
        control.noneEnabled = True
        control.addEnabled = control.removeEnabled = setting.reads == "points"
        control.setMRMLScene(slicer.mrmlScene)
    elif setting.choices:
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
            control.setDecimals(4 if setting.high < 1 else 3)
            control.setSingleStep(0.01 if setting.high <= 1 else 0.1)
        limits = max(setting.low, -LARGEST_NUMBER), min(setting.high, LARGEST_NUMBER)
        control.setRange(*map(setting.kind, limits))
        control.setValue(setting.default)
        control.keyboardTracking = False
    else:
        control = qt.QLineEdit(as_text(setting.default))
    return control
