"""The one list of methods, which the command line and the panels read."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from kneecart.errors import UsageError
from kneecart.io.model_file import BUILTIN
from kneecart.methods.auto.settings import AutoSettings

DEFAULT_METHOD = "auto"


@dataclass(frozen=True)
class Method:
    """One method. Listing it imports nothing that may not be installed yet."""

    name: str
    title: str
    settings: type

    @property
    def builtin_model(self) -> Path:
        """The model that ships with the package."""
        return BUILTIN / f"{self.name}.kcmodel"

    @property
    def functions(self) -> ModuleType:
        """The module with `segment(knee, model, settings, progress)`."""
        return importlib.import_module(f"kneecart.methods.{self.name}.method")


METHODS = {
    method.name: method
    for method in (Method("auto", "Small neural networks: bones and cartilage", AutoSettings),)
}


def method_named(name: str) -> Method:
    """Look a method up."""
    if name not in METHODS:
        raise UsageError(f"There is no method '{name}'. There are: {', '.join(METHODS)}.")
    return METHODS[name]
