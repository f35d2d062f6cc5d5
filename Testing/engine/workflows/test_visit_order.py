from itertools import permutations

import pytest

from kneecart import KneeCartError
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.batch.visit_order import order_visits
from kneecart.workflows.batch.visits import pair_visits

IN_ORDER = """
BL | Follow-up 2y
6 wk | M3 | 1 year | 18 mo | Year 1 month 9 | 2,5 years
V00 | V2 | Visit 3 | V10
ses-00 | ses-01 | ses-10
Screening | Baseline | FU1 | follow up 2
pre | post
6 months pre-op | 1 week pre-op | post-op 6w | 1y
Day -7 | Day 0 | 900 days | 1,000 days
V1 (baseline) | V2 M6 | 12 months from baseline
0m | six months | one year
first | 2nd | III
T0 | follow-up
30 min | 1 h
31/12/2019 | 2020-06-01 | 15/01/2021
12/31/2019 | 1/15/2021
31.12.19 | 15.01.21
01/02/2019 | 02/01/2020
31122019 | 15012021
ses-20191231 | ses-20210115
Dec 2019 | 3 February 2020 | 15-Jan-21
11.2019 | 03.2020
2020-01-05 09:00 | 2020-01-05T14:30:00
31/12/2019 | 01/15/2020
BL | 2021-01-15
2019 | 2021
"""
UNCLEAR = """
A | B
01/02/2020 | 02/01/2020
V2 | 6 months
12m | 1y
BL | 0m
T-1 | T0
6m | follow-up
1/2 year | 1 year
12.19 | 01.21
31/02/2020 | 15/03/2020
March 2020 | 15 March 2020
30m | 1h
BL 2021-01-15 | FU 2019-12-31
"""


def ordered(cases):
    return [cases[n].visit for n in order_visits(cases)]


@pytest.mark.parametrize("line", IN_ORDER.strip().splitlines())
def test_visits_are_ordered_by_time_however_they_are_listed(line):
    visits = line.split(" | ")
    for listed in (visits, visits[::-1]):
        assert ordered([Case("", visit=visit) for visit in listed]) == visits


@pytest.mark.parametrize("line", UNCLEAR.strip().splitlines())
def test_an_unclear_order_is_refused_with_what_to_add(line):
    for listed in permutations(line.split(" | ")):
        with pytest.raises(KneeCartError, match="column 'visit order'"):
            ordered([Case("", visit=visit) for visit in listed])


def test_dates_or_numbers_in_a_column_order_any_names():
    dated = [Case("", visit="A", date="15/01/2021"), Case("", visit="B", date="31/12/2019")]
    serial = [Case("", visit="A", date="44211"), Case("", visit="B", date="43830")]
    assert ordered(serial) == ["B", "A"]
    numbered = [Case("", visit="BL", order="10"), Case("", visit="FU", order="2")]
    assert (ordered(dated), ordered(numbered)) == (["B", "A"], ["FU", "BL"])


def test_another_subjects_date_settles_the_convention(tmp_path):
    def pair(*rows):
        cases = [Case(visit, subject=who, visit=visit, side="left") for who, visit in rows]
        changes, refusals = pair_visits([CaseTask(c, tmp_path, None) for c in cases], {}, tmp_path)
        return [change.name for change in changes], list(refusals)

    rows = ("p", "01/02/2020"), ("p", "02/01/2020")
    assert pair(*rows)[1] == ["01/02/2020 with 02/01/2020"]
    assert pair(*rows, ("q", "31/12/2019")) == (["02/01/2020 with 01/02/2020"], [])
    assert pair(*rows, ("q", "12/31/2019")) == (["01/02/2020 with 02/01/2020"], [])
