"""The rule on overwriting, applied to a whole batch before its first case starts.

A case's segmentation is not among these files: its record tells a correction, which not even
`overwrite` replaces. The workers never overwrite, so a file edited during the run is safe too.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.atomic import write_errors_named
from kneecart.io.json_files import read_json
from kneecart.io.overwriting import check_outputs, is_users, remove_outputs
from kneecart.io.seals import was_sealed
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.records import MARKER, STUDY_FILES
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.result_files import CHANGE_FILES, MEASUREMENT_FILES

SET_ASIDE = "set_aside"


def clear_the_way(output: Path, tasks: Sequence[CaseTask], *, overwrite: bool) -> list[str]:
    """Refuse a batch that would replace a user's files, or with `overwrite` remove them.

    Two kinds of file may or may not hold a user's work: those of release 0.1.0, which sealed
    nothing, and summaries too damaged to read. They are moved to `SET_ASIDE`, and made anew.
    Returns a note if any was.
    """
    files = _users_files(output, tasks, overwrite=overwrite)
    unknown = [file for file in files if _is_unknown(file, output)]
    known = sorted(set(files) - set(unknown))
    check_outputs(*known, overwrite=overwrite)
    remove_outputs(*known, overwrite=True)
    for file in unknown:
        with write_errors_named(place := _place_aside(file, output)):
            place.parent.mkdir(parents=True, exist_ok=True)
            file.rename(place)
    note = (
        f"Moved {len(unknown)} files of an earlier release, or damaged ones, to {SET_ASIDE}/. "
        "Delete that folder unless you had edited them."
    )
    return [note] if unknown else []


def check_study_files(output: Path) -> None:
    """Refuse to write the study's tables and gallery if one was edited while the cases ran."""
    check_outputs(*(output / name for name in STUDY_FILES), overwrite=False)


def _users_files(output: Path, tasks: Sequence[CaseTask], *, overwrite: bool) -> list[Path]:
    """Those that this run would replace. A finished case's files stay as they are."""
    files = [output / name for name in STUDY_FILES if is_users(output / name)]
    listed = {Path(path) for task in tasks for path in _listed_paths(task.case)}
    visits = defaultdict(list)
    for task in tasks:
        visits[task.case.subject or task.name].append(task)
    for task in tasks:
        if inputs := listed.intersection(own := task.files()):
            check_outputs(*inputs, inputs=inputs, overwrite=overwrite)
        change = CHANGE_FILES.paths(output / "changes" / task.case.folder, task.options.meshes)
        related = visits[task.case.subject or task.name]
        for paths, sources in ((own, [task]), (change if task.case.visit else [], related)):
            edited = list(filter(is_users, paths))
            if edited and (overwrite or not all(map(_is_done, sources))):
                files += edited
    return files


def _listed_paths(case: Case) -> list[str]:
    return [case.scan, case.labels, *(path for listed in case.maps for path in listed.paths)]


def _is_done(task: CaseTask) -> bool:
    with suppress(KneeCartError, OSError):  # its worker will name the fault
        return task.is_done()
    return False


def _is_unknown(file: Path, output: Path) -> bool:
    if not file.is_file() or _place_aside(file, output).exists():
        return False
    if file.name in (MEASUREMENT_FILES.summary, CHANGE_FILES.summary) and not read_json(file):
        return True
    return not (was_sealed(output / MARKER) or was_sealed(file))


def _place_aside(file: Path, output: Path) -> Path:
    return output / SET_ASIDE / file.relative_to(output)
