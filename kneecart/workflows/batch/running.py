"""`kneecart.batch`: list the cases, run them, compare the visits, and write the tables."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kneecart.errors import UsageError
from kneecart.image.orientation import Side, check_side
from kneecart.io.overwriting import check_outputs
from kneecart.methods.table import METHODS
from kneecart.progress import Progress, silent, subprogress
from kneecart.settings import describe_settings
from kneecart.workflows.batch import tables
from kneecart.workflows.batch.changes import Change, KneeTask
from kneecart.workflows.batch.entries import NOT_MEASURED, Entry
from kneecart.workflows.batch.listing import list_cases
from kneecart.workflows.batch.pools import run_locally, run_on_cluster
from kneecart.workflows.batch.records import (
    MARKER,
    STUDY_FILES,
    adopt_renamed_cases,
    claim_folder,
    unused_corrections,
)
from kneecart.workflows.batch.study import Study
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.batch.users_files import check_study_files, clear_the_way
from kneecart.workflows.batch.visits import Task, pair_visits
from kneecart.workflows.batch.worker import DONE, KEPT
from kneecart.workflows.result_files import CHANGE_FILES
from kneecart.workflows.run.options import Options


@dataclass(frozen=True)
class BatchResult:
    """How a batch went: how many cases it measured or kept, and why others failed."""

    folder: Path
    done: int
    kept: int
    """Cases that an earlier run had finished."""
    failures: dict[str, str]
    """The cause, by case or by pair of visits."""
    notes: tuple[str, ...] = ()
    """What was passed over, and why: files, a list's columns, and corrections."""

    def __repr__(self) -> str:
        return f"BatchResult in {self.folder}: {self.describe()}"

    def describe(self) -> str:
        """The counts, in words."""
        counts = f"{self.done} measured, {self.kept} kept from before, {len(self.failures)} failed."
        if not self.notes:
            return counts
        return f"{counts} Notes on what was passed over: {len(self.notes)}, in index.html."


