"""A batch's work on one knee: its visits are measured together, and set against the first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import kneecart
from kneecart.io.json_files import read_json, write_json
from kneecart.io.seals import is_sealed
from kneecart.labels.findings import Finding, by_visit, merge_findings
from kneecart.workflows.batch.records import RECORD, Record
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.result_files import CHANGE_FILES, MEASUREMENT_FILES


@dataclass(frozen=True)
class Change:
    """A later visit against the first: one row of `change.csv`, and one folder."""

    baseline: CaseTask
    followup: CaseTask
    folder: Path
    years: float | None = None

    @property
    def name(self) -> str:
        """What failure messages call it."""
        return f"{self.baseline.name} with {self.followup.name}"

    @property
    def refusal(self) -> str | None:
        """Why the last run did not compare these two, though it may have compared others."""
        return read_json(self.folder / RECORD).get("refusal")

    def is_from(self, recipe: Record) -> bool:
        """Whether its files, or its refusal, are those of a run with this recipe."""
        record = read_json(self.folder / RECORD)
        has_report = (self.folder / CHANGE_FILES.report).exists()
        has_files = has_report and is_sealed(self.folder / CHANGE_FILES.summary)
        return record.get("recipe") == recipe and bool(has_files or record.get("refusal"))

    def save(self, outcome: "kneecart.Comparison | kneecart.KneeCartError", recipe: Record) -> None:
        """Write the tables and the report, or note why there are none."""
        if isinstance(outcome, kneecart.KneeCartError):
            write_json(self.folder / RECORD, {"recipe": recipe, "refusal": str(outcome)})
            return
        stored = (_stored_findings(visit) for visit in (self.baseline, self.followup))
        result = replace(outcome, findings=_with_findings(outcome, *stored), years=self.years)
        result.save(self.folder, meshes=self.baseline.options.meshes)
        write_json(self.folder / RECORD, {"recipe": recipe})

    def forget(self) -> None:
        """Remove an earlier run's results, which a failed run must not leave standing."""
        (self.folder / RECORD).unlink(missing_ok=True)
        CHANGE_FILES.remove(self.folder)


@dataclass(frozen=True)
class KneeTask:
    """Compute the changes that share one baseline."""

    changes: tuple[Change, ...]

    @classmethod
    def all_of(cls, changes: Iterable[Change]) -> list["KneeTask"]:
        """Group changes by their knees."""
        by_baseline = defaultdict(list)
        for change in changes:
            by_baseline[change.baseline.name].append(change)
        return [cls(tuple(of_knee)) for of_knee in by_baseline.values()]

    @property
    def name(self) -> str:
        """What progress messages call it."""
        return f"the visits after {self.changes[0].baseline.name}"

    @property
    def visits(self) -> list[CaseTask]:
        """The baseline, and then each follow-up."""
        return [self.changes[0].baseline, *(change.followup for change in self.changes)]

    def is_done(self) -> bool:
        """Whether the files are those of all visits' present measures."""
        recipe = self._recipe()
        return all(change.is_from(recipe) for change in self.changes)

    def run(self) -> None:
        """Write each change's tables and report."""
        from kneecart.workflows.batch.comparing import compare_cases  # noqa: PLC0415 - slow

        self.forget()
        recipe = self._recipe()
        for change, outcome in zip(self.changes, compare_cases(self.visits), strict=True):
            change.save(outcome, recipe)

    def forget(self) -> None:
        """Remove the results of all its changes."""
        for change in self.changes:
            change.forget()

    def _recipe(self) -> Record:
        measured = [read_json(visit.folder / RECORD).get("measured") for visit in self.visits]
        return {"visits": measured, "years": [change.years for change in self.changes]}


def _stored_findings(visit: CaseTask) -> list[Finding]:
    summary = read_json(visit.folder / MEASUREMENT_FILES.summary)
    return [Finding.from_json(finding) for finding in summary["findings"]]


def _with_findings(
    result: "kneecart.Comparison", baseline: Sequence[Finding], followup: Sequence[Finding]
) -> tuple[Finding, ...]:
    """A comparison's findings, and those that only each visit's own run could know.

    What was withheld from a single visit is left out: the comparison has its own regions, and says
    itself what it withholds.
    """
    merged = (
        merge_findings((finding for finding in stored if not finding.withholds), visit.findings)
        for stored, visit in ((baseline, result.baseline), (followup, result.followup))
    )
    return tuple(dict.fromkeys((*by_visit(*merged), *result.findings)))
