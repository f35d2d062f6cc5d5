"""The time between two visits, from their dates as users write them."""

from collections.abc import Collection
from datetime import date, timedelta

from kneecart.errors import UsageError
from kneecart.workflows.batch.visit_times import CONVENTIONS, VisitTime, read_visit

YEAR = timedelta(days=365.25)
SHORTEST = timedelta(days=1)  # scans of one day are a rescan, and have no rate
VAGUEST = 0.1  # of the interval, by which its longest and its shortest reading may differ


def years_between(
    first: VisitTime, later: VisitTime, conventions: Collection[str] = CONVENTIONS
) -> float | None:
    """The interval in years, or `None` unless the dates tell it well and put `later` later.

    A date may have several meanings, as `01/02/2020` has, or name only a month. `conventions` are
    those by which the study's other dates can be read.
    """
    if all("serial day" in visit.numbers for visit in (first, later)):
        days = later.numbers["serial day"] - first.numbers["serial day"]
        readings = [timedelta(days=days)]
    else:
        shared = first.dates.keys() & later.dates.keys() & set(conventions)
        spans = [(first.dates[name], later.dates[name]) for name in shared]
        readings = [end.date() - start.date() for a, b in spans for start in a for end in b]
    if not readings or min(readings) < SHORTEST:
        return None
    interval = (min(readings) + max(readings)) / 2
    return interval / YEAR if max(readings) - min(readings) <= VAGUEST * interval else None


def years_of_dates(baseline: date | str | None, followup: date | str | None) -> float | None:
    """The interval between the dates given to `compare`. Dates that give none are refused."""
    if baseline is None and followup is None:
        return None
    first, later = (read_visit("", str(given or "")) for given in (baseline, followup))
    years = years_between(first, later)
    if years is None:
        raise UsageError(
            "A change per year needs a `baseline_date` and a later `followup_date`, both written "
            "like 2021-01-15."
        )
    return years
