"""Pictures of a panel beside its views."""

import tempfile
from pathlib import Path

from PIL import Image
from PyQt5.QtCore import QPoint

from host import application, pythonqt


def screenshot(panel, pictures, path, scrollTo=None):
    """The views lie two by two. The panel is scrolled to a section, and cut to fit."""
    application.fitPanel(panel)
    top = scrollTo.mapTo(panel.parent, QPoint(0, 0)).y() if scrollTo else 0
    with tempfile.TemporaryDirectory() as folder:
        panel.parent.grab().save(str(file := Path(folder, "panel.png")))
        form = Image.open(file).convert("RGB")
    side, rows = len(pictures[0]), (len(pictures) + 1) // 2
    sheet = Image.new("RGB", (form.width + 2 * side, rows * side), "#efefef")
    sheet.paste(form, (0, -top))
    for index, picture in enumerate(pictures):
        sheet.paste(Image.fromarray(picture), (form.width + index % 2 * side, index // 2 * side))
    sheet.save(path, optimize=True, quality=85)
    assert not pythonqt.faults, pythonqt.faults
