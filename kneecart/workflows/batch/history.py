"""What a case's record says of its files: which run made them, and whether they are up to date.

The record holds a recipe for each step: the digests of its inputs, and its settings. A step is done
again when its recipe has changed. The record also holds the digest of each segmentation that a run
wrote, so any other one holds the user's correction or verdict, and is never replaced. A correction
holds only for the scan that it was drawn on: with another, the case fails.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kneecart import __version__
from kneecart.errors import KneeCartError
from kneecart.io.json_files import write_json
from kneecart.io.scan import Scan
from kneecart.labels.findings import Finding, FindingKind
from kneecart.workflows.batch.records import (
    RECORD,
    SEGMENTATION,
    Record,
    digest_of,
    file_digest,
    last_run,
    read_record,
    voxel_digest,
)
from kneecart.workflows.run.map_files import maps_recipe

if TYPE_CHECKING:
    from kneecart.workflows.batch.tasks import CaseTask

SCAN_CHANGED = Finding(
    FindingKind.SCAN_CHANGED,
    "The scan has changed since its segmentation was corrected. The correction is kept, and not "
    f"measured. Put the earlier scan back, or move {SEGMENTATION} out of the case's folder to have "
    "it made anew.",
)


@dataclass(frozen=True)
class History:
    """A case's record, held against today's files and settings. It changes in memory."""

    task: "CaseTask"
    record: Record

    @classmethod
    def of(cls, task: "CaseTask") -> "History":
        """Read it from the case's folder; see `read_record`."""
        return cls(task, read_record(task.folder))

    def save(self) -> None:
        """Write the record back."""
        write_json(self.task.folder / RECORD, self.record)

    def origin(self) -> Record | None:
        """The run that made the segmentation; `None` if there is none, or it is the user's."""
        if self.task.case.labels or not self.task.labels.exists():
            return None
        return self.record.get("written", {}).get(file_digest(self.task.labels))

    def needs_segmenting(self) -> bool:
        """Whether the segmentation is missing, or is a run's with another recipe than today's."""
        if self.task.case.labels or not self.task.labels.exists():
            return not self.task.case.labels
        origin = self.origin()
        return origin is not None and origin["recipe"] != self.segmenting_recipe()

    def is_up_to_date(self) -> bool:
        """Whether neither step has to be done again."""
        return (
            not self._is_correction_of_other_files()
            and not self.needs_segmenting()
            and self.record.get("measured") == self.measuring_recipe()
        )

    def segmenting_recipe(self) -> Record:
        """All that a segmentation depends on, as it is today."""
        return self.task.options.segmenting_recipe(self._scan_recipe(), self.task.case.side)

    def measuring_recipe(self) -> Record:
        """All that the measures depend on, as it is today."""
        task, case, options, known = self.task, self.task.case, self.task.options, self._digests
        return {
            "measuring": options.measuring,
            "meshes": options.meshes,
            "dicom_seg": options.dicom_seg,
            "labels": digest_of(task.labels, known),
            "scan": self._scan_recipe(),
            "scheme": task.scheme,
            "side": case.side,
            "title": case.title,
            "version": __version__,
            "relaxing": options.relaxing,
            "listed": task.listed_digest(known) if case.labels else None,
            "maps": maps_recipe(task.echoes[1:], case.maps, known),
        }

    def tie_to_scan(self, scan: Scan, files: list[str]) -> None:
        """Note which run the segmentation stems from, and refuse a correction of another scan.

        `files` is the digest of the scan's files and its series, as a recipe has them.
        """
        written, digest = self.record["written"], file_digest(self.task.labels)
        if digest in written:
            written[digest] = written.pop(digest)  # the last one is the source of a correction
            written[digest].pop("pending", None)
        elif run := last_run(self.record):
            (before, series), voxels = run["recipe"]["scan"], voxel_digest(scan.volume)
            # Records of 0.1.0 have no digest of the voxels. There, files that could be read without
            # naming a series hold only one.
            alone = "voxels" not in run and not (series and files[1])
            same_files = before == files[0] and (series == files[1] or alone)
            if not same_files and run.get("voxels") != voxels:
                raise KneeCartError(SCAN_CHANGED.message)
            run["recipe"]["scan"], run["voxels"] = files, voxels
        self.save()

    @property
    def _digests(self) -> Record:
        return self.record.setdefault("digests", {})

    def _scan_recipe(self) -> list[str] | None:
        case = self.task.case
        return [digest_of(Path(case.scan), self._digests), case.series] if case.scan else None

    def _is_correction_of_other_files(self) -> bool:
        run = None if self.task.case.labels or self.origin() else last_run(self.record)
        return run is not None and run["recipe"]["scan"] != self._scan_recipe()
