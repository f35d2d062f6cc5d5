"""Write a file whole or not at all."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.seals import seal_and_move

DRAFT_PREFIX = ".kneecart-"


@contextmanager
def atomic_write(path: Path, *, seal: bool = True) -> Iterator[Path]:
    """Give a temporary path to write to, which replaces `path` only if the block succeeds.

    A failure or an interruption thus leaves the old file or none, and never half a file. The
    temporary path has the same ending, since libraries choose the format by it. The file is
    sealed as ours; whether `path` may be replaced is for `overwriting.check_outputs` to say.
    Without `seal` it counts as the user's, as one must that holds a reader's work.
    """
    with _draft_beside(path) as draft:
        yield draft
        if seal:
            seal_and_move(draft, path)
        else:
            draft.replace(path)


def plain_ending(path: Path) -> str:
    """The last two endings, such as `.nii.gz`, as far as they are ASCII."""
    return "".join(ending for ending in path.suffixes[-2:] if ending.isascii())


@contextmanager
def for_library(path: Path) -> Iterator[str]:
    """A name by which ITK and VTK, which take names as UTF-8, find a file under any locale."""
    if os.name == "nt" or os.fsencode(path) == str(path).encode(errors="replace"):
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as temporary:
        link = Path(temporary, "link" if path.name.isascii() else f"link{plain_ending(path)}")
        link.symlink_to(path.parent.resolve() if path.name.isascii() else path.resolve())
        yield str(link / path.name if path.name.isascii() else link)


def write_text(path: Path, text: str) -> None:
    """Write text atomically in UTF-8. A file name's undecodable bytes become question marks."""
    with atomic_write(path) as draft:
        draft.write_text(text, "utf-8", "replace")


def check_writable(path: Path) -> None:
    """Fail now, and not after long work, if a file could not be written. Nothing is left behind.

    The nearest folder that exists is tried, since permission bits do not tell on network drives.
    """
    with write_errors_named(path):
        nearest = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
        draft = _draft_in(nearest, path)
        draft.touch()
        draft.unlink()


@contextmanager
def write_errors_named(path: Path) -> Iterator[None]:
    """Turn the system's errors into a message that names the output."""
    try:
        yield
    except OSError as error:
        raise KneeCartError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    """An unused, hidden name in the target's own folder. What is left under it is removed.

    A temporary folder would not do. On Windows only its owner may read it, and a file that is
    moved out of it stays so, also on a shared drive.
    """
    draft = _draft_in(path.parent, path)
    with write_errors_named(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
        finally:
            with suppress(OSError):
                draft.unlink()


def _draft_in(folder: Path, path: Path) -> Path:
    return folder / f"{DRAFT_PREFIX}{secrets.token_hex(6)}{plain_ending(path)}"
