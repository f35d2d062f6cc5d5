"""A batch's work on one scan, which resumes where an earlier run stopped.

The case's record holds a recipe for each step: the digests of its inputs, and its settings. A step
is done again when its recipe has changed. The record also holds the digest of each segmentation
that a run wrote, so any other one holds the user's correction or verdict, and is never replaced. A
correction holds only for the scan that it was drawn on: with another, the case fails.
"""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import kneecart
from kneecart.io.atomic import DRAFT_PREFIX, atomic_write
from kneecart.io.json_files import write_json
from kneecart.io.scan import Scan
from kneecart.io.seals import is_sealed
from kneecart.io.segmentations import doubt_file
from kneecart.labels.findings import OUTLAST_A_CORRECTION, Finding, FindingKind
from kneecart.labels.numbering import LabelMap
from kneecart.methods.extras import Extras
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.echoes import with_second_echo
from kneecart.workflows.batch.edits import read_with_history
from kneecart.workflows.batch.records import (
    RECORD,
    REVIEWED,
    SEGMENTATION,
    Record,
    digest_of,
    file_digest,
    last_run,
    read_record,
    voxel_digest,
)
from kneecart.workflows.result_files import MEASUREMENT_FILES
from kneecart.workflows.run.map_files import maps_recipe
from kneecart.workflows.run.options import Options
from kneecart.workflows.run.steps import case_files, measure_case, remove_measures, save_case
from kneecart.workflows.segment.outputs import extra_files_at_stake

