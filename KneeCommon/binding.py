"""Keep widgets and a parameter node equal, so that a saved scene restores the panel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from KneeCommon.nodes import Node

NODE_SELECTOR = "qMRMLNodeComboBox"


@dataclass(frozen=True)
class Access:
    """How one class of widget reports a change, and gives and takes its value as text."""

    signal: str
    read: Callable[[Any], str]
    write: Callable[[Any, str], None]


def _writeText(widget: Any, text: str) -> None:
    widget.text = text


def _writePath(widget: Any, text: str) -> None:
    widget.currentPath = text


ACCESS = {
    NODE_SELECTOR: Access(
        "currentNodeChanged(vtkMRMLNode*)", lambda w: w.currentNodeID, lambda w, t: w.setCurrentNodeID(t)
    ),
    "QComboBox": Access(
        "currentIndexChanged(int)",
        lambda w: w.currentData or "",
        lambda w, t: w.setCurrentIndex(max(w.findData(t), 0)),
    ),
    "QCheckBox": Access(
        "toggled(bool)", lambda w: str(w.checked).lower(), lambda w, t: w.setChecked(t == "true")
    ),
    "QSpinBox": Access("valueChanged(int)", lambda w: str(w.value), lambda w, t: w.setValue(int(t))),
    "QDoubleSpinBox": Access(
        "valueChanged(double)", lambda w: str(w.value), lambda w, t: w.setValue(float(t))
    ),
    "QLineEdit": Access("textChanged(QString)", lambda w: w.text, _writeText),
    "ctkPathLineEdit": Access("currentPathChanged(QString)", lambda w: w.currentPath, _writePath),
}


class Bindings:
    """The bound widgets of one panel. A parameter that was never set shows its widget's default."""

    def __init__(self) -> None:
        self.node: Node = None
        self._bound: dict[str, tuple[Any, str]] = {}
        self._showing = False

    def bind(self, name: str, widget: Any) -> None:
        """Store a widget's value under this parameter or reference name."""
        access = ACCESS[widget.className()]
        self._bound[name] = widget, "" if widget.className() == NODE_SELECTOR else access.read(widget)
        widget.connect(access.signal, lambda _value: self._store(name))

    def value(self, name: str) -> str:
        """What a widget shows, as text."""
        widget, _ = self._bound[name]
        return ACCESS[widget.className()].read(widget)

    def show(self) -> None:
        """Set the widgets from the node."""
        self._showing = True
        try:
            for name, (widget, default) in self._bound.items():
                if widget.className() == NODE_SELECTOR:
                    stored = self.node.GetNodeReferenceID(name) or ""
                else:
                    stored = self.node.GetParameter(name) if self.node.HasParameter(name) else default
                if stored != self.value(name):
                    ACCESS[widget.className()].write(widget, stored)
        finally:
            self._showing = False

    def _store(self, name: str) -> None:
        if self._showing or self.node is None:
            return
        if self._bound[name][0].className() == NODE_SELECTOR:
            self.node.SetNodeReferenceID(name, self.value(name) or None)
        else:
            self.node.SetParameter(name, self.value(name))
