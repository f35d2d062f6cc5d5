"""Give verdicts on a label map's plates, and read off where each plate stands."""

import getpass
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from kneecart.errors import KneeCartError, UsageError
from kneecart.image.volume import Volume, bounding_box
from kneecart.labels.doubt import Doubts, Signature
from kneecart.labels.findings import Finding, FindingKind
from kneecart.labels.numbering import LabelMap
from kneecart.labels.review import PlateReview, Reviews, Status, Verdict, joint_status
from kneecart.labels.schemes import TC, structure_named
from kneecart.labels.structures import LTC, MTC, PLATES, STRUCTURES

Word = Literal["accepted", "rejected"]
LONGEST_NOTE = 1000  # characters


@dataclass(frozen=True)
class Standing:
    """A plate's status today, and the verdict that it was last given."""

    status: Status
    verdict: Verdict | None = None
    edited_since: bool = False
    """Whether the plate has changed since that verdict."""

    @property
    def is_judged(self) -> bool:
        """Whether it has a verdict on its present outline."""
        return self.verdict is not None and not self.edited_since

    @property
    def needs_a_look(self) -> bool:
        """Whether no reader has dealt with it, or its rejection is of an earlier outline."""
        if self.status == Status.REJECTED:
            return self.edited_since
        return self.status in (Status.AUTOMATIC, Status.EXTERNAL)

    def describe(self) -> str:
        """The verdict in words, with its note. It is empty if there is none."""
        if not (verdict := self.verdict):
            return ""
        by = verdict.reader and f" by {verdict.reader}"
        edited = ", and edited since" if self.edited_since else ""
        note = verdict.note and f": {verdict.note}"
        return f"{verdict.word.capitalize()}{by} on {verdict.time[:10]}{edited}{note}"

    def to_json(self) -> dict[str, str | bool | None]:
        """As it stands in the JSON files."""
        verdict = self.verdict
        return {
            "status": self.status.value,
            "needs_a_look": self.needs_a_look,
            "verdict": verdict.word if verdict else None,
            "edited_since": self.edited_since,
            **{key: getattr(verdict, key, "") for key in ("note", "reader", "time")},
        }


Standings = dict[int, Standing]
"""By the plate's label. A plate that the labels do not provide for has none."""


def standings_to_json(standings: Standings) -> dict[str, dict[str, str | bool | None]]:
    """By the plates' segment IDs."""
    return {STRUCTURES[plate].key: standing.to_json() for plate, standing in standings.items()}


def named_plates(labels: LabelMap) -> list[int]:
    """The plates that a label map provides for, even if they are empty or merged."""
    named = labels.expressible | ({MTC, LTC} if TC in labels.expressible else set())
    return [plate for plate in PLATES if plate in named]


def started_reviews(labels: LabelMap) -> Reviews:
    """A record for every plate, so that edits from now on will show.

    A plate without one counts as drawn when its doubt was estimated, or else as it is now.
    """
    reviews = dict(labels.reviews)
    for plate in (plate for plate in named_plates(labels) if plate not in reviews):
        if doubt := labels.doubts.get(plate):
            reviews[plate] = PlateReview(doubt.signature, labels.method or "auto")
        else:
            reviews[plate] = PlateReview(Signature.of(labels.volume, plate), labels.method)
    return reviews


def carried_reviews(labels: LabelMap, rewritten: Volume) -> Reviews:
    """The records for the same outlines in another form, as when merged plates are told apart."""
    reviews = started_reviews(labels)
    for plate, review in reviews.items():
        before, after = Signature.of(labels.volume, plate), Signature.of(rewritten, plate)
        verdict = review.verdict
        if verdict and verdict.outline.matches(before):
            verdict = replace(verdict, outline=after)
        drawn = after if review.drawn.matches(before) else review.drawn
        reviews[plate] = PlateReview(drawn, review.method, verdict)
    return reviews


