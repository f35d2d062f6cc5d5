"""How far each case is reviewed and how doubtful it is, for the worklist and the study's index."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from kneecart.image.orientation import Side
from kneecart.io.json_files import read_json
from kneecart.labels.findings import Finding, Severity
from kneecart.labels.review import Status
from kneecart.labels.structures import LABEL_OF, MENISCI, PLATES, STRUCTURES
from kneecart.labels.verdicts import Standing
from kneecart.morphometry.regions import PLATE_REGION
from kneecart.workflows.batch.records import RECORD
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.result_files import MEASUREMENT_FILES

PlateRecords = Mapping[str, Mapping[str, Any]]
"""`Standing.to_json` by the plates' segment IDs."""
OF_A_FINDING = 3.0  # as much as half the places of a sound knee, so that findings come first
NOT_MEASURED = "It is not measured yet. Run the batch again."
REVIEW_COLUMNS = (*(f"{name}_status" for name in PLATE_REGION.values()), "reader", "note")
VISITS = ("baseline", "followup")
CHANGE_STATUS_COLUMNS = [f"{name}_{v}_status" for v in VISITS for name in PLATE_REGION.values()]


class State(StrEnum):
    """In the order of the worklist."""

    FAILED = "failed"
    TO_DO = "to do"
    BEGUN = "begun"
    """Some plates are accepted, corrected or rejected, and others not."""
    DONE = "done"


@dataclass(frozen=True)
class Entry:
    """One knee of a worklist."""

    name: str
    """As in the column `case` of `study.csv`."""
    state: State
    doubt: float
    """The weights of the doubtful places and the findings that no reader has dealt with."""
    scan: Path | None
    series: str | None
    segmentation: Path
    folder: Path
    side: Side | None
    plates: PlateRecords
    findings: tuple[Finding, ...]
    """All but the notes."""
    places: tuple[Mapping[str, Any], ...]
    """As in `measurements.json`."""
    failure: str | None = None
    opened_by: str | None = None
    """Who is working on it now."""

    @classmethod
    def of(cls, task: CaseTask, failure: str | None, plates: PlateRecords | None = None) -> "Entry":
        """Read a case's last measurement. `plates` stands in for its review, if that is older."""
        summary = {} if failure else read_json(task.folder / MEASUREMENT_FILES.summary)
        plates = plates or plate_records(task, summary)
        waiting = {key for key, plate in plates.items() if plate["needs_a_look"]}
        settled = {LABEL_OF[key] for key in plates.keys() - waiting}
        findings = [Finding.from_json(finding) for finding in summary.get("findings", ())]
        findings = [finding for finding in findings if finding.severity != Severity.NOTE]
        places = tuple(place for place in summary.get("places", ()) if place["plate"] in waiting)
        doubt = sum(place["weight"] for place in places)
        doubt += OF_A_FINDING * sum(f.structure not in (*settled, *MENISCI) for f in findings)
        if not summary:
            state, failure = State.FAILED, failure or NOT_MEASURED
        elif plates and not waiting:
            state, doubt = State.DONE, 0
        else:
            state = State.BEGUN if settled or not plates else State.TO_DO
        case = task.case
        return cls(
            task.name, state, round(doubt, 1), Path(case.scan) if case.scan else None,
            case.series or None, task.labels, task.folder, summary.get("side", case.side or None),
            plates, tuple(findings), places, failure,
        )  # fmt: skip

    @property
    def needs_a_look(self) -> bool:
        """Whether it was measured, and has a plate that no reader has dealt with."""
        return self.state in (State.TO_DO, State.BEGUN)

    @property
    def statuses(self) -> str:
        """Such as `FC, LTC, PC accepted; MTC corrected`."""
        return describe_plates(self.plates, "status", "{plates} {text}")

    @property
    def readers(self) -> str:
        """Those who gave its verdicts."""
        return readers_of(self.plates)

    @property
    def notes(self) -> str:
        """Its verdicts' notes, each with its plates."""
        return describe_plates(self.plates, "note")


def worst_first(entries: Iterable[Entry]) -> list[Entry]:
    """By state, and within each by doubt."""
    return sorted(entries, key=lambda entry: (list(State).index(entry.state), -entry.doubt))


def count_states(entries: Iterable[Entry]) -> str:
    """Such as `3 done, 1 begun, 8 to do, 0 failed.`."""
    counts = Counter(entry.state for entry in entries)
    return ", ".join(f"{counts[state]} {state}" for state in reversed(State)) + "."


def plate_records(task: CaseTask, summary: Mapping[str, Any]) -> PlateRecords:
    """The review in a case's `measurements.json`.

    Release 0.1.0 stored none. It knew only whether a knee was corrected, and not in which plates.
    """
    if "review" in summary or not summary or read_json(task.folder / RECORD).get("corrected"):
        return summary.get("review", {})
    standing = Standing(Status.AUTOMATIC if summary.get("method") else Status.EXTERNAL)
    return {STRUCTURES[plate].key: standing.to_json() for plate in PLATES}


def status_cells(plates: PlateRecords) -> list[str | None]:
    """Each plate's status, in the order of `PLATE_REGION`."""
    return [plates.get(STRUCTURES[plate].key, {}).get("status") for plate in PLATE_REGION]


def review_cells(plates: PlateRecords) -> list[str | None]:
    """The cells under `REVIEW_COLUMNS`."""
    return [*status_cells(plates), readers_of(plates), describe_plates(plates, "note")]


def change_status_cells(summary: Mapping[str, Any]) -> list[str | None]:
    """The cells under `CHANGE_STATUS_COLUMNS`, from a pair's `change.json`."""
    review = summary.get("review", {})
    return [cell for visit in VISITS for cell in status_cells(review.get(visit, {}))]


def readers_of(plates: PlateRecords) -> str:
    """Those who gave the verdicts, each once."""
    return "; ".join(dict.fromkeys(plate["reader"] for plate in plates.values() if plate["reader"]))


def describe_plates(plates: PlateRecords, key: str, form: str = "{plates}: {text}") -> str:
    """One field of all plates in a line, with plates that have the same text named together."""
    groups: dict[str, list[str]] = {}
    for name, plate in plates.items():
        groups.setdefault(" ".join(plate[key].split()), []).append(name)
    if len(groups) == 1:
        return next(iter(groups))
    return "; ".join(
        form.format(plates=", ".join(names), text=text) for text, names in groups.items() if text
    )
