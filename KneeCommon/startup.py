"""All that the modules need while Slicer starts. It must import nothing of the engine.

Slicer loads every module's file at each start, also for users who never open it. The engine with
SciPy and SimpleITK would add seconds to that.
"""

import importlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer

logger = logging.getLogger(__name__)
RESOURCES = Path(__file__).parents[1] / "Resources"


def importOnFirstUse(
    namespace: dict[str, Any], **homes: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Make the `__getattr__` and `__dir__` of a module file whose classes are imported late.

    Slicer asks a module's file for its widget when the panel is first opened, and unittest lists
    the file's names to find the test. Each keyword is a class, and its value the class's module.
    """

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module '{namespace['__name__']}' has no attribute '{name}'")
        try:
            return getattr(importlib.import_module(homes[name]), name)
        except Exception:
            logger.exception("%s did not load", name)  # Slicer would only say that it is missing
            raise

    return find, lambda: sorted({*namespace, *homes})


def loadTerminology() -> None:
    """Make our terms known to Slicer's terminology selector."""
    logic = slicer.modules.terminologies.logic()
    for file in sorted(RESOURCES.glob("KneeCartilage*.term.json")):
        logic.LoadContextFromFile(str(file))
