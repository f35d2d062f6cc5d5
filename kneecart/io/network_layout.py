"""The grid, inputs and classes of a network, as its model file states them."""

from dataclasses import dataclass
from typing import Any

from kneecart.io.model_file import Model
from kneecart.labels.classes import Classes


@dataclass(frozen=True)
class Layout:
    """What one network takes and gives. A model states it for each of its networks."""

    spacing: tuple[float, ...]
    """Of its grid in mm: superior, posterior, left."""
    inputs: tuple[str, ...]
    """The signal, which is folded into eight channels, and then the hints, one channel each."""
    classes: Classes

    @classmethod
    def of(cls, model: Model, network: str) -> "Layout":
        """Read the layout of the model's network with this name."""
        stated = model.values["layouts"][network]
        return cls(tuple(stated["spacing"]), tuple(stated["inputs"]), Classes.of(stated["classes"]))

    def as_json(self) -> dict[str, Any]:
        """The form in which a model's `values` keep it."""
        return {"spacing": self.spacing, "inputs": self.inputs, "classes": self.classes.keys}
