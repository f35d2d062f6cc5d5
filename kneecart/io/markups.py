"""Slicer's `.mrk.json` files: point lists and ROIs."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Array
from kneecart.io.json_files import write_json

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/"
    "Schema/markups-schema-v1.0.3.json#"
)
READ_ERRORS = (
    OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError,
)  # fmt: skip
FARTHEST = 1e9  # mm


def point_description(values: Mapping[str, float]) -> str:
    """A point's values as its description in Slicer, such as `scale 0.5, strength 12.3`."""
    return ", ".join(f"{name} {value:.4g}" for name, value in values.items())


def write_points(points: Array, values: Mapping[str, Array], path: Path) -> None:
    """Write points `(n, 3)` in LPS mm as a Slicer point list.

    Each of the named `values` `(n,)` becomes a measurement, and a part of the points' descriptions.
    """
    control_points = [
        {
            "id": str(n + 1),
            "label": str(n + 1),
            "description": point_description({name: column[n] for name, column in values.items()}),
            "position": position,
            "positionStatus": "defined",
            "locked": True,
        }
        for n, position in enumerate(points.tolist())
    ]
    markup = {
        "type": "Fiducial",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "locked": True,
        "controlPoints": control_points,
        "measurements": [
            {"name": name, "enabled": True, "controlPointValues": column.tolist()}
            for name, column in values.items()
            if len(column)
        ],
        "display": {
            "pointLabelsVisibility": False,
            "propertiesLabelVisibility": False,
            "glyphScale": 1.5,
        },
    }
    write_json(path, {"@schema": SCHEMA, "markups": [markup]})


def read_points(path: Path) -> Array:
    """Read the placed points of every markup in the file, as `(n, 3)` in LPS mm."""
    try:
        points = [
            np.multiply(
                point["position"], [-1, -1, 1] if markup.get("coordinateSystem") == "RAS" else 1
            )
            for markup in json.loads(path.read_bytes())["markups"]
            for point in markup.get("controlPoints", ())
            if point.get("positionStatus", "defined") == "defined"
        ]
        return _finite(points).reshape(len(points), 3)
    except READ_ERRORS as error:
        raise KneeCartError(
            f"{path} is not a point list that Slicer saved as .mrk.json."
        ) from error


def given_points(name: str, source: Path | str | ArrayLike) -> Array:
    """The points `(n, 3)` of the argument `name`: a point list's file, or rows in LPS mm."""
    is_file = isinstance(source, (str, Path))
    try:
        points = read_points(Path(str(source))) if is_file else np.array(source, float)
    except (TypeError, ValueError):
        points = np.array(np.nan)
    if points.size and (points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all()):
        raise UsageError(f"`{name}` takes a .mrk.json file, or rows of x, y and z in LPS mm.")
    return points.reshape(-1, 3)


def read_roi(path: Path) -> Array:
    """Read an ROI as the 4 x 4 transform from the centred unit cube to its box in LPS mm."""
    try:
        roi = next(m for m in json.loads(path.read_bytes())["markups"] if m["type"] == "ROI")
        matrix = np.eye(4)
        matrix[:3, :3] = _finite(roi["orientation"]).reshape(3, 3) * _finite(roi["size"]).reshape(3)
        matrix[:3, 3] = _finite(roi["center"]).reshape(3)
    except (*READ_ERRORS, StopIteration) as error:
        raise KneeCartError(f"{path} is not an ROI that Slicer saved as .mrk.json.") from error
    return np.diag([-1, -1, 1, 1]) @ matrix if roi.get("coordinateSystem") == "RAS" else matrix


def _finite(values: ArrayLike) -> Array:
    """JSON's `null` and Python's `NaN` would both pass for numbers."""
    numbers = np.array(values, float)
    if not (np.abs(numbers) < FARTHEST).all():
        raise ValueError(numbers)
    return numbers