CORRECTED = Finding(FindingKind.CORRECTED, "The segmentation was corrected after it was made.")
SCAN_CHANGED = Finding(
    FindingKind.SCAN_CHANGED,
    "The scan has changed since its segmentation was corrected. The correction is kept, and not "
    f"measured. Put the earlier scan back, or move {SEGMENTATION} out of the case's folder to have "
    "it made anew.",
)
LABELS_CHANGED = (
    "The listed labels have changed since they were reviewed. The review is kept, and not "
    f"measured. Put the earlier labels back, or move {REVIEWED} out of the case's folder."
)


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

    def listed_digest(self, known: Record) -> str:
        """The `digest_of` the listed labels, and of any doubts and verdicts beside them."""
        labels = Path(self.case.labels)
        beside = digest_of(doubt_file(labels), known) if doubt_file(labels).exists() else ""
        return digest_of(labels, known) + beside

    def files(self) -> list[Path]:
        """What a run may replace, but for the segmentation and the record."""
        extras = extra_files_at_stake(self.folder / SEGMENTATION, self.options.segmenting)
        with suppress(kneecart.KneeCartError):  # the run will name the fault
            if extras and self._needs_segmenting(read_record(self.folder)):
                return [*case_files(self.folder, self.options), *extras]
        return case_files(self.folder, self.options)

    def is_done(self) -> bool:
        """Whether the files are those of today's inputs and settings."""
        record = read_record(self.folder)
        return (
            (self.folder / MEASUREMENT_FILES.report).exists()
            and is_sealed(self.folder / MEASUREMENT_FILES.summary)
            and not self._correction_of_other_files(record)
            and not self._needs_segmenting(record)
            and record.get("measured") == self._measuring_recipe(record)
        )

    def run(self) -> None:
        """Segment if need be, then measure. A kill at any moment loses at most one step."""
        for draft in self.folder.glob(f"{DRAFT_PREFIX}*"):
            shutil.rmtree(draft, ignore_errors=True)  # a kill leaves a file; in 0.1.0, a folder
            draft.unlink(missing_ok=True)
        record, case, options = read_record(self.folder), self.case, self.options
        self.forget(record)
        # Taken before the scan is read, so that a change meanwhile shows at the next run.
        recipe = self._segmenting_recipe(record)
        scan = kneecart.read_scan(case.scan, case.series or None) if case.scan else None
        made = {}
        if scan and self._needs_segmenting(record):
            result = kneecart.segment(
                scan,
                method=options.method,
                model=options.model,
                side=self._side,
                settings=options.segmenting,
            )
            # Noted first: a segmentation that the record does not know counts as the user's.
            with atomic_write(self.labels) as draft:
                replace(result, extras=Extras()).save(draft)
                origin = {
                    "recipe": recipe, "summary": result.summary(),
                    "voxels": voxel_digest(scan.volume), "pending": True,
                }  # fmt: skip
                digest = file_digest(draft)
                record.setdefault("written", {})[digest], made[digest] = origin, result
                write_json(self.folder / RECORD, record)
                if self._origin(record) is None and self.labels.exists():
                    raise kneecart.KneeCartError(
                        "Its segmentation was corrected meanwhile. Run the batch again."
                    )
            result.save_extras(self.labels)
        if scan and not case.labels:
            self._tie_to_scan(scan, recipe["scan"], record)
        self._measure(scan, recipe["scan"], record, made)

    def forget(self, record: Record | None = None) -> None:
        """Drop the measures, which a failed run must not leave standing as its own."""
        if record is None:
            with suppress(kneecart.KneeCartError):  # a damaged record stays as it is
                record = read_record(self.folder)
        if record and record.pop("measured", None):
            write_json(self.folder / RECORD, record)
        remove_measures(self.folder)

    @property
    def _side(self) -> Any:
        return self.case.side or None

    @property
    def _echoes(self) -> list[Path]:
        """The scan, and its second echo if that lies elsewhere."""
        case = self.case
        if case.second_echo:
            return [Path(case.scan), Path(case.second_echo)]
        return with_second_echo(Path(case.scan)) if case.scan else []

    def _tie_to_scan(self, scan: Scan, files: list[str], record: Record) -> None:
        """Note which run the segmentation stems from, and refuse a correction of another scan."""
        written, digest = record["written"], file_digest(self.labels)
        if digest in written:
            written[digest] = written.pop(digest)  # the last one is the source of a correction
            written[digest].pop("pending", None)
        elif run := last_run(record):
            (before, series), voxels = run["recipe"]["scan"], voxel_digest(scan.volume)
            # Records of 0.1.0 have no digest of the voxels. There, files that could be read without
            # naming a series hold only one.
            alone = "voxels" not in run and not (series and files[1])
            same_files = before == files[0] and (series == files[1] or alone)
            if not same_files and run.get("voxels") != voxels:
                raise kneecart.KneeCartError(SCAN_CHANGED.message)
            run["recipe"]["scan"], run["voxels"] = files, voxels
        write_json(self.folder / RECORD, record)

    def _correction_of_other_files(self, record: Record) -> bool:
        run = None if self.case.labels or self._origin(record) else last_run(record)
        return run is not None and run["recipe"]["scan"] != self._scan_recipe(record)

    def _measure(
        self, scan: Scan | None, files: list[str] | None, record: Record,
        made: "Mapping[str, kneecart.Segmentation]",
    ) -> None:  # fmt: skip
        """`made` holds a segmentation of this run by its file's digest, to save reading it back."""
        recipe, origin = self._measuring_recipe(record) | {"scan": files}, self._origin(record)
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
            echoes=self._echoes,
            series=self.case.series or None,
            listed=self.case.maps,
        )
        save_case(
            result, self.folder, self.labels, scan, self.options, scheme=self.scheme,
            automatic=not (corrected or self.case.labels),
        )  # fmt: skip
        record.update(measured=recipe, corrected=corrected)
        write_json(self.folder / RECORD, record)

    def _origin(self, record: Record) -> Record | None:
        """How a run made the segmentation; `None` if there is none, or it is the user's."""
        if self.case.labels or not self.labels.exists():
            return None
        return record.get("written", {}).get(file_digest(self.labels))

    def _needs_segmenting(self, record: Record) -> bool:
        if self.case.labels or not self.labels.exists():
            return not self.case.labels
        origin = self._origin(record)
        return origin is not None and origin["recipe"] != self._segmenting_recipe(record)

    def _scan_recipe(self, record: Record) -> list[str] | None:
        known = record.setdefault("digests", {})
        return (
            [digest_of(Path(self.case.scan), known), self.case.series] if self.case.scan else None
        )

    def _segmenting_recipe(self, record: Record) -> Record:
        return self.options.segmenting_recipe(self._scan_recipe(record), self.case.side)

    def _measuring_recipe(self, record: Record) -> Record:
        options = {
            name: getattr(self.options, name) for name in ("measuring", "meshes", "dicom_seg")
        }
        labels = digest_of(self.labels, record.setdefault("digests", {}))
        return options | {
            "scan": self._scan_recipe(record), "labels": labels, "scheme": self.scheme,
            "side": self.case.side, "title": self.case.title, "version": kneecart.__version__,
            "relaxing": self.options.relaxing,
            "listed": self.listed_digest(record["digests"]) if self.case.labels else None,
            "maps": maps_recipe(self._echoes[1:], self.case.maps, record["digests"]),
        }  # fmt: skip
