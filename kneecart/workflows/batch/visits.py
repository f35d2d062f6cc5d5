"""Pair the visits of each knee in a study, and compare each later one with the first."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import kneecart
from kneecart.io.json_files import read_json, write_json
from kneecart.io.seals import is_sealed
from kneecart.labels.findings import Finding, FindingKind, by_visit, merge_findings
from kneecart.workflows.batch.records import RECORD, Record
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.batch.visit_order import date_conventions, order_visits
from kneecart.workflows.result_files import CHANGE_FILES, MEASUREMENT_FILES
from kneecart.workflows.run.maps import shared_maps


@dataclass(frozen=True)
class ChangeTask:
    """Compare a later visit with the first."""

    baseline: CaseTask
    followup: CaseTask
    folder: Path

    @property
    def name(self) -> str:
        """What progress and failure messages call it."""
        return f"{self.baseline.name} with {self.followup.name}"

    def is_done(self) -> bool:
        """Whether the files are those of both visits' present measures."""
        has_report = (self.folder / CHANGE_FILES.report).exists()
        has_summary = is_sealed(self.folder / CHANGE_FILES.summary)
        return has_report and has_summary and read_json(self.folder / RECORD) == self._recipe()

    def run(self) -> None:
        """Write the change's tables and report."""
        self.forget()
        visits = self.baseline, self.followup
        summaries = [read_json(visit.folder / MEASUREMENT_FILES.summary) for visit in visits]
        stored = [[Finding.from_json(f) for f in summary["findings"]] for summary in summaries]
        images = []
        for case, findings in zip((visit.case for visit in visits), stored, strict=True):
            # A user's scans labels may also lack their geometry.
            needed = case.labels or any(f.kind == FindingKind.BONES_FROM_AUTO for f in findings)
            images.append(
                kneecart.read_scan(case.scan, case.series or None) if case.scan and needed else None
            )
        recipe, maps = self._recipe(), shared_maps([visit.folder for visit in visits])
        result = kneecart.compare(
            self.baseline.labels,
            self.followup.labels,
            baseline_image=images[0],
            followup_image=images[1],
            baseline_maps=maps[0],
            followup_maps=maps[1],
            scheme=self.baseline.scheme or self.followup.scheme,
            side=summaries[0]["side"],
            settings=self.baseline.options.measuring,
            names=(self.baseline.case.title, self.followup.case.title),
        )
        result = replace(result, findings=_with_stored_findings(result, *stored))
        result.save(self.folder, meshes=self.baseline.options.meshes)
        write_json(self.folder / RECORD, recipe)

    def forget(self) -> None:
        """Remove an earlier run's results, which a failed run must not leave standing."""
        (self.folder / RECORD).unlink(missing_ok=True)
        CHANGE_FILES.remove(self.folder)

    def _recipe(self) -> Record:
        visits = {"baseline": self.baseline, "followup": self.followup}
        return {
            name: read_json(task.folder / RECORD).get("measured") for name, task in visits.items()
        }


Task = CaseTask | ChangeTask


def _with_stored_findings(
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


def pair_visits(
    tasks: Sequence[CaseTask], failures: Mapping[str, str], folder: Path
) -> tuple[list[ChangeTask], dict[str, str]]:
    """Make a task for each later visit of a knee, which compares it with the first.

    A knee is a subject's left or right one. Also returns, by a task's name, why it cannot be run: a
    visit is among the `failures`, two scans claim the same visit, or the first is not known.
    """
    sides = {
        task.name: task.case.side or read_json(task.folder / MEASUREMENT_FILES.summary).get("side")
        for task in tasks
        if task.case.subject and task.case.visit
    }
    people = defaultdict(list)
    for task in (task for task in tasks if task.name in sides):
        people[task.case.subject].append(task)
    changes, refusals = {}, {}
    conventions = date_conventions(task.case for task in tasks)
    for scans in people.values():
        for side in sorted({str(sides[task.name]) for task in scans if sides[task.name]}):
            # A failed scan of unknown side may be this knee's first; a later one is no stand-in.
            seen = {task.case.visit for task in scans if sides[task.name] == side}
            knee = [
                task
                for task in scans
                if sides[task.name] == side or not (sides[task.name] or task.case.visit in seen)
            ]
            unordered = None
            try:
                knee = [knee[n] for n in order_visits([task.case for task in knee], conventions)]
            except kneecart.KneeCartError as error:
                unordered = str(error)
            first, *later = knee
            counts = Counter(task.case.visit for task in knee if sides[task.name])
            for task in later:
                change = ChangeTask(first, task, folder / task.case.folder)
                changes[change.name] = change
                if unordered:
                    refusals[change.name] = unordered
                elif failed := [visit.name for visit in (first, task) if visit.name in failures]:
                    refusals[change.name] = f"{failed[0]} was not measured."
                elif max(counts[first.case.visit], counts[task.case.visit]) > 1:
                    refusals[change.name] = "Two scans of this knee have the same visit."
    return list(changes.values()), refusals
