"""Dataclasses whose fields are the arrays of a model file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

from kneecart.image.volume import Array


@dataclass(frozen=True)
class Stored:
    """Each field is kept as `<prefix>_<field>`."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> Self:
        """The inverse of `as_arrays`."""
        return cls(*(arrays[f"{prefix}_{field.name}"] for field in fields(cls)))

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """For a model file."""
        return {f"{prefix}_{field.name}": getattr(self, field.name) for field in fields(self)}