def batch(
    source: Path | str,
    output: Path | str,
    *,
    method: str | None = None,
    model: Path | str | None = None,
    settings: Mapping[str, Any] | None = None,
    label_maps: bool = False,
    scheme: str | None = None,
    side: Side | None = None,
    series: str | None = None,
    meshes: bool = False,
    dicom_seg: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> BatchResult:
    """Segment and measure every scan in a folder tree or a CSV list; see docs/studies.md.

    A second run does only what is missing or has changed. A case that fails stops no other: its
    cause is in the result's `failures` and in the study's table.

    Args:
        source: A folder tree of scans, or a CSV list, which may also give subjects and visits.
        output: The study's folder.
        method: By default the model's method, or else `auto`.
        model: A model file. By default the method's built-in model.
        settings: Values for the settings of the method and of `measure`.
        label_maps: Whether the files are label maps, which are only measured.
        scheme: Their numbering, such as `oai-zib`.
        side: `left` or `right`, for the cases whose row gives none.
        series: Which DICOM series to read, for the cases whose row gives none.
        meshes: Whether to write each case's VTP and STL files too.
        dicom_seg: Whether to write a DICOM SEG for each DICOM scan too.
        jobs: How many scans to work on at a time. By default as cores and memory allow.
        scheduler: The address of a Dask scheduler, on whose workers the cases then run.
        overwrite: Whether to replace tables and reports that were edited, or are not ours. A
            corrected segmentation is never replaced.
        progress: Called with the share done and what is being done.

    """
    check_side(side)
    output = Path(output).resolve()
    options = Options.checked(method, model, settings or {}, scheme, meshes, dicom_seg)
    _refuse_inputs_of_one_scan(options.method, settings or {})
    if output == Path(source).resolve():
        raise UsageError("The output must be another folder than the input.")
    given = [path for path in (source, model) if path and os.path.isfile(path)]  # noqa: PTH113
    check_outputs(*(output / name for name in (MARKER, *STUDY_FILES)), inputs=given, overwrite=True)
    progress(0, "Looking for scans")
    notes: list[str] = []
    cases = list_cases(Path(source), label_maps=label_maps, notes=notes)
    claim_folder(output, overwrite=overwrite)
    cases = [replace(c, side=c.side or side or "", series=c.series or series or "") for c in cases]
    adopt_renamed_cases(
        output / "cases", {c.folder: (Path("" if c.labels else c.scan), c.series) for c in cases}
    )
    notes += unused_corrections(output / "cases", {case.folder for case in cases})
    study = Study(output, cases, options, notes)
    return work_on(study, study.tasks, jobs, scheduler, overwrite=overwrite, progress=progress)


def work_on(
    study: Study, chosen: Sequence[CaseTask], jobs: int | None = None, scheduler: str | None = None,
    *, overwrite: bool, progress: Progress,
) -> BatchResult:  # fmt: skip
    """Bring the `chosen` cases and their changes up to date, and write the tables of all cases."""
    output, tasks, names = study.folder, study.tasks, {task.name for task in chosen}
    notes = [*study.notes, *clear_the_way(output, chosen, overwrite=overwrite)]
    study.save()  # so that a review can begin while the batch runs
    end = 0.8 if any(task.case.visit for task in chosen) else 0.98
    outcomes = _perform(chosen, jobs, scheduler, subprogress(progress, 0, end))
    others = (Entry.of(t, study.failures.get(t.name)) for t in tasks if t.name not in names)
    counts, failures = Counter(outcomes.values()), _failures(outcomes)
    failures |= {entry.name: entry.failure for entry in others if entry.failure}
    result = BatchResult(output, counts[DONE], counts[KEPT], failures, tuple(notes))
    check_study_files(output)
    tables.write_study(output, tasks, failures)
    summary = f"{len(tasks)} cases, of which {len(failures)} failed."
    tables.write_gallery(output, tasks, failures, summary, notes)

    changes, refusals = pair_visits(tasks, failures, output / "changes")
    possible = [change for change in changes if change.name not in refusals]
    compared = {change.followup.name for change in possible}
    for task in chosen:
        if task.name not in compared:  # it may have been, under an earlier order of the visits
            Change(task, task, output / "changes" / task.case.folder).forget()
    for change in (change for change in possible if change.followup.name not in names):
        if not (change.folder / CHANGE_FILES.summary).exists():
            refusals[change.name] = study.failures.get(change.name, NOT_MEASURED)
    knees = [
        knee
        for knee in KneeTask.all_of(change for change in possible if change.name not in refusals)
        if any(change.followup.name in names for change in knee.changes)
    ]
    failed = _failures(_perform(knees, jobs, scheduler, subprogress(progress, end, 1)))
    for knee in knees:
        causes = {change.name: failed.get(knee.name, change.refusal) for change in knee.changes}
        refusals |= {name: cause for name, cause in causes.items() if cause}
    check_study_files(output)
    tables.write_changes(output, changes, refusals)
    if compared := {change.followup.name for change in changes if change.name not in refusals}:
        tables.write_gallery(output, tasks, failures, summary, notes, compared)
    replace(study, failures=failures | refusals).save()
    return replace(result, failures=failures | refusals)


def _refuse_inputs_of_one_scan(method: str, settings: Mapping[str, Any]) -> None:
    for name, setting in describe_settings(METHODS[method].settings).items():
        if setting.reads and settings.get(name):
            raise UsageError(f"{name} belongs to one scan, so a batch cannot take it.")


def _perform(
    tasks: Sequence[Task], jobs: int | None, scheduler: str | None, progress: Progress
) -> dict[str, str]:
    """Run tasks here or on a cluster, and give each one's outcome by its name."""
    outcomes: dict[str, str] = {}
    if tasks:
        progress(0, f"0 of {len(tasks)} done")
        with closing(
            run_on_cluster(tasks, scheduler) if scheduler else run_locally(tasks, jobs)
        ) as ended:
            for task, outcome in ended:
                outcomes[task.name] = outcome
                progress(
                    len(outcomes) / len(tasks), f"{len(outcomes)} of {len(tasks)} done: {task.name}"
                )
    return {task.name: outcomes[task.name] for task in tasks}


def _failures(outcomes: Mapping[str, str]) -> dict[str, str]:
    return {name: outcome for name, outcome in outcomes.items() if outcome not in (DONE, KEPT)}
