"""Share the people out over the folds."""

from collections import defaultdict
from dataclasses import dataclass

from kneecart.errors import KneeCartError, UsageError

People = dict[str, str]
"""Each scan's person, by the scan's name."""
LEAVE_ONE_OUT = "loo"
DEFAULT_FOLDS = 5
NAMED_PEOPLE = 3  # in one message


@dataclass(frozen=True)
class Folds:
    """The scans that each fold holds out, and whose they are."""

    held_out: tuple[tuple[str, ...], ...]
    people: People
    listed: bool
    """Whether the user named the people."""

    @classmethod
    def of(cls, people: People, count: int | None, *, listed: bool) -> "Folds":
        """Deal whole people out to `count` folds: by default `DEFAULT_FOLDS`, and 0 for one each.

        Those with most scans go first, and else in the order of their names, each to the fold with
        the fewest scans. Nothing is random, so every method is tried on the same folds.
        """
        scans = _scans_of(people)
        count = min(DEFAULT_FOLDS, len(scans)) if count is None else count or len(scans)
        grouping = _describe_people(people, listed=listed)
        if len(scans) < 2:
            raise KneeCartError(f"Cross-validation needs two people or more. {grouping}")
        if len(scans) < count:
            raise KneeCartError(
                f"{count} folds need {count} people or more: give fewer `folds`. {grouping}"
            )
        folds: list[list[str]] = [[] for _ in range(count)]
        for person in sorted(scans, key=lambda person: (-len(scans[person]), person)):
            min(folds, key=len).extend(scans[person])
        return cls(tuple(map(tuple, folds)), people, listed)

    def number_of(self, name: str) -> int:
        """The fold, from 1, that holds this scan out."""
        return next(n for n, names in enumerate(self.held_out, 1) if name in names)

    def describe(self) -> str:
        """How the folds were made, in words."""
        count = len(self.held_out)
        each = count == len(set(self.people.values()))
        kind = f"Leave-one-out in {count} folds" if each else f"{count} folds"
        grouping = _describe_people(self.people, listed=self.listed)
        return f"{kind}, with each person's scans in one fold. {grouping}"


def fold_count(folds: int | str | None) -> int | None:
    """The `count` of `Folds.of` for a user's value."""
    if folds is None:
        return None
    text = str(folds).strip().lower()
    if text in (LEAVE_ONE_OUT, "leave-one-out"):
        return 0
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) > 1):
        raise UsageError(f"`folds` is 2 or more, or '{LEAVE_ONE_OUT}' for leave-one-out.")
    return int(text)


def _scans_of(people: People) -> dict[str, list[str]]:
    scans = defaultdict(list)
    for name, person in people.items():
        scans[person].append(name)
    return scans


def _describe_people(people: People, *, listed: bool) -> str:
    """How many there are and how they are known, with examples if that is a guess."""
    scans = _scans_of(people)
    counts = (
        f"{len(people)} {'scans are' if len(people) > 1 else 'scan is'} of "
        f"{len(scans)} {'people' if len(scans) > 1 else 'person'}"
    )
    if listed:
        return f"As listed, {counts}."
    if joined := [" with ".join(names) for names in scans.values() if len(names) > 1]:
        more = "; and so on" * (len(joined) > NAMED_PEOPLE)
        counts += f" ({'; '.join(joined[:NAMED_PEOPLE])}{more})"
    return f"By their names, {counts}. If that is wrong, give the list `people`."
