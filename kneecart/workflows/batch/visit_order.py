"""Find a knee's first visit. A wrong one would turn loss into growth, so it is never guessed."""

from collections.abc import Collection, Iterable, Sequence

from kneecart.errors import KneeCartError
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.visit_times import (
    CONVENTIONS,
    DAYS,
    MINUTES,
    Stage,
    VisitTime,
    read_visit,
)


def date_conventions(study: Iterable[Case]) -> set[str]:
    """The conventions that can read all of a study's dates: one `31/12/2019` settles the rest."""
    dates = (read_visit(case.visit, case.date).dates for case in study)
    return set(CONVENTIONS).intersection(*filter(None, dates))


def order_visits(cases: Sequence[Case], conventions: Collection[str] = CONVENTIONS) -> list[int]:
    """The indices of one knee's cases, from the earliest to the latest.

    Raises a `KneeCartError` unless one visit is known to lie before every other. The later ones are
    each compared with that alone, so those among them that cannot be ordered stay as listed.
    """
    times = [read_visit(case.visit, case.date) for case in cases]
    indices = range(len(cases))
    numbered = all(case.order for case in cases)

    def precedes(a: int, b: int) -> bool:
        if numbered:
            return float(cases[a].order) < float(cases[b].order)
        forward = _some_sign_precedes(times[a], times[b], conventions)
        return forward and not _some_sign_precedes(times[b], times[a], conventions)

    for first in indices:
        if all(precedes(first, n) or cases[n].visit == cases[first].visit for n in indices):
            return sorted(indices, key=lambda n: (n != first, sum(precedes(m, n) for m in indices)))
    names = ", ".join(f"'{visit}'" for visit in dict.fromkeys(case.visit for case in cases))
    dates = (
        "Check their dates, and write them"
        if all(t.dates for t in times)
        else "Add a column 'date' with dates"
    )
    raise KneeCartError(
        f"It is not clear which of the visits {names} came first, so no change is computed. "
        f"{dates} like 2021-01-15, or add a column 'visit order' that numbers the visits."
    )


def _some_sign_precedes(a: VisitTime, b: VisitTime, conventions: Collection[str]) -> bool:
    """Whether the dates, a number or the words put `a` first. Others may contradict them."""
    if b.dashed and not a.dashed and 0 in a.numbers.values():  # `T-1` may lie before `T0`
        return _date_precedes(a, b, conventions)
    return (
        _date_precedes(a, b, conventions)
        or any(a.numbers[scale] < b.numbers[scale] for scale in a.numbers.keys() & b.numbers.keys())
        or _stage_precedes(a, b)
    )


def _date_precedes(a: VisitTime, b: VisitTime, conventions: Collection[str]) -> bool:
    if not (a.dates and b.dates):
        return False
    if shared := a.dates.keys() & b.dates.keys() & set(conventions):
        return all(a.dates[convention][1] < b.dates[convention][0] for convention in shared)
    # The list mixes conventions, so each date may have any of its meanings.
    return max(end for _, end in a.dates.values()) < min(start for start, _ in b.dates.values())


def _stage_precedes(a: VisitTime, b: VisitTime) -> bool:
    if b.stage is None:
        # A baseline lies before any later time or count; `pre` only before a time, not before `V2`.
        later = all(value > 0 for value in b.numbers.values())
        timed = DAYS in b.numbers or MINUTES in b.numbers
        opens = a.stage in (Stage.BASELINE, Stage.SCREENING)
        return later and (
            (opens and bool(b.numbers or b.dates)) or (a.stage == Stage.BEFORE and timed)
        )
    return (a.stage, b.stage) in {
        (Stage.SCREENING, Stage.BASELINE), (Stage.SCREENING, Stage.AFTER),
        (Stage.BEFORE, Stage.AFTER), (Stage.BASELINE, Stage.AFTER),
    }  # fmt: skip
