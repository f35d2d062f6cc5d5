"""Give a label map our labels, and refuse a numbering that contradicts the anatomy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Volume
from kneecart.labels.contradictions import find_contradiction, is_recognisable
from kneecart.labels.doubt import Doubts
from kneecart.labels.findings import Finding
from kneecart.labels.review import Reviews
from kneecart.labels.schemes import OTHER, SCHEME_NAMES, SCHEMES, numbering_of

MOST_VALUES_SHOWN = 20


@dataclass(frozen=True)
class LabelMap:
    """A knee's labels with our values, and `TC` where the tibial plates are merged."""

    volume: Volume
    expressible: frozenset[int]
    """The labels that its scheme or its segments' names provide for, even if they are empty."""
    method: str | None = None
    """The method that made it, if its file says so."""
    doubts: Doubts = field(default_factory=dict)
    """As that method left them, whatever has been edited since."""
    side: Side | None = None
    """The side that its segments' names state."""
    findings: tuple[Finding, ...] = ()
    """What was passed over, chosen or missed in reading it."""
    reviews: Reviews = field(default_factory=dict)
    """Each plate as it was first drawn, and a reader's verdict on it."""


def from_numbers(values: Volume, scheme: str | None, source: str) -> LabelMap:
    """Renumber a label map by a scheme, by default `kneecart`.

    A wrong scheme would silently measure one structure as another. So the result is checked against
    the anatomy, and a refusal names the schemes that would fit. A user's own list ignores the
    values that it does not name. Messages call the label map `source`.
    """
    scheme = scheme or "kneecart"
    present = np.flatnonzero(np.bincount(values.array[values.array > 0])).tolist()
    sparse = values.downsample(1.2)

    def find_objection(name: str) -> str | None:
        numbering = numbering_of(name)
        if name in SCHEMES and (unknown := set(present) - set(numbering)):
            return f"it holds the value {min(unknown)}, which that numbering does not have"
        if name == "oai-uq":
            # Its lesions have the numbers of another scheme's bones, which would pass as bone.
            counts = np.bincount(sparse.array.ravel(), minlength=10)
            if (counts[[7, 8, 9]] > counts[[1, 3, 5]]).any():
                return "a lesion would be larger than the rest of its bone"
        return find_contradiction(_renumber(sparse, numbering, present))

    if reason := find_objection(scheme):
        fitting = [
            name
            for name in SCHEMES
            if not find_objection(name)
            and is_recognisable(_renumber(sparse, SCHEMES[name], present))
        ]
        blanks = ",".join(f"{value}=NAME" for value in present[:MOST_VALUES_SHOWN])
        advice = f"It fits `scheme` {' or '.join(fitting)}." if fitting else (
            "No known numbering fits: check the file's orientation and voxel size, or say what "
            f"its values are, as `scheme` {blanks} with names from {SCHEME_NAMES}. Leave out any "
            "others."
        )  # fmt: skip
        raise KneeCartError(f"{source} is not numbered as '{scheme}': {reason}. {advice}")
    numbering = numbering_of(scheme)
    return LabelMap(_renumber(values, numbering, present), frozenset(numbering.values()) - {OTHER})


def _renumber(values: Volume, numbering: Mapping[int, int], present: list[int]) -> Volume:
    table = np.array(
        [numbering.get(value, OTHER) for value in range(max(present, default=0) + 1)], np.uint8
    )
    return values.with_array(table[values.array])