def plate_standings(labels: LabelMap) -> Standings:
    """Set each plate's voxels against its record, by the table in `kneecart.labels.review`."""
    if labels.volume.array.any():  # a signature is the same in any crop, and sooner found
        labels = replace(labels, volume=labels.volume.crop(bounding_box(labels.volume.array)))
    standings, reviews = {}, started_reviews(labels)
    for plate in named_plates(labels):
        now, review = Signature.of(labels.volume, plate), reviews[plate]
        verdict = review.verdict
        edited_since = verdict is not None and not now.matches(verdict.outline)
        if verdict and not verdict.accepted:
            status = Status.REJECTED
        elif not now.matches(review.drawn):
            status = Status.CORRECTED
        elif verdict and not edited_since:
            status = Status.ACCEPTED
        else:  # also when an accepted correction has been undone
            status = Status.AUTOMATIC if review.method else Status.EXTERNAL
        standings[plate] = Standing(status, verdict, edited_since)
    return standings


def open_doubts(labels: LabelMap, standings: Standings) -> Doubts:
    """The method's doubts about the plates that are as it drew them, and have no verdict."""
    return {
        plate: doubt
        for plate, doubt in labels.doubts.items()
        if plate in standings and standings[plate].status == Status.AUTOMATIC
    }


def knee_status(standings: Mapping[int, Standing]) -> Status | None:
    """The knee is rejected if all its plates are. Otherwise those that are not speak for it."""
    statuses = {standing.status for standing in standings.values()}
    return joint_status(statuses - {Status.REJECTED} or statuses)


def judge(
    labels: LabelMap, verdict: Word | None, plates: Iterable[int | str] | None = None,
    note: str = "", reader: str | None = None,
) -> Reviews:  # fmt: skip
    """The label map's records with a new verdict, or with `None` without any, on some plates.

    `plates` are labels or names. Without them the verdict is on the knee, and so on all its plates;
    but accepting a knee leaves out a plate that was rejected by itself and has not been edited
    since. The `reader` is by default the user who is logged in.
    """
    if verdict not in ("accepted", "rejected", None):
        raise UsageError(f"The `verdict` is accepted or rejected, not '{verdict}'.")
    if max(len(note), len(reader or "")) > LONGEST_NOTE:
        raise UsageError(f"A `note` or `reader` may have at most {LONGEST_NOTE} characters.")
    reviews, chosen = started_reviews(labels), named_plates(labels)
    if plates is not None:
        chosen = [_plate_among(chosen, plate) for plate in plates]
    elif verdict == "accepted":
        standings = plate_standings(labels)
        spared = [p for p, s in standings.items() if s.status == "rejected" and not s.edited_since]
        chosen = [plate for plate in chosen if plate not in spared] or chosen
    if not chosen:
        raise KneeCartError("The labels name no cartilage plate to give a verdict on.")
    signed = note.strip(), reader or current_reader(), time_now()
    for plate in chosen:
        given = Verdict(verdict == "accepted", Signature.of(labels.volume, plate), *signed)
        reviews[plate] = replace(reviews[plate], verdict=given if verdict else None)
    return reviews


def current_reader() -> str:
    """The name of the user who is logged in, if there is one."""
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):
        return ""


def time_now() -> str:
    """In UTC, to the second."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def rejection_findings(standings: Mapping[int, Standing]) -> list[Finding]:
    """For each rejected plate, why it has no values."""
    findings = []
    for plate, standing in standings.items():
        if standing.status == Status.REJECTED and (verdict := standing.verdict):
            message = f"The {STRUCTURES[plate].name} was rejected, and is not measured."
            if standing.edited_since:
                message += " It has been edited since: accept it to have it measured."
            message += verdict.note and f" Note: {verdict.note}"
            findings.append(Finding(FindingKind.REJECTED, message, plate, withholds=True))
    return findings


def _plate_among(plates: list[int], plate: int | str) -> int:
    label = structure_named(plate) if isinstance(plate, str) else plate
    if label is None or label not in plates:
        keys = ", ".join(STRUCTURES[known].key for known in plates)
        raise UsageError(f"'{plate}' is none of the labels' `plates`, which are: {keys}.")
    return label
