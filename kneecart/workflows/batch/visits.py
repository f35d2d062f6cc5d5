"""Which of a study's cases are visits of one knee, and which came first, and the change between."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import kneecart
from kneecart.io.json_files import read_json, write_json
from kneecart.labels.findings import Finding, FindingKind, by_visit
from kneecart.workflows.batch.records import RECORD, Record
from kneecart.workflows.batch.tasks import CaseTask, remove_results

NUMBERED = re.compile(r"(\D*)(\d{4}-\d\d-\d\d|\d+(?:[.,]\d+)?)(\D*)")


@dataclass(frozen=True)
class ChangeTask:
    """Compare a later visit with the first."""

    baseline: CaseTask
    followup: CaseTask
    folder: Path

    @property
    def name(self) -> str:
        """For the user."""
        return f"{self.baseline.name} with {self.followup.name}"

    def is_done(self) -> bool:
        """Whether the files are those of both visits' present measures."""
        return (self.folder / "change.html").exists() and read_json(
            self.folder / RECORD
        ) == self._recipe()

    def run(self) -> None:
        """Write the change's tables and report."""
        self.forget()
        visits = self.baseline, self.followup
        summaries = [read_json(visit.folder / "measurements.json") for visit in visits]
        images = []
        for case, summary in zip((own.case for own in visits), summaries, strict=True):
            # A user's own labels may also lack their geometry.
            kinds = {Finding.from_json(stored).kind for stored in summary["findings"]}
            needed = case.labels or FindingKind.BONES_FROM_AUTO in kinds
            images.append(
                kneecart.read_scan(case.scan, case.series or None) if case.scan and needed else None
            )
        recipe = self._recipe()
        result = kneecart.compare(
            self.baseline.labels,
            self.followup.labels,
            baseline_image=images[0],
            followup_image=images[1],
            scheme=self.baseline.scheme or self.followup.scheme,
            side=summaries[0]["side"],
            settings=self.baseline.options.measuring,
            names=(self.baseline.case.title, self.followup.case.title),
        )
        earlier = by_visit(*([Finding.from_json(own) for own in s["findings"]] for s in summaries))
        replace(result, findings=tuple(dict.fromkeys((*earlier, *result.findings)))).save(
            self.folder, meshes=self.baseline.options.meshes
        )
        write_json(self.folder / RECORD, recipe)

    def forget(self) -> None:
        """See `CaseTask`."""
        remove_results(self.folder, "change", RECORD, "change.html")

    def _recipe(self) -> Record:
        visits = {"baseline": self.baseline, "followup": self.followup}
        return {
            name: read_json(own.folder / RECORD).get("measured") for name, own in visits.items()
        }


Task = CaseTask | ChangeTask


def in_order(visits: Sequence[str]) -> list[int]:
    """By their number or ISO date if they differ in nothing else, or else as they are listed."""
    matches = [match for visit in visits if (match := NUMBERED.fullmatch(visit.lower()))]
    order = list(range(len(visits)))
    if len(matches) == len(visits) and len({(match[1], match[3]) for match in matches}) == 1:
        order.sort(key=lambda n: float(matches[n][2].replace("-", "").replace(",", ".")))
    return order


def changes_of(
    tasks: Sequence[CaseTask], failures: Mapping[str, str], folder: Path
) -> tuple[list[ChangeTask], dict[str, str]]:
    """Each later visit against the knee's first; and by name, why some cannot be compared."""
    sides = {
        task.name: task.case.side or read_json(task.folder / "measurements.json").get("side")
        for task in tasks
        if task.case.subject and task.case.visit
    }
    people = defaultdict(list)
    for task in (task for task in tasks if task.name in sides):
        people[task.case.subject].append(task)
    changes, refusals = {}, {}
    for own in people.values():
        for side in sorted({str(sides[task.name]) for task in own if sides[task.name]}):
            # A failed scan of unknown side may be this knee's first; a later one is no stand-in.
            seen = {task.case.visit for task in own if sides[task.name] == side}
            knee = [
                task
                for task in own
                if sides[task.name] == side or not (sides[task.name] or task.case.visit in seen)
            ]
            first, *later = (knee[n] for n in in_order([task.case.visit for task in knee]))
            counts = Counter(task.case.visit for task in knee if sides[task.name])
            for task in later:
                change = ChangeTask(first, task, folder / task.case.folder)
                changes[change.name] = change
                if failed := [visit.name for visit in (first, task) if visit.name in failures]:
                    refusals[change.name] = f"{failed[0]} was not measured."
                elif max(counts[first.case.visit], counts[task.case.visit]) > 1:
                    refusals[change.name] = "Two scans of this knee have the same visit."
    return list(changes.values()), refusals
