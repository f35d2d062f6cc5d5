"""The names under which a study's scans and changes are pooled, and their order."""

from collections import Counter, defaultdict
from contextlib import suppress
from itertools import pairwise

from kneecart.errors import KneeCartError
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.visit_order import order_visits
from kneecart.workflows.batch.visit_times import DAYS, TOKEN, Stage, read_visit
from kneecart.workflows.summarise.grouping import Knee, knee_of

MOST_VISITS = 200
MOST_ORDERED = 30  # each is held against each


def unify_spellings(
    scans: list[dict[str, str]], changes: list[dict[str, str]], notes: list[str]
) -> None:
    """Give a visit that was typed in several ways its most frequent name, in place.

    Otherwise the knees with `96m` would be missing from the mean at `96 months`. Names that one
    knee has side by side are different visits, however alike they are.
    """
    spellings: dict[float | str, list[str]] = defaultdict(list)
    for name, _ in Counter(row["visit"] for row in scans).most_common():
        spellings[_meaning(name)].append(name)
    knees: dict[str, set[Knee]] = defaultdict(set)
    for row in scans:
        knees[row["visit"]].add(knee_of(row))
    renamed = {}
    for usual, *others in spellings.values():
        for name in others:
            if knees[usual].isdisjoint(knees[name]):
                knees[usual] |= knees[name]
                renamed[name] = usual
                notes.append(f"The visit '{name}' counts as '{usual}'.")
    for rows, headings in ((scans, ("visit",)), (changes, ("baseline", "followup"))):
        for row in rows:
            row |= {heading: renamed.get(row[heading], row[heading]) for heading in headings}


def _meaning(name: str) -> float | str:
    """The days of a name that is only a time, as `2 years` and `BL` are; or else its letters."""
    time, words = read_visit(name), len(TOKEN.findall(name))
    if words == 2 and time.numbers.keys() == {DAYS} and not (time.dashed or time.dates):
        return time.numbers[DAYS]
    if words == 1 and time.stage == Stage.BASELINE and not time.numbers:
        return 0.0
    return "".join(name.casefold().split())


def name_changes(changes: list[dict[str, str]], notes: list[str]) -> list[str]:
    """Name each change by its later visit, as long as it starts at that visit's usual baseline.

    A knee that missed the baseline has changed over a shorter time, and must not be pooled with the
    others. Its change is named like `24m (from 12m)`.
    """
    pairs = [(row["baseline"], row["followup"]) for row in changes]
    usual = {later: first for (first, later), _ in reversed(Counter(pairs).most_common())}
    names = [
        later if usual[later] == first else f"{later} (from {first})" for first, later in pairs
    ]
    if apart := [name for name in names if name not in usual]:
        notes.append(
            f"Changes that start at another visit than the others: {len(apart)}. They have rows of "
            f"their own, such as '{apart[0]}'."
        )
    return names


def number_visits(scans: list[dict[str, str]], changes: list[dict[str, str]]) -> None:
    """Rename each knee's visits to 1, 2 and so on, in place, in the order that the batch found."""
    numbers: dict[Knee, dict[str, str]] = defaultdict(dict)
    for rows, headings in ((changes, ("baseline", "followup")), (scans, ("visit",))):
        for row in rows:
            known = numbers[knee_of(row)]
            for heading in headings:
                row[heading] = known.setdefault(row[heading], str(len(known) + 1))


def order_visit_names(names: list[str]) -> list[str]:
    """Order visits by time. Where their names do not tell it, they stay as they are."""
    named = [name for name in names if name and " (from " not in name]
    if 0 < len(named) <= MOST_ORDERED:
        with suppress(KneeCartError):
            named = [named[n] for n in order_visits([Case("", visit=name) for name in named])]
    return list(dict.fromkeys([*named, *names]))


def places_in_time(visits: list[str]) -> list[float]:
    """Where ordered visits lie on an axis: at their times if the names tell them, else evenly."""
    days = [read_visit(visit, "").numbers.get(DAYS, 0.0) for visit in visits]
    rising = all(earlier < later for earlier, later in pairwise(days))
    return days if rising else list(map(float, range(len(visits))))
