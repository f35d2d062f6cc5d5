"""A batch's case as a review sees it: which version of its labels it has, and what they are of."""

from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.json_files import write_json
from kneecart.io.label_files import read_labels
from kneecart.io.scan import Scan
from kneecart.labels.numbering import LabelMap
from kneecart.workflows.batch.edits import read_with_history
from kneecart.workflows.batch.records import (
    RECORD,
    REVIEWED,
    SEGMENTATION,
    digest_of,
    holds_correction,
    last_run,
    read_record,
)
from kneecart.workflows.batch.tasks import CaseTask


def is_listed_file(task: CaseTask) -> bool:
    """Whether the case's labels are still the user's own file, which is never written to."""
    return task.labels.parent != task.folder


def version_of(task: CaseTask) -> str:
    """A digest that changes whenever the case's labels or their verdicts do."""
    if is_listed_file(task):
        return task.listed_digest({})
    return digest_of(task.labels, {}) if task.labels.exists() else ""


def awaits_measuring(task: CaseTask) -> bool:
    """Whether a reader has saved the case's segmentation since it was last measured."""
    if not (task.labels.name == REVIEWED or holds_correction(task.folder)):
        return False
    try:
        return read_record(task.folder).get("measured", {}).get("labels") != version_of(task)
    except KneeCartError:  # measuring names the fault in this case's row, and stops no other
        return True


def read_case_labels(task: CaseTask, scan: Scan | None = None) -> LabelMap:
    """The labels as the batch would measure them now."""
    run = None if task.case.labels else last_run(read_record(task.folder))
    if run:
        return read_with_history(task.labels, scan, run)[0]
    return read_labels(task.labels, task.scheme, scan)


def check_same_scan(task: CaseTask) -> None:
    """Refuse to show a segmentation on another scan than the one it was made on."""
    record = read_record(task.folder)
    recipe = record.get("measured") or (last_run(record) or {}).get("recipe", {})
    scan, made_on = task.case.scan, recipe.get("scan")
    if scan and made_on and digest_of(Path(scan), record.get("digests", {})) != made_on[0]:
        raise KneeCartError(f"The scan of {task.name} has changed. Run the batch again first.")


def place_for_review(task: CaseTask) -> Path:
    """Where a review is saved. That of listed labels is first tied to their present version."""
    if not task.case.labels:
        return task.folder / SEGMENTATION
    if is_listed_file(task):
        record = read_record(task.folder)
        write_json(task.folder / RECORD, record | {"reviewed": version_of(task)})
    return task.folder / REVIEWED
