"""A batch's work on one scan. It knows whether it is done, and does what is left."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import kneecart
from kneecart.io.atomic import atomic_write
from kneecart.io.json_files import read_json, write_json
from kneecart.labels.findings import OUTLAST_A_CORRECTION, Finding, FindingKind
from kneecart.methods.extras import Extras
from kneecart.workflows.batch.listing import Case
from kneecart.workflows.batch.records import RECORD, SEGMENTATION, Record, digest_of, file_digest

PREVIEW_REDUCTION = 2
DICOM_SEG = "segmentation.dcm"
CORRECTED = Finding(FindingKind.CORRECTED, "The segmentation was corrected after it was made.")
SCAN_CHANGED = Finding(
    FindingKind.SCAN_CHANGED,
    "The scan has changed since its segmentation was made. Delete that to have it made anew.",
)


def remove_results(folder: Path, tables: str, *others: str) -> None:
    """The tables of this name, the meshes that they list, and other files."""
    meshes = [Path(name).name for name in read_json(folder / f"{tables}.json").get("meshes", ())]
    for name in (*others, *meshes, f"{tables}.csv", f"{tables}.json"):
        (folder / name).unlink(missing_ok=True)


@dataclass(frozen=True)
class Options:
    """What all cases of a run share, as it would be written to JSON."""

    method: str
    model: str | None
    model_digest: str
    segmenting: dict[str, Any]
    measuring: dict[str, Any]
    scheme: str | None
    meshes: bool
    dicom_seg: bool


@dataclass(frozen=True)
class CaseTask:
    """Segment one scan, unless it comes with labels, and measure it."""

    case: Case
    folder: Path
    options: Options

    @property
    def name(self) -> str:
        """For the user."""
        return self.case.name

    @property
    def labels(self) -> Path:
        """The file that is measured."""
        return Path(self.case.labels) if self.case.labels else self.folder / SEGMENTATION

    @property
    def scheme(self) -> str | None:
        """Its numbering."""
        return self.options.scheme if self.case.labels else None

    def is_done(self) -> bool:
        """Whether the files are those of today's inputs and settings."""
        record = read_json(self.folder / RECORD)
        return (
            (self.folder / "report.html").exists()
            and not self._needs_segmenting(record)
            and record.get("measured") == self._measuring_recipe(record)
        )

    def run(self) -> None:
        """Each step is noted so that a kill at any moment loses at most that step."""
        for draft in self.folder.glob(".kneecart-*"):
            shutil.rmtree(draft, ignore_errors=True)
        record, case, options = read_json(self.folder / RECORD), self.case, self.options
        self.forget(record)
        record.setdefault("digests", {})
        scan = kneecart.read_scan(case.scan, case.series or None) if case.scan else None
        if scan and self._needs_segmenting(record):
            recipe = self._segmenting_recipe(record)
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
                made = {"recipe": recipe, "summary": result.summary()}
                record.setdefault("written", {})[file_digest(draft)] = made
                write_json(self.folder / RECORD, record)
                if self._made(record) is None and self.labels.exists():
                    raise kneecart.KneeCartError(
                        "Its segmentation was corrected meanwhile. Run the batch again."
                    )
            result.save_extras(self.labels)
        self._measure(scan, record)

    def forget(self, record: Record | None = None) -> None:
        """Drop the measures, which a failed run must not leave standing as its own."""
        record = read_json(self.folder / RECORD) if record is None else record
        if record.pop("measured", None):
            write_json(self.folder / RECORD, record)
        remove_results(self.folder, "measurements", "report.html", "preview.jpg", DICOM_SEG)

    @property
    def _side(self) -> Any:
        return self.case.side or None

    def _measure(self, scan: Any, record: Record) -> None:
        recipe, made = self._measuring_recipe(record), self._made(record)
        runs = [] if self.case.labels else list(record.get("written", {}).values())
        run = made or (runs[-1] if runs else None)
        same_scan = run and run["recipe"]["scan"][0] == recipe["scan"][0]
        result = kneecart.measure(
            self.labels,
            image=scan,
            scheme=self.scheme,
            side=self._side or (run["summary"]["side"] if run and same_scan else None),
            settings=self.options.measuring,
            name=self.case.title,
        )
        findings = [Finding.from_json(own) for own in run["summary"]["findings"]] if run else []
        if not (made or self.case.labels):
            findings = [CORRECTED, *(own for own in findings if own.kind in OUTLAST_A_CORRECTION)]
            findings += [SCAN_CHANGED] if run and not same_scan else []
        result = replace(result, findings=tuple(dict.fromkeys((*findings, *result.findings))))
        result.save(self.folder, meshes=self.options.meshes)
        with atomic_write(self.folder / "preview.jpg") as draft:
            result.slices.reduce(PREVIEW_REDUCTION).save(draft)
        if self.options.dicom_seg and scan and scan.sources:
            from kneecart.io.dicom_seg import export_labels  # noqa: PLC0415 - slow to import

            method, path = self.options.method if made else None, self.folder / DICOM_SEG
            export_labels(self.labels, self.scheme, scan, result.side, path, method)
        record.update(measured=recipe, corrected=not (made or self.case.labels))
        write_json(self.folder / RECORD, record)

    def _made(self, record: Record) -> Record | None:
        """How a run made the segmentation; `None` if there is none, or it is the user's."""
        if self.case.labels or not self.labels.exists():
            return None
        return record.get("written", {}).get(file_digest(self.labels))

    def _needs_segmenting(self, record: Record) -> bool:
        if self.case.labels or not self.labels.exists():
            return not self.case.labels
        made = self._made(record)
        return made is not None and made["recipe"] != self._segmenting_recipe(record)

    def _scan_recipe(self, record: Record) -> list[str] | None:
        known = record.setdefault("digests", {})
        return (
            [digest_of(Path(self.case.scan), known), self.case.series] if self.case.scan else None
        )

    def _segmenting_recipe(self, record: Record) -> Record:
        own = {
            name: getattr(self.options, name) for name in ("method", "model_digest", "segmenting")
        }
        return own | {"scan": self._scan_recipe(record), "side": self.case.side}

    def _measuring_recipe(self, record: Record) -> Record:
        own = {name: getattr(self.options, name) for name in ("measuring", "meshes", "dicom_seg")}
        labels = digest_of(self.labels, record.setdefault("digests", {}))
        return own | {
            "scan": self._scan_recipe(record), "labels": labels, "scheme": self.scheme,
            "side": self.case.side, "title": self.case.title, "version": kneecart.__version__,
        }  # fmt: skip
