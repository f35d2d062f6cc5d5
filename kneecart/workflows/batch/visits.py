"""Pair the visits of each knee in a study: each later one with the first."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import kneecart
from kneecart.io.json_files import read_json
from kneecart.workflows.batch.changes import Change, KneeTask
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.batch.visit_order import date_conventions, order_visits
from kneecart.workflows.batch.visit_times import read_visit
from kneecart.workflows.compare.interval import years_between
from kneecart.workflows.result_files import MEASUREMENT_FILES

Task = CaseTask | KneeTask


def pair_visits(
    tasks: Sequence[CaseTask], failures: Mapping[str, str], folder: Path
) -> tuple[list[Change], dict[str, str]]:
    """Make a `Change` from each knee's first visit to each of its later ones.

    A knee is a subject's left or right one. Also returns, by a change's name, why there is none: a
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
                a, b = (read_visit(one.case.visit, one.case.date) for one in (first, task))
                years = years_between(a, b, conventions)
                change = Change(first, task, folder / task.case.folder, years)
                changes[change.name] = change
                if unordered:
                    refusals[change.name] = unordered
                elif failed := [visit.name for visit in (first, task) if visit.name in failures]:
                    refusals[change.name] = f"{failed[0]} was not measured."
                elif max(counts[first.case.visit], counts[task.case.visit]) > 1:
                    refusals[change.name] = "Two scans of this knee have the same visit."
    return list(changes.values()), refusals
