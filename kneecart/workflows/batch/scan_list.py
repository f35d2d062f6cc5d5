"""Read a list of scans, with its columns headed as people head them."""

import os
import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.io.images import ending_of
from kneecart.io.tables import NOT_AVAILABLE, Table, read_csv
from kneecart.workflows.batch.cases import Case, listed_path
from kneecart.workflows.batch.listed_maps import find_map_columns, maps_of_row

_FILE = "(file|filename|path|filepath|folder|dir|directory|location)"
_ID = "(id|identifier|no|nr|num|number|code|name|label)?"
# Each field's headings, in lower case and with only their letters and digits. Of several columns
# for one field, that which fits an earlier pattern is used.
HEADINGS = {
    "scan": ("scan|image|path|file",
             f"(scan|image|img|mri?|dicom|nifti|volume)s?{_FILE}|{_FILE}s?|scans|images",
             "img|mri|dicom|nifti"),
    "labels": ("labels|segmentation",
               f"(labels?|labelmaps?|segmentations?|segs?|masks?){_FILE}",
               "label|labelmaps?|segmentations|segs?|masks?"),
    "subject": ("subject", f"(subject|subj|sub){_ID}",
                f"(patient|pat|pt|participant|person|volunteer){_ID}", "id|pid"),
    "visit": ("visit", f"visit{_ID}", f"(timepoint|tp){_ID}", f"(session|ses){_ID}",
              "(visit|followup)?(months?|weeks?|years)|followup"),
    "side": ("side", "laterality|kneeside|sideofknee|leftright|lr", "knee|leg"),
    "series": ("series", "series(number|no|nr)", "series(instance)?uid", "seriesdescription"),
    "date": ("(scan|mri?|exam|acquisition|acq)(date|datetime)|dateof(scan|mri|exam)|acqtime",
             "(study|visit)date|dateofvisit", "date"),
    "order": ("visitorder",),
}  # fmt: skip
LOOKS_LIKE = {
    "subject": r"subj|patient|particip|person|proband|volunteer|individual|animal|case|mrn|id$",
    "visit": r"visit|time|session|follow|month|week|year|wave|occasion|event|date|day",
    "side": r"side|laterality",
    "labels": r"label|mask|^seg",
}
SIDES = {"": "", "l": "left", "lt": "left", "left": "left",
         "r": "right", "rt": "right", "right": "right"}  # fmt: skip
NOT_GIVEN = NOT_AVAILABLE | {"null", "none", "-"}  # these may name a group, but no path or side


def read_list(file: Path, notes: list[str]) -> list[Case]:
    """A case for each row. `notes` gains the columns and rows that are passed over."""
    table = read_csv(file, _header_score)
    if table is None:
        raise KneeCartError(f"{file} has no header with a column named scan or labels.")
    columns = _choose_columns(table, file)
    of_maps = find_map_columns(table, file.parent)
    used = {n for parts in of_maps.values() for n in parts.values()}
    header = ["" if n in used else heading for n, heading in enumerate(table.header)]
    notes += _unused_columns(header, columns)
    others = _other_columns(header, columns)
    cases, seen = [], set()
    for line, cells in table.rows:
        where = f"Line {line} of {file}"
        case = _case_of({key: cells[n] for key, n in columns.items()}, file.parent, where)
        place = os.path.normpath(case.labels or case.scan), case.series
        if place in seen:
            raise KneeCartError(f"{where} lists {case.name} a second time.")
        seen.add(place)
        extras = tuple((name, cells[n]) for name, n in others.items())
        given = ["" if cell.casefold() in NOT_GIVEN else cell for cell in cells]
        maps = maps_of_row(of_maps, given, case.scan, file.parent)
        cases.append(replace(case, extras=extras, maps=maps))
    notes += _pairing_notes(cases)
    return cases


def _plain(heading: str) -> str:
    """`Time point (months)` becomes `timepoint`."""
    heading = re.sub(r"(?<=.)[(\[].*[)\]]", "", unicodedata.normalize("NFKC", heading))
    return re.sub(r"[\W_]", "", heading.casefold())


def _field_of(heading: str) -> tuple[str, int] | None:
    """The field that a heading names, and the rank of the pattern that it fits."""
    plain = _plain(heading)
    fits = (
        (field, rank)
        for field, patterns in HEADINGS.items()
        for rank, pattern in enumerate(patterns)
        if re.fullmatch(pattern, plain)
    )
    return next(fits, None)


def _header_score(cells: list[str]) -> int:
    fields = {found[0] for cell in cells if (found := _field_of(cell))}
    return len(fields) if fields & {"scan", "labels"} else 0


