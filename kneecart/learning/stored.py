"""Dataclasses whose fields are the arrays of a model file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

from kneecart.image.volume import Array


@dataclass(frozen=True)
class StoredArrays:
    """A base for dataclasses of arrays. A model file keeps each as `<prefix>_<field>`.

    The fields' names are thus part of the file format: renaming one makes old files unreadable.
    """

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> Self:
        """Rebuild an instance from a model file's arrays."""
        return cls(*(arrays[f"{prefix}_{field.name}"] for field in fields(cls)))

    def as_arrays(self, prefix: str) -> dict[str, Array]:
        """Name the fields for a model file."""
        return {f"{prefix}_{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def list_from_arrays(cls, arrays: Mapping[str, Array], prefix: str, count: int) -> list[Self]:
        """Rebuild the instances that `list_as_arrays` named."""
        return [cls.from_arrays(arrays, f"{prefix}_{number}") for number in range(count)]


def list_as_arrays(items: Sequence[StoredArrays], prefix: str) -> dict[str, Array]:
    """Name the fields of several instances for a model file, as `<prefix>_<number>_<field>`."""
    named = (item.as_arrays(f"{prefix}_{number}") for number, item in enumerate(items))
    return {name: array for arrays in named for name, array in arrays.items()}
