"""The JSON files that we write, and read again later."""

import json
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.io.atomic import write_text
from kneecart.io.comments import JSON_KEY


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object that can be made again. A missing or damaged file gives an empty one."""
    try:
        return read_json_or_refuse(path) or {}
    except KneeCartError:
        return {}


def read_json_or_refuse(path: Path) -> dict[str, Any] | None:
    """Read a JSON object, or give `None` if there is no such file. A damaged one is refused."""
    try:
        values = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise KneeCartError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise KneeCartError(f"{path} is damaged.")
    values.pop(JSON_KEY, None)
    return values


def write_json(path: Path, values: dict[str, Any]) -> None:
    """Write a JSON object atomically."""
    write_text(path, json.dumps(values, indent=1))
