"""A button that opens a report in the system's browser."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt


class PageButton:
    """It is enabled while its page exists."""

    def __init__(self, button: Any) -> None:
        self._button, self._page = button, Path()
        button.connect("clicked()", self._open)

    def follow(self, folder: str, pageIn: Callable[[str], Path]) -> None:
        """Stand for the page in an output folder, which may be empty text or half typed."""
        self._page = pageIn(folder)
        # `Path.is_file` would raise for a folder that may not be read, or too long a name.
        self._button.enabled = bool(folder) and os.path.isfile(self._page)  # noqa: PTH113

    def _open(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self._page.absolute())))
