"""A batch's work on one scan, which resumes where an earlier run stopped; see `history.py`."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import kneecart
from kneecart.io.atomic import DRAFT_PREFIX, atomic_write
from kneecart.io.converted import with_second_echo
from kneecart.io.scan import Scan
from kneecart.io.seals import is_sealed
from kneecart.io.segmentations import doubt_file
from kneecart.labels.findings import OUTLAST_A_CORRECTION, Finding, FindingKind
from kneecart.labels.numbering import LabelMap
from kneecart.methods.extras import Extras
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.edits import read_with_history
from kneecart.workflows.batch.history import History
from kneecart.workflows.batch.records import (
    REVIEWED,
    SEGMENTATION,
    Record,
    digest_of,
    file_digest,
    last_run,
    voxel_digest,
)
from kneecart.workflows.models import load_model
from kneecart.workflows.result_files import MEASUREMENT_FILES
from kneecart.workflows.run.options import Options
from kneecart.workflows.run.steps import case_files, measure_case, remove_measures, save_case
from kneecart.workflows.segment.outputs import extra_files_at_stake

CORRECTED = Finding(FindingKind.CORRECTED, "The segmentation was corrected after it was made.")
LABELS_CHANGED = (
    "The listed labels have changed since they were reviewed. The review is kept, and not "
    f"measured. Put the earlier labels back, or move {REVIEWED} out of the case's folder."
)
Made = Mapping[str, "kneecart.Segmentation"]
"""This run's segmentation by its file's digest, which saves reading it back."""


@dataclass(frozen=True)
class CaseTask:
    """Segment one scan, unless it comes with labels, and measure it."""

    case: Case
    folder: Path
    options: Options

    @property
    def name(self) -> str:
        """What progress and failure messages call it."""
        return self.case.name

    @property
    def labels(self) -> Path:
        """The file that is measured."""
        if not self.case.labels:
            return self.folder / SEGMENTATION
        reviewed = self.folder / REVIEWED
        return reviewed if reviewed.exists() else Path(self.case.labels)

    @property
    def scheme(self) -> str | None:
        """The numbering of `labels`, if they are the user's own."""
        return self.options.scheme if self.labels.parent != self.folder else None

    @property
    def echoes(self) -> list[Path]:
        """The scan, and its second echo if that lies elsewhere."""
        case = self.case
        if case.second_echo:
            return [Path(case.scan), Path(case.second_echo)]
        return with_second_echo(Path(case.scan)) if case.scan else []

    def listed_digest(self, known: Record) -> str:
        """The `digest_of` the listed labels, and of any doubts and verdicts beside them."""
        labels = Path(self.case.labels)
        beside = digest_of(doubt_file(labels), known) if doubt_file(labels).exists() else ""
        return digest_of(labels, known) + beside

    def files(self) -> list[Path]:
        """What a run may replace, but for the segmentation and the record."""
        extras = extra_files_at_stake(self.folder / SEGMENTATION, self.options.segmenting)
        with suppress(kneecart.KneeCartError):  # the run will name the fault
            if extras and History.of(self).needs_segmenting():
                return [*case_files(self.folder, self.options), *extras]
        return case_files(self.folder, self.options)

    def is_done(self) -> bool:
        """Whether the files are those of today's inputs and settings."""
        history = History.of(self)
        return (
            (self.folder / MEASUREMENT_FILES.report).exists()
            and is_sealed(self.folder / MEASUREMENT_FILES.summary)
            and history.is_up_to_date()
        )

    def run(self) -> None:
        """Segment if need be, then measure. A kill at any moment loses at most one step."""
        for draft in self.folder.glob(f"{DRAFT_PREFIX}*"):
            shutil.rmtree(draft, ignore_errors=True)  # a kill leaves a file; in 0.1.0, a folder
            draft.unlink(missing_ok=True)
        self.forget()
        history, case = History.of(self), self.case
        # Taken before the scan is read, so that a change meanwhile shows at the next run.
        recipe = history.segmenting_recipe()
        scan = kneecart.read_scan(case.scan, case.series or None) if case.scan else None
        made = self._segment(scan, recipe, history) if scan and history.needs_segmenting() else {}
        if scan and not case.labels:
            history.tie_to_scan(scan, recipe["scan"])
        self._measure(scan, recipe["scan"], history, made)

    def forget(self) -> None:
        """Drop the measures, which a failed run must not leave standing as its own."""
        try:
            history = History.of(self)
        except kneecart.KneeCartError:
            pass  # a damaged record stays as it is
        else:
            if history.record.pop("measured", None):
                history.save()
        remove_measures(self.folder)

    @property
    def _side(self) -> Any:
        return self.case.side or None

    def _segment(self, scan: Scan, recipe: Record, history: History) -> Made:
        options = self.options
        result = kneecart.segment(
            scan,
            method=options.method,
            model=_loaded_model(options.method, options.model, options.model_digest),
            side=self._side,
            settings=options.segmenting,
        )
        # Noted first: a segmentation that the record does not know counts as the user's.
        with atomic_write(self.labels) as draft:
            replace(result, extras=Extras()).save(draft)
            digest = file_digest(draft)
            history.record.setdefault("written", {})[digest] = {
                "recipe": recipe, "summary": result.summary(),
                "voxels": voxel_digest(scan.volume), "pending": True,
            }  # fmt: skip
            history.save()
            if history.origin() is None and self.labels.exists():
                raise kneecart.KneeCartError(
                    "Its segmentation was corrected meanwhile. Run the batch again."
                )
        result.save_extras(self.labels)
        return {digest: result}

    def _measure(
        self, scan: Scan | None, files: list[str] | None, history: History, made: Made
    ) -> None:
        record, origin = history.record, history.origin()
        recipe = history.measuring_recipe() | {"scan": files}
        run = None if self.case.labels else origin or last_run(record)
        findings = [Finding.from_json(f) for f in run["summary"]["findings"]] if run else []
        if self.labels.name == REVIEWED and record.get("reviewed") != recipe["listed"]:
            raise kneecart.KneeCartError(LABELS_CHANGED)
        labels: Path | kneecart.Segmentation | LabelMap = (
            made.get(file_digest(self.labels), self.labels) if made else self.labels
        )
        if corrected := not (origin or self.case.labels):
            with suppress(kneecart.KneeCartError):  # measuring names the fault
                labels, corrected = read_with_history(self.labels, scan, run or {"summary": {}})
        if corrected:
            findings = [CORRECTED, *(f for f in findings if f.kind in OUTLAST_A_CORRECTION)]
        result = measure_case(
            labels,
            scan,
            self.options,
            title=self.case.title,
            side=self._side or (run["summary"]["side"] if run else None),
            scheme=self.scheme,
            findings=findings,
            echoes=self.echoes,
            series=self.case.series or None,
            listed=self.case.maps,
        )
        save_case(
            result, self.folder, self.labels, scan, self.options, scheme=self.scheme,
            automatic=not (corrected or self.case.labels),
        )  # fmt: skip
        record.update(measured=recipe, corrected=corrected)
        history.save()


@lru_cache(1)
def _loaded_model(method: str, path: str | None, _digest: str) -> "kneecart.Model":
    """Kept for the worker's next case."""
    return load_model(method, path)
