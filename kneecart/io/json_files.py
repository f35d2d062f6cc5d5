"""The JSON files that we write, and read again later."""

import json
from pathlib import Path
from typing import Any

from kneecart.io.atomic import write_text


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object. A missing or damaged file gives an empty one."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_json(path: Path, values: dict[str, Any]) -> None:
    """Write a JSON object atomically."""
    write_text(path, json.dumps(values, indent=1))
