"""Compare the measured cases of one knee, from what each left in its folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import kneecart
from kneecart.errors import KneeCartError
from kneecart.io.json_files import read_json
from kneecart.labels.numbering import LabelMap
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import silent
from kneecart.settings import build_settings
from kneecart.workflows.batch.edits import read_with_history
from kneecart.workflows.batch.records import last_run, read_record
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.compare.result import Comparison
from kneecart.workflows.compare.visits import PreparedVisit, compare_visits
from kneecart.workflows.measure.labelled_knee import LabelledKnee
from kneecart.workflows.result_files import MEASUREMENT_FILES
from kneecart.workflows.run.maps import read_saved_maps


def compare_cases(cases: Sequence[CaseTask]) -> list[Comparison | KneeCartError]:
    """Compare each later case with the first; see `compare_visits`."""
    settings = build_settings(MeasureSettings, cases[0].options.measuring)
    return compare_visits([_prepare(case, settings) for case in cases], settings, silent)


def _prepare(task: CaseTask, settings: MeasureSettings) -> PreparedVisit:
    case, record = task.case, read_record(task.folder)
    scan = kneecart.read_scan(case.scan, case.series or None) if case.scan else None
    labels: Path | LabelMap = task.labels
    if record.get("corrected"):  # an older file does not itself say which plates were edited
        labels = read_with_history(task.labels, scan, last_run(record) or {"summary": {}})[0]
    side = read_json(task.folder / MEASUREMENT_FILES.summary)["side"]
    knee = LabelledKnee.read(labels, scan, None, task.scheme, side, silent)
    maps = read_saved_maps(task.folder)
    return PreparedVisit.of(replace(knee, name=case.title), maps, settings, silent)
