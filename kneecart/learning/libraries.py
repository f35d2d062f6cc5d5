"""Import scikit-learn only when training needs it, because Slicer does not bundle it."""

import importlib
from types import ModuleType

from kneecart.errors import KneeCartError


def import_scikit_learn(module: str) -> ModuleType:
    """Import one of its modules, such as `ensemble`, or raise an error that a user can act on."""
    try:
        return importlib.import_module(f"sklearn.{module}")
    except ImportError as error:
        raise KneeCartError("This training needs scikit-learn, which is not installed.") from error
