"""Take a knee out of a batch's folder to review it, and put it back.

A reader works on a copy. The copy goes back only if the case's segmentation is still the one that
it was made from, so nobody replaces work that they have not seen. Whatever is replaced, and
whatever could not go back, is kept in the case's folder `EARLIER`.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kneecart.errors import KneeCartError, UsageError
from kneecart.io.atomic import atomic_write, write_errors_named
from kneecart.io.images import ending_of
from kneecart.io.json_files import write_json
from kneecart.io.label_files import read_labels
from kneecart.io.overwriting import check_outputs, remove_outputs
from kneecart.io.scan_files import read_scan
from kneecart.io.segmentations import write_labels
from kneecart.io.stored_reviews import store_reviews
from kneecart.labels.compartments import with_named_plates
from kneecart.labels.verdicts import carried_reviews, current_reader, started_reviews, time_now
from kneecart.progress import Progress, silent
from kneecart.workflows.batch.entries import Entry
from kneecart.workflows.batch.records import file_digest
from kneecart.workflows.batch.running import BatchResult, work_on
from kneecart.workflows.batch.study import Study
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.review.case_files import (
    awaits_measuring,
    check_same_scan,
    is_listed_file,
    place_for_review,
    read_case_labels,
    version_of,
)
from kneecart.workflows.review.worklist import OPENED

EARLIER = "earlier"
LONGEST_WAIT = 300  # seconds for another reader's save, which includes measuring


class ReviewConflictError(KneeCartError):
    """The case's segmentation has changed since the copy was made. `overwrite` would replace it."""


@dataclass(frozen=True)
class Checkout:
    """A knee that is out for review."""

    folder: Path
    """The batch's."""
    entry: Entry
    copy: Path
    """The `.seg.nrrd` to load, and to save to before `check_in`."""
    version: str
    """The digest of the case's segmentation that the copy stems from."""
    saved: str
    """That of the copy when it was last the same."""


def check_out(
    folder: Path | str, case: str, copy: Path | str, *, reader: str | None = None,
    overwrite: bool = False,
) -> Checkout:  # fmt: skip
    """Write a case's segmentation to `copy`, a `.seg.nrrd`, and show others that it is open."""
    study, copy = Study.read(folder), Path(copy)
    task = _task_named(study, case)
    if ending_of(copy) != ".seg.nrrd":
        raise UsageError(f"The copy {copy} must end in .seg.nrrd.")
    check_outputs(copy, inputs=(task.labels, task.case.scan), overwrite=overwrite)
    entry = Entry.of(task, study.failures.get(task.name))
    if not task.labels.exists():
        raise KneeCartError(
            f"{case} has no segmentation. {entry.failure or 'Run the batch again.'}"
        )
    check_same_scan(task)
    version = version_of(task)
    if is_listed_file(task):
        _convert_listed_labels(task, entry, copy)
    else:
        store_reviews(task.labels, started_reviews(read_case_labels(task)), copy)
    with suppress(KneeCartError):  # one who may only read the folder can still look
        check_outputs(task.folder / OPENED, overwrite=True)
        write_json(task.folder / OPENED, {"reader": reader or current_reader(), "time": time_now()})
    return Checkout(study.folder, entry, copy, version, file_digest(copy))


def check_in(checkout: Checkout, *, overwrite: bool = False) -> Checkout:
    """Make the copy the case's segmentation, and return what a further `check_in` needs.

    It takes a moment, and other readers see the verdicts at once. `update_study` then measures it.
    """
    read_labels(checkout.copy)  # a file that cannot be read must not replace one that can
    saved = file_digest(checkout.copy)
    with _one_at_a_time(checkout.folder):
        study = Study.read(checkout.folder)
        task = _task_named(study, checkout.entry.name)
        if saved != checkout.saved:
            if version_of(task) != checkout.version and not overwrite:
                raise ReviewConflictError(
                    f"The segmentation of {task.name} was changed since you opened it, and stays "
                    f"as it is. Yours is kept as {_keep(checkout.copy, task)}. Open the knee "
                    "again, or give `overwrite` to use yours and keep the other."
                )
            if not is_listed_file(task) and task.labels.exists():
                _keep(task.labels, task)
            _copy(checkout.copy, place_for_review(task))
            study.failures.pop(task.name, None)
            study.save()
            checkout = replace(checkout, version=version_of(task), saved=saved)
        remove_outputs(task.folder / OPENED)
    return checkout


def update_study(
    folder: Path | str, *, overwrite: bool = False, progress: Progress = silent
) -> BatchResult:
    """Measure the knees whose reviews were saved, and write the study's tables and index anew.

    Their other visits are compared with them again. `overwrite` is that of `batch`.
    """
    with _one_at_a_time(Path(folder)):
        study = Study.read(folder)
        tasks = [task for task in study.tasks if task.name not in study.failures]
        saved = [task for task in tasks if awaits_measuring(task)]
        subjects = {task.case.subject for task in saved} - {""}
        chosen = [task for task in tasks if task in saved or task.case.subject in subjects]
        return work_on(study, chosen, overwrite=overwrite, progress=progress)


def _task_named(study: Study, name: str) -> CaseTask:
    """By the case's name, or by that of its folder."""
    for task in study.tasks:
        if name in (task.name, task.folder.name):
            return task
    alike = [task.name for task in study.tasks if name in task.name]
    example = f", such as '{alike[0]}'" if alike else ""
    raise UsageError(f"{study.folder} has no case '{name}'. Name it as study.csv does{example}.")


def _convert_listed_labels(task: CaseTask, entry: Entry, copy: Path) -> None:
    """The user's own file may have any format and numbering, and is never written to."""
    if not (side := entry.side):
        raise KneeCartError(f"{task.name} cannot be reviewed. {entry.failure}")
    labels = read_case_labels(task, read_scan(entry.scan, entry.series) if entry.scan else None)
    volume, structures = with_named_plates(labels.volume, labels.expressible, side)
    reviews = carried_reviews(labels, volume)
    write_labels(volume, copy, side, structures, labels.method, labels.doubts, reviews)


def _keep(file: Path, task: CaseTask) -> Path:
    stamp = time_now()[:19].replace(":", "")
    return _copy(file, task.folder / EARLIER / f"{stamp}_{file_digest(file)[:8]}.seg.nrrd")


def _copy(source: Path, path: Path) -> Path:
    with atomic_write(path, seal=False) as draft:
        draft.write_bytes(source.read_bytes())
    return path


@contextmanager
def _one_at_a_time(folder: Path) -> Iterator[None]:
    """The system drops the lock when its process ends, so a crash leaves none behind."""
    import filelock  # noqa: PLC0415 - Slicer installs it on first use

    Study.read(folder)  # no lock file is left in a folder that is no batch's
    lock = filelock.FileLock(folder / ".review.lock", LONGEST_WAIT, mode=0o666)
    with write_errors_named(folder):
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise KneeCartError(f"Another reader is still saving to {folder}.") from error
    try:
        yield
    finally:
        lock.release()
