"""The knees of a batch's folder in the order in which to review them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kneecart.errors import KneeCartError
from kneecart.io.json_files import read_json
from kneecart.labels.verdicts import current_reader, plate_standings, standings_to_json
from kneecart.workflows.batch.entries import Entry, count_states, worst_first
from kneecart.workflows.batch.study import Study
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.review.case_files import awaits_measuring, read_case_labels

OPENED = "opened.json"
OPEN_FOR = timedelta(minutes=30)  # after which a knee that was never saved is offered again


@dataclass(frozen=True)
class Worklist:
    """Failed scans, then the knees that need a look from the most doubtful on, then the rest."""

    folder: Path
    entries: tuple[Entry, ...]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __repr__(self) -> str:
        lines = [f"{'state':7}{'doubt':>6}  case"]
        for entry in self.entries:
            remarks = (
                entry.failure or entry.statuses,
                entry.readers and f"by {entry.readers}",
                entry.opened_by and f"open with {entry.opened_by}",
            )
            remark = ", ".join(filter(None, remarks))
            lines.append(f"{entry.state:7}{entry.doubt:6.1f}  {entry.name}  ({remark})")
        return "\n".join([*lines, self.describe()])

    def describe(self) -> str:
        """The counts, in words."""
        return count_states(self)

    def next_knee(self, reader: str | None = None, skip: Collection[str] = ()) -> Entry | None:
        """The first that needs a look, is not open with another reader, and is not in `skip`."""
        free = (None, reader or current_reader())
        waiting = (e for e in self if e.needs_a_look and e.opened_by in free and e.name not in skip)
        return next(waiting, None)


def read_worklist(folder: Path | str) -> Worklist:
    """Read where every knee of a batch's folder stands now. Nothing is measured or written."""
    study = Study.read(folder)
    entries = (_entry_of(task, study.failures.get(task.name)) for task in study.tasks)
    return Worklist(study.folder, tuple(worst_first(entries)))


def _entry_of(task: CaseTask, failure: str | None) -> Entry:
    """A review that is saved and not yet measured is read from the segmentation itself."""
    plates = None
    with suppress(KneeCartError):  # measuring it will name the fault
        if not failure and awaits_measuring(task):
            plates = standings_to_json(plate_standings(read_case_labels(task)))
    return replace(Entry.of(task, failure, plates), opened_by=_opened_by(task.folder))


def _opened_by(folder: Path) -> str | None:
    opened = read_json(folder / OPENED)
    with suppress(KeyError, TypeError, ValueError):
        if datetime.now(UTC) - datetime.fromisoformat(opened["time"]) < OPEN_FOR:
            return str(opened["reader"])
    return None
