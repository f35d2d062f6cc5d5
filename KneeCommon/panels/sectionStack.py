"""Make a panel's column of sections fit a laptop's screen."""

from functools import partial
from typing import Any

import slicer

NARROWEST = 60  # pixels
ELASTIC = (
    "QComboBox", "QDoubleSpinBox", "QLineEdit", "QPushButton", "QSpinBox", "ctkPathLineEdit",
    "qMRMLNodeComboBox",
)  # fmt: skip


class SectionStack:
    """Keeps the sections narrow, and the status under the one whose button was last pressed.

    The form must have `controls`, a column of sections. Among them is `statusBox`, with
    `progressBar`, `cancelButton` and `statusLabel`.
    """

    def __init__(self, ui: Any) -> None:
        self._ui = ui
        self._active: Any = None
        self._sections = [
            child
            for child in ui.controls.children()
            if child.className() in ("ctkCollapsibleButton", "QWidget")
            and child.name != "statusBox"
        ]
        for section in self._sections:
            for button in slicer.util.findChildren(section, className="QPushButton"):
                # The status moves only later, or the button would slip from under the mouse.
                button.connect("pressed()", partial(self._onPressed, section))
        for widget in slicer.util.findChildren(ui.controls):
            _letShrink(widget)
        self.showBusy(False)

    def _onPressed(self, section: Any) -> None:
        self._active = section

    def showBusy(self, busy: bool) -> None:
        """Disable the sections, and show the progress bar and Cancel; or the reverse."""
        ui, layout = self._ui, self._ui.controls.layout()
        if busy and self._active is not None:
            layout.removeWidget(ui.statusBox)
            layout.insertWidget(layout.indexOf(self._active) + 1, ui.statusBox)
        for section in self._sections:
            section.enabled = not busy
        ui.progressBar.visible = ui.cancelButton.visible = busy


def _letShrink(widget: Any) -> None:
    """Without a stated minimum, a widget is as wide as the longest name, path or word in it."""
    kind = widget.className()
    if (kind in ELASTIC or (kind == "QLabel" and widget.wordWrap)) and not widget.minimumWidth:
        widget.minimumWidth = NARROWEST
