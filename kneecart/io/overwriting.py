"""The one rule on what an output may replace.

An output that is absent, or that is still exactly what we wrote, is replaced. One that was edited
or is not ours is kept, and the call is refused, unless the caller says `overwrite`. An input is
never replaced. Every verb asks `check_outputs` before its work, and every `save` asks again, since
a file may have been edited meanwhile.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from kneecart.errors import OutputKeptError, UsageError
from kneecart.io.atomic import check_writable, write_errors_named
from kneecart.io.images import detached_data
from kneecart.io.scan import Scan
from kneecart.io.seals import is_sealed, seal_file

NAMED_FILES = 5  # in one message
DICOM_ENDINGS = (".dcm", ".ima", "")


def check_outputs(
    *outputs: Path | str | None, inputs: Iterable[object] = (), overwrite: bool
) -> None:
    """Refuse outputs that cannot or must not be written. Nothing is created or changed.

    Args:
        outputs: Every file that the call may write or remove. `None` is passed over.
        inputs: What the call reads, as `input_paths` takes it.
        overwrite: Whether files that were edited, or are not ours, may be replaced.

    """
    paths, given = [Path(output) for output in outputs if output], tuple(_paths_in([*inputs]))
    names, sources = Counter(map(os.path.realpath, (*paths, *given))), input_paths(given)
    for path in paths:
        with write_errors_named(path):
            if names[os.path.realpath(path)] > 1 or _is_input(path, sources):
                raise UsageError(
                    f"The output {path} is also an input or another output. Choose another name."
                )
            _check_replaceable(path)
    for path in {path.parent: path for path in paths}.values():
        check_writable(path)
    if not overwrite and (kept := [path for path in paths if is_users(path)]):
        raise OutputKeptError(_refusal(kept))


def is_users(path: Path) -> bool:
    """Whether something is at `path` that is not, or no longer, exactly what we wrote."""
    return os.path.lexists(path) and not (path.is_file() and is_sealed(path))


def remove_outputs(*paths: Path, overwrite: bool = False) -> None:
    """Remove an earlier run's files. Without `overwrite`, those that are the user's stay."""
    for path in paths:
        if os.path.lexists(path) and (overwrite or not is_users(path)):
            with write_errors_named(path):
                path.unlink()
                seal_file(path).unlink(missing_ok=True)


def input_paths(*inputs: object) -> tuple[Path, ...]:
    """The files and folders among a call's arguments, also within lists, mappings and scans.

    Anything else, such as a volume in memory or the value of a setting, is passed over.
    """
    return tuple(dict.fromkeys(filter(os.path.exists, _paths_in(inputs))))


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, (str, os.PathLike)):
        yield Path(value).absolute()
    elif isinstance(value, Scan):
        yield from _paths_in(value.sources)
    elif isinstance(value, (list, tuple, Mapping)):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _paths_in(member)


def _is_input(path: Path, sources: Iterable[Path]) -> bool:
    """An input is a file that was given, a given header's voxels, or a given folder's DICOM."""
    if not path.is_file():
        return False
    for source in sources:
        if source.is_dir():
            if path.parent.resolve().is_relative_to(source.resolve()) and _may_be_slice(path):
                return True
        elif any(path.samefile(file) for file in (source, *detached_data(source))):
            return True
    return False


def _may_be_slice(path: Path) -> bool:
    with path.open("rb") as file:
        is_dicom = path.suffix.lower() in DICOM_ENDINGS or file.read(132).endswith(b"DICM")
    return is_dicom and not is_sealed(path)


def _check_replaceable(path: Path) -> None:
    if path.is_dir():
        raise OSError("it is a folder")
    if path.exists() and not path.is_file():
        raise OSError("it is no ordinary file")
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError("it is write-protected")


def _refusal(kept: list[Path]) -> str:
    names = ", ".join(map(str, kept[:NAMED_FILES]))
    if len(kept) > NAMED_FILES:
        names += f" and {len(kept) - NAMED_FILES} more"
    was = "was" if len(kept) == 1 else "were"
    return f"{names} {was} edited, or {was} not written by this version of KneeCartilage."
