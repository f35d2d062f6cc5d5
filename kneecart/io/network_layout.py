"""What the two networks take and give; shared by training and segmentation."""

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
        """As a model states it."""
        stated = model.values["layouts"][network]
        return cls(tuple(stated["spacing"]), tuple(stated["inputs"]), Classes.of(stated["classes"]))

    def as_json(self) -> dict[str, Any]:
        """For a model's `values`."""
        return {"spacing": self.spacing, "inputs": self.inputs, "classes": self.classes.keys}
