"""Who stands behind each plate's outline: a method, or a reader who accepted or corrected it.

A plate's record travels with its labels, as its doubt does. It holds the signature of the voxels
as they were first drawn, and as they were when a reader gave a verdict. Nothing has to be told of
an edit, in whatever program it was made: the signatures no longer match.

                          not edited      edited
    no verdict            automatic       corrected
    accepted              accepted        corrected
    rejected              rejected        rejected

A rejection outlasts an edit, because painting a neighbour or hardening a transform changes a plate
too. Only a reader can take it back.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.labels.doubt import Signature
from kneecart.labels.schemes import TC, structure_named
from kneecart.labels.structures import LTC, MTC, PLATES, STRUCTURES

REVIEW_TAGS = {plate: f"KneeCartilage.Review.{STRUCTURES[plate].key}" for plate in PLATES}
"""The segments' tags that hold the records. They name the plate, so any segment can carry them."""


class Status(StrEnum):
    """Where a plate's outline stands. Of several plates, the first of these speaks for all."""

    REJECTED = "rejected"
    CORRECTED = "corrected"
    AUTOMATIC = "automatic"
    EXTERNAL = "external"
    """No method of ours is known to have drawn it, and it has no verdict."""
    ACCEPTED = "accepted"


def joint_status(statuses: Iterable[Status]) -> Status | None:
    """The status of a value that rests on several plates, or of a knee."""
    return min(statuses, key=list(Status).index, default=None)


@dataclass(frozen=True)
class Verdict:
    """A reader's word on a plate."""

    accepted: bool
    outline: Signature
    """The plate that the reader saw."""
    note: str
    reader: str
    time: str
    """In UTC, as ISO 8601 writes it."""

    @property
    def word(self) -> str:
        """`accepted` or `rejected`."""
        return Status.ACCEPTED.value if self.accepted else Status.REJECTED.value


@dataclass(frozen=True)
class PlateReview:
    """One plate's record. Positions are in the space of its labels."""

    drawn: Signature
    """The plate as its method left it, or as it was when we first met it."""
    method: str | None = None
    verdict: Verdict | None = None

    def moved(self, matrix: Array) -> "PlateReview":
        """Carried along by a rigid 4 x 4 transform."""
        verdict = self.verdict
        if verdict:
            verdict = replace(verdict, outline=verdict.outline.moved(matrix))
        return PlateReview(self.drawn.moved(matrix), self.method, verdict)

    def to_text(self) -> str:
        """One line of JSON. Texts are percent-encoded, since a `|` would end a segment's tag."""
        stored: dict[str, Any] = {"drawn": _listed(self.drawn), "method": _encoded(self.method)}
        if verdict := self.verdict:
            stored |= {"verdict": verdict.word, "outline": _listed(verdict.outline)}
            stored |= {key: _encoded(getattr(verdict, key)) for key in ("note", "reader", "time")}
        return json.dumps(stored, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str, source: str) -> "PlateReview":
        """The inverse of `to_text`. A damaged record must not read as one without a rejection."""
        try:
            stored, verdict = json.loads(text), None
            if "verdict" in stored:
                verdict = Verdict(
                    {"accepted": True, "rejected": False}[stored["verdict"]],
                    _signature(stored["outline"]),
                    *(unquote(stored[key]) for key in ("note", "reader", "time")),
                )
            return cls(_signature(stored["drawn"]), unquote(stored["method"]) or None, verdict)
        except (KeyError, TypeError, ValueError) as error:
            raise KneeCartError(f"The record of the review in {source} is damaged.") from error


Reviews = dict[int, PlateReview]
"""By the plate's label."""


def carrier_of(plate: int, names: Mapping[str, str]) -> str:
    """Which segment, of these names by their IDs, carries a plate's record.

    That is its own, so that the record goes wherever the segment goes; or else any.
    """
    meant = {structure_named(name): key for key, name in reversed(list(names.items()))}
    merged = meant.get(TC) if plate in (MTC, LTC) else None
    return meant.get(plate) or merged or next(iter(names))


def review_texts(reviews: Reviews) -> dict[str, str]:
    """The records as texts, by their tags' names."""
    return {REVIEW_TAGS[plate]: review.to_text() for plate, review in reviews.items()}


def reviews_from_texts(texts: Mapping[str, str], source: str) -> Reviews:
    """The inverse of `review_texts`. Texts of other names are passed over."""
    return {
        plate: PlateReview.from_text(texts[tag], source)
        for plate, tag in REVIEW_TAGS.items()
        if tag in texts
    }


def _listed(signature: Signature) -> list[float]:
    return [signature.voxels, *signature.centroid.round(5).tolist()]


def _signature(numbers: list[float]) -> Signature:
    return Signature(int(numbers[0]), np.array(numbers[1:], float).reshape(3))


def _encoded(text: str | None) -> str:
    return quote(text or "", safe=" ,.:+", errors="replace")
