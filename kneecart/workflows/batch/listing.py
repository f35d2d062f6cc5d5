"""What a study holds: the scans in a folder tree, or the rows of a CSV list."""

from dataclasses import replace
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.folder_tree import find_inputs
from kneecart.workflows.batch.scan_list import read_list

NOTES_IN_A_MESSAGE = 20


def list_cases(source: Path, *, label_maps: bool, notes: list[str] | None = None) -> list[Case]:
    """List the scans in a folder tree, or the rows of a CSV file.

    With `label_maps`, the files are label maps, which are only to be measured. `notes` gains a
    sentence for each file or column that is passed over.
    """
    notes = [] if notes is None else notes
    if not source.exists():
        raise KneeCartError(f"{source} does not exist.")
    source = source.resolve()
    if source.is_dir():
        cases = [
            Case(
                path.relative_to(source).as_posix().removeprefix(".") or source.name,
                str(path),
                second_echo=str(second_echo or ""),
            )
            for path, second_echo in find_inputs(source, label_maps, notes).items()
        ]
    else:
        cases = read_list(source, notes)
    if not cases:
        problem = f"{source} holds no {'label map' if label_maps else 'scan'}."
        raise KneeCartError("\n  ".join([problem, *notes[:NOTES_IN_A_MESSAGE]]))
    return [replace(c, scan="", labels=c.scan) if label_maps and not c.labels else c for c in cases]