def _choose_columns(table: Table, file: Path) -> dict[str, int]:
    """Each field's column."""
    candidates: dict[str, list[tuple[int, int]]] = {}
    for n, heading in enumerate(table.header):
        found = _field_of(heading)
        if found and _cells_fit(*found, [cells[n] for _, cells in table.rows]):
            candidates.setdefault(found[0], []).append((found[1], n))
    columns = {}
    for field, ranked in candidates.items():
        first, *others = (n for rank, n in ranked if rank == min(ranked)[0])
        for other in others:
            if any(cells[first] != cells[other] for _, cells in table.rows):
                raise KneeCartError(
                    f"{file} has two columns for the {field}, '{table.header[first]}' and "
                    f"'{table.header[other]}'. Head only one of them '{field}'."
                )
        columns[field] = first
    return columns


def _cells_fit(field: str, rank: int, cells: list[str]) -> bool:
    """A column headed `Label` or `Knee` may as well hold a diagnosis, so its cells must agree."""
    if field == "labels" and rank == len(HEADINGS[field]) - 1:
        return any(ending_of(Path(cell)) or cell.endswith((".dcm", ".mat")) for cell in cells)
    if field == "side" and rank == len(HEADINGS[field]) - 1:
        return any(map(_side_of, cells))
    return True


def _other_columns(header: list[str], columns: dict[str, int]) -> dict[str, int]:
    """The headed columns that give no field. A repeated heading gets its column's number."""
    return {
        f"{heading} ({n + 1})" if heading in header[:n] else heading: n
        for n, heading in enumerate(header)
        if heading and n not in columns.values()
    }


def _unused_columns(header: list[str], columns: dict[str, int]) -> list[str]:
    notes = []
    for heading in (heading for n, heading in enumerate(header) if n not in columns.values()):
        alike = [field for field, words in LOOKS_LIKE.items() if re.search(words, _plain(heading))]
        if found := _field_of(heading):
            alike = [found[0]]
        if alike and alike[0] in columns:
            notes.append(
                f"The column '{heading}' is not used: '{header[columns[alike[0]]]}' gives the "
                f"{alike[0]}."
            )
        elif alike:
            notes.append(
                f"The column '{heading}' is not used. If it gives the {alike[0]}, head it "
                f"'{alike[0]}'."
            )
    return notes


def _side_of(cell: str) -> str | None:
    return SIDES.get(
        re.sub(r"[\W_]|(?<=.)(knee|leg)$", "", unicodedata.normalize("NFKC", cell).casefold())
    )


def _case_of(row: dict[str, str], folder: Path, where: str) -> Case:
    for key in row.keys() - {"subject", "visit"}:
        row[key] = "" if row[key].casefold() in NOT_GIVEN else row[key]
    # One subject may be typed on two systems, and pandas writes 5.0 in a column that has gaps.
    row["subject"] = unicodedata.normalize("NFC", row.get("subject", ""))
    row["series"] = re.sub(r"^(\d+)\.0$", r"\1", row.get("series", ""))
    given = {key: row.get(key, "").replace("\\", "/") for key in ("scan", "labels")}
    if not any(given.values()):
        raise KneeCartError(f"{where} names no scan and no labels.")
    side = _side_of(row.get("side", ""))
    if side is None:
        raise KneeCartError(f"{where} has the side '{row['side']}'. Write left, right, or nothing.")
    if not re.fullmatch(r"(-?\d+(\.\d+)?)?", row.get("order", "")):
        raise KneeCartError(f"{where} has the visit order '{row['order']}'. Write a number.")
    name = (given["labels"] or given["scan"]) + (f" ({row['series']})" if row.get("series") else "")
    paths = {key: str(listed_path(folder, text)) for key, text in given.items() if text}
    visit = row.get("visit") or row.get("date") or row.get("order", "")
    fields: dict[str, Any] = row | paths | {"side": side, "visit": visit}
    return Case(name, **fields)


def _pairing_notes(cases: list[Case]) -> list[str]:
    """Why a list that seems to ask for changes over time gets fewer than it may expect."""
    notes = []
    visited = [case for case in cases if case.visit]
    scans = Counter(case.subject for case in cases if case.subject)
    if visited and not scans:
        return ["No change is computed: the list gives visits, but no column 'subject'."]
    for case in cases if visited else ():
        if not case.subject or (not case.visit and scans[case.subject] > 1):
            lacking = "visit" if case.subject else "subject"
            notes.append(f"{case.name} has no {lacking}, so it is compared with no other scan.")
    spellings: dict[str, str] = {}
    for subject in scans:
        plain = re.sub(r"(?<!\d)0+(?=\d)|[\W_]", "", subject.casefold())
        if spellings.setdefault(plain, subject) != subject:
            notes.append(f"The subjects '{spellings[plain]}' and '{subject}' count as two people.")
    return notes
