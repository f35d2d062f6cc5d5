"""Keep widgets and a parameter node equal, so that a saved scene restores the panel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import slicer

from KneeCommon.nodes.volumes import Node

NODE_SELECTOR, SEGMENT_SELECTOR = "qMRMLNodeComboBox", "qMRMLSegmentSelectorWidget"


@dataclass(frozen=True)
class Access:
    """How one class of widget reports a change, and gives and takes its value as text."""

    signal: str
    read: Callable[[Any], str]
    write: Callable[[Any, str], None]
    isNode: bool = False


def _writeText(widget: Any, text: str) -> None:
    widget.text = text


ACCESS = {
    NODE_SELECTOR: Access(
        "currentNodeChanged(vtkMRMLNode*)",
        lambda w: w.currentNodeID,
        lambda w, t: w.setCurrentNodeID(t),
        True,
    ),
    SEGMENT_SELECTOR: Access(
        "currentNodeChanged(vtkMRMLNode*)",
        lambda w: w.currentNodeID(),
        lambda w, t: w.setCurrentNodeID(t),
        True,
    ),
    "QComboBox": Access(
        "currentIndexChanged(int)",
        lambda w: w.currentData or "",
        lambda w, t: w.setCurrentIndex(max(w.findData(t), 0)),
    ),
    "QCheckBox": Access(
        "toggled(bool)", lambda w: str(w.checked).lower(), lambda w, t: w.setChecked(t == "true")
    ),
    "QSpinBox": Access(
        "valueChanged(int)", lambda w: str(w.value), lambda w, t: w.setValue(int(t))
    ),
    "QDoubleSpinBox": Access(
        "valueChanged(double)", lambda w: str(w.value), lambda w, t: w.setValue(float(t))
    ),
    "QLineEdit": Access("textChanged(QString)", lambda w: w.text, _writeText),
}
SEGMENT = Access(
    "currentSegmentChanged(QString)",
    lambda w: w.currentSegmentID(),
    lambda w, t: w.setCurrentSegmentID(t),
)


class Bindings:
    """The bound widgets of one panel. A parameter that was never set shows its widget's default."""

    def __init__(self) -> None:
        self.node: Node = None
        self._bound: dict[str, tuple[Any, Access, str]] = {}
        self.restoring = False
        """Whether widgets are being set from the node, and not by the user."""

    def bind(self, name: str, widget: Any, access: Access | None = None) -> None:
        """Store a widget's value under this parameter or reference name."""
        if widget.className() == "ctkPathLineEdit":
            # It is silent when its path is cleared or has another ending; its text field is not.
            widget = slicer.util.findChildren(widget, className="QLineEdit")[0]
        access = access or ACCESS[widget.className()]
        self._bound[name] = widget, access, "" if access.isNode else access.read(widget)
        widget.connect(access.signal, lambda _value: self._store(widget))
        if access is ACCESS[SEGMENT_SELECTOR]:
            self.bind(f"{name}ID", widget, SEGMENT)

    def onEdited(self, name: str, callback: Callable[[], None], signal: str = "") -> None:
        """Call back when a widget has changed, unless it was being set from the node."""
        widget, access, _ = self._bound[name]
        widget.connect(signal or access.signal, lambda: None if self.restoring else callback())

    def value(self, name: str) -> str:
        """What a widget shows, as text."""
        widget, access, _ = self._bound[name]
        return access.read(widget)

    def setValue(self, name: str, text: str) -> None:
        """Set a widget as a user would."""
        widget, access, _ = self._bound[name]
        if text != self.value(name):
            access.write(widget, text)

    def show(self) -> None:
        """Set all widgets from the parameter node."""
        self.restoring = True
        try:
            for name, (_, access, default) in self._bound.items():
                if access.isNode:
                    self.setValue(name, self.node.GetNodeReferenceID(name) or "")
                else:
                    self.setValue(
                        name,
                        self.node.GetParameter(name) if self.node.HasParameter(name) else default,
                    )
        finally:
            self.restoring = False

    def _store(self, widget: Any) -> None:
        """All of a widget's values at once, or showing one would undo the other."""
        if self.restoring or self.node is None:
            return
        with slicer.util.NodeModify(self.node):
            for name, (bound, access, _) in self._bound.items():
                if bound is widget and access.isNode:
                    self.node.SetNodeReferenceID(name, self.value(name) or None)
                elif bound is widget:
                    self.node.SetParameter(name, self.value(name))
