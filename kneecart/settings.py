"""Typed settings that the command line, the panels and model files all read from one dataclass."""

import dataclasses
import math
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from kneecart.errors import UsageError

T = TypeVar("T")
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


Input = Literal["points", "scan", "labels", "state"]


def setting(default: T, description: str, low: float = -math.inf, high: float = math.inf) -> T:
    """Declare a field of a settings dataclass, with its help text and the range of its numbers."""
    metadata = {"description": description, "low": low, "high": high}
    return dataclasses.field(default=default, metadata=metadata)


def optional_input(reads: Input, description: str) -> Any:
    """Declare a field that takes a file, such as correction points or an atlas.

    The user gives a path or the object itself. The workflow reads it as the kind that `reads`
    names, so the method only ever sees the object.
    """
    return dataclasses.field(default=None, metadata={"description": description, "reads": reads})


@dataclass(frozen=True)
class Setting:
    """What is known of one field, from which help texts and panel controls are made.

    Its `kind` is `bool`, `int`, `float`, `float | None`, a `Literal`, a tuple of floats or `str`,
    unless it `reads` a file.
    """

    name: str
    kind: Any
    default: Any
    description: str
    low: float = -math.inf
    high: float = math.inf
    reads: Input | None = None

    @property
    def choices(self) -> tuple[str, ...]:
        """The allowed words, or none where the setting is not a choice."""
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    def parse(self, value: Any) -> Any:
        """Check a value, which may be text as typed, and give it this setting's type."""
        if self.reads:
            return None if isinstance(value, str) and not value else value
        if self.kind is str:
            return str(value)
        if self.choices or self.kind is bool:
            allowed = {choice: choice for choice in self.choices} or TRUTH
            if str(value).lower() not in allowed:
                raise UsageError(f"{self.name} is one of {', '.join(allowed)}; not '{value}'.")
            return allowed[str(value).lower()]
        if self.kind == float | None:
            return None if value in (None, "", "auto") else self._parse_number(value, float)
        if get_origin(self.kind) is tuple:
            numbers = value if isinstance(value, (list, tuple)) else str(value).split(",")
            return tuple(self._parse_number(number, float) for number in numbers)
        return self._parse_number(value, self.kind)

    def _parse_number(self, value: Any, kind: type) -> Any:
        try:
            number = kind(str(value))
        except ValueError:
            wanted = "a whole number" if kind is int else "a number"
            raise UsageError(f"{self.name} takes {wanted}, not '{value}'.") from None
        # `math.isfinite` would overflow at a whole number of several hundred digits.
        if not (abs(number) <= sys.float_info.max and self.low <= number <= self.high):
            limits = f"lies between {self.low:g} and {self.high:g}, not at"
            if self.high == math.inf:
                limits = f"takes a finite number from {self.low:g} up, not"
            raise UsageError(f"{self.name} {limits} {value}.")
        return number


def describe_settings(settings_class: Any) -> dict[str, Setting]:
    """The fields of a settings dataclass, by name."""
    kinds = get_type_hints(settings_class)
    return {
        field.name: Setting(field.name, kinds[field.name], field.default, **field.metadata)
        for field in dataclasses.fields(settings_class)
    }


def build_settings(settings_class: type[T], values: Mapping[str, Any] | None) -> T:
    """Make a settings object from its defaults and `values`, which may be text as typed.

    An unknown name or a value out of range raises a `UsageError` that says what is allowed.
    """
    return build_several_settings([settings_class], values)[0]


def build_several_settings(classes: Sequence[type], values: Mapping[str, Any] | None) -> list[Any]:
    """Make one settings object of each class, from values that may belong to any of them."""
    values = values or {}
    described = [describe_settings(settings_class) for settings_class in classes]
    known = [name for fields in described for name in fields]
    for name in values:
        if name not in known:
            raise UsageError(f"There is no setting '{name}'. There are: {', '.join(known)}.")
    return [
        settings_class(**{n: fields[n].parse(value) for n, value in values.items() if n in fields})
        for settings_class, fields in zip(classes, described, strict=True)
    ]


def settings_to_json(settings: Any) -> dict[str, Any]:
    """The values to keep with a model or a result.

    Names and paths are left out, because they may identify patients.
    """
    return {
        name: getattr(settings, name)
        for name, field in describe_settings(type(settings)).items()
        if not field.reads and field.kind is not str
    }


def as_text(value: Any) -> str:
    """A setting's value as a user would type it."""
    if value is None:
        return "auto"
    if isinstance(value, (list, tuple)):
        return ", ".join(f"{number:g}" for number in value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def thread_count() -> int:
    """`OMP_NUM_THREADS` if set, or else the cores that this process may run on."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
