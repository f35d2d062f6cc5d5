"""Which group each scan of a study is in."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path

from kneecart.errors import KneeCartError, UsageError
from kneecart.io.tables import NOT_AVAILABLE
from kneecart.workflows.batch.list_columns import CLASH_PREFIX
from kneecart.workflows.batch.scan_list import read_list

Knee = tuple[str, str]
"""A person, and a side."""
EVERYONE = "all"
MOST_GROUPS = 12
CONTROL = re.compile(r"(placebo|control|ctrl|sham|healthy|reference)s?", re.IGNORECASE)


def knee_of(row: Mapping[str, str]) -> Knee:
    """A row's knee. A scan without a subject counts as a person of its own."""
    return row["subject"] or f"\0{row.get('case')}", row["side"]


def choose_groups(
    rows: list[dict[str, str]], column: str | None, scan_list: Path | None, notes: list[str]
) -> list[str]:
    """Give each row of `study.csv` its group from a `column` of that table, or of `scan_list`.

    A row with an empty cell takes the group of its knee's other visits, if those agree.
    Otherwise its group is empty.
    """
    if column is None:
        if scan_list:
            raise UsageError("`scan_list` only serves to give the column that `group` names.")
        return [EVERYONE] * len(rows)
    cells = _listed(rows, scan_list, notes) if scan_list else rows
    heading = _find_heading(list(dict.fromkeys(name for row in cells for name in row)), column)
    groups = [_group_name(row.get(heading, "")) for row in cells]
    of_knee: dict[Knee, set[str]] = defaultdict(set)
    for row, group in zip(rows, groups, strict=True):
        of_knee[knee_of(row)] |= {group} - {""}
    for n, row in enumerate(rows):
        if not groups[n] and len(known := of_knee[knee_of(row)]) == 1:
            (groups[n],) = known
    _check_groups(groups, heading, notes)
    if moved := sum(len(known) > 1 for known in of_knee.values()):
        notes.append(
            f"Knees whose '{heading}' differs between visits: {moved}. Each scan counts in its own "
            "group, and each change in that of the first visit."
        )
    return groups


def order_groups(groups: list[str], reference: str) -> list[str]:
    """The groups in natural order, but first the `reference`, or else one named like a control."""

    def rank(name: str) -> tuple[bool, bool, list[str]]:
        parts = [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
        return name != reference, not CONTROL.fullmatch(name), parts

    names = sorted(set(groups) - {""}, key=rank)
    if reference and reference not in names:
        raise UsageError(f"There is no group '{reference}'. There are: {', '.join(names)}.")
    return names


def _check_groups(groups: list[str], heading: str, notes: list[str]) -> None:
    names = sorted(set(groups) - {""})
    if not 0 < len(names) <= MOST_GROUPS:
        raise KneeCartError(
            f"The column '{heading}' has {len(names)} different values, and `group` takes one with "
            f"1 to {MOST_GROUPS}."
        )
    if lacking := groups.count(""):
        notes.append(
            f"Scans with no '{heading}': {lacking}. Only the tables have them, with an empty group."
        )
    notes += [
        f"'{one}' and '{other}' count as two groups."
        for one, other in combinations(names, 2)
        if one.casefold() == other.casefold()
    ]


def _group_name(cell: str) -> str:
    return "" if cell.casefold() in NOT_AVAILABLE else unicodedata.normalize("NFC", cell)


def _listed(rows: list[dict[str, str]], file: Path, notes: list[str]) -> list[dict[str, str]]:
    """Each row's other columns in the list that the batch was run on."""
    listed = {case.name: dict(case.extras) for case in read_list(file, [])}
    unlisted = [row["case"] for row in rows if row["case"] not in listed]
    if len(unlisted) == len(rows):
        raise KneeCartError(f"{file} lists none of the batch's scans, such as {unlisted[0]}.")
    if unlisted:
        notes.append(
            f"Scans that {file.name} does not list: {len(unlisted)}, such as {unlisted[0]}."
        )
    return [listed.get(row["case"], {}) for row in rows]


def _find_heading(headings: list[str], column: str) -> str:
    """The user's own column comes before ours of the same name, and case counts last."""
    wanted = (CLASH_PREFIX + column.strip(), column.strip())
    found = [name for name in wanted if name in headings] or [
        heading for name in wanted for heading in headings if heading.casefold() == name.casefold()
    ]
    if not found:
        raise KneeCartError(
            f"There is no column '{column}' to group by. There are: {', '.join(headings)}. If the "
            "batch's list has it, name that list with `scan_list`."
        )
    return found[0]
