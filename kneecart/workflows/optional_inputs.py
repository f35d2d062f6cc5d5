"""Read the optional inputs among a method's settings, and turn them as the knee was turned."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Array, Volume
from kneecart.io.markups import given_points
from kneecart.io.model_file import Model, read_model
from kneecart.io.scan import fingerprint
from kneecart.settings import Input, describe_settings
from kneecart.shape.pose import transform_points
from kneecart.workflows.train.cases import read_training_case


def _given_inputs(settings: Any, reads: Input) -> dict[str, Any]:
    """The optional inputs of one kind that have a value, by name."""
    names = (
        name for name, field in describe_settings(type(settings)).items() if field.reads == reads
    )
    return {name: value for name in names if (value := getattr(settings, name)) is not None}


def read_inputs(settings: Any, side: Side, matrix: Array) -> Any:
    """Replace the paths among the settings with what they hold, on the upright right knee.

    Points become an array `(n, 3)` in mm, and an atlas's scan and labels become volumes. `matrix`
    is the 4 x 4 transform from the patient's space to that of the upright right knee.
    """
    read: dict[str, Any] = {
        name: transform_points(matrix, given_points(name, source))
        for name, source in _given_inputs(settings, "points").items()
    }
    if pair := _given_inputs(settings, "scan") | _given_inputs(settings, "labels"):
        scan, labels = pair.values()
        atlas = read_training_case(
            "atlas", (scan, labels), settings.atlas_scheme or None, None, side
        )
        read.update(zip(pair, atlas.load(), strict=True))
    return replace(settings, **read)


def read_state(settings: Any, method: str, scan: Volume) -> tuple[Any, Model | None]:
    """Read what an earlier run kept for this scan, such as the graph of `logismos`.

    Returns the settings with it in place of its path, and the state itself, or `None` if none is
    given. A state of another method or scan is refused.
    """
    for name, source in _given_inputs(settings, "state").items():
        state = source if isinstance(source, Model) else read_model(Path(source))
        if state.method != f"{method}-{name}" or state.values.get("scan") != fingerprint(scan):
            raise KneeCartError(f"The {name} was not kept by '{method}' for this scan.")
        return replace(settings, **{name: state}), state
    return settings, None
