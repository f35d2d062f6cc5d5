"""Show the engine's pictures and colour scales in a panel's labels."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import qt
from PIL import Image, ImageDraw

from kneecart.report.palettes import Palette

BAR_WIDTH, BAR_HEIGHT, TEXT_HEIGHT = 370, 10, 16  # pixels


def showPicture(label: Any, picture: Image.Image) -> None:
    """Through a file, since PythonQt makes no image of Python's bytes."""
    with tempfile.TemporaryDirectory() as folder:
        picture.save(file := Path(folder, "picture.png"))
        label.setPixmap(qt.QPixmap.fromImage(qt.QImage(str(file))))
    label.setFixedSize(*picture.size)


def showColourBar(label: Any, palette: Palette, title: str) -> None:
    """The palette's colours, with its limits at the ends and the title between them."""
    pixels = np.full((BAR_HEIGHT + TEXT_HEIGHT, BAR_WIDTH, 3), 255, np.uint8)
    pixels[:BAR_HEIGHT] = palette(np.linspace(palette.low, palette.high, BAR_WIDTH))
    draw = ImageDraw.Draw(picture := Image.fromarray(pixels))
    for column, anchor, text in (
        (2, "la", f"{palette.low:g}"),
        (BAR_WIDTH / 2, "ma", title),
        (BAR_WIDTH - 2, "ra", f"{palette.high:g}"),
    ):
        draw.text((column, BAR_HEIGHT), text, "black", anchor=anchor, font_size=12)
    showPicture(label, picture)
