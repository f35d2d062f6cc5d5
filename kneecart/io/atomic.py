"""Write a file whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kneecart.errors import KneeCartError


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Give a path with the same ending to write to; it replaces `path` only on success."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".kneecart-", dir=path.parent) as folder:
            draft = Path(folder) / path.name
            yield draft
            draft.replace(path)
    except OSError as error:
        raise KneeCartError(f"Cannot write {path}: {error.strerror or error}.") from error
