"""Write a file whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kneecart.errors import KneeCartError


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Give a path with the same ending to write to; it replaces `path` only on success."""
    with _folder_beside(path) as folder:
        yield folder / path.name
        (folder / path.name).replace(path)


def check_writable(path: Path) -> None:
    """Fail now, and not after long work, if a file cannot be written."""
    with _folder_beside(path):
        if path.is_dir():
            raise IsADirectoryError("it is a folder")


@contextmanager
def _folder_beside(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".kneecart-", dir=path.parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise KneeCartError(f"Cannot write {path}: {error.strerror or error}.") from error
