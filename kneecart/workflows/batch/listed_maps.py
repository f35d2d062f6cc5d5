"""The columns of a list that name a further series or a ready map for each knee.

`T1rho` holds its path, or several with `;` between them. `T1rho series` chooses a DICOM series,
there or else in the scan's own folder, and `T1rho times` gives its times.
"""

import os
import re
from pathlib import Path

from kneecart.io.images import ending_of
from kneecart.io.tables import Table
from kneecart.relaxometry.times import split_times
from kneecart.workflows.batch.cases import ListedMap, listed_path
from kneecart.workflows.measure.named_maps import check_map_names

_GAP = "[ _.-]*"
_PLACE = "file|filename|path|folder|dir|directory|scan|image|dicom"
HEADING = re.compile(
    rf"(?i)(?:map{_GAP})?(?P<known>t2(?:\*|{_GAP}star)?|t1{_GAP}(?:rho|\u03c1))(?:{_GAP}map)?"
    rf"(?:{_GAP}(?:(?P<part>series|times)|{_PLACE}))?|map[ _.:-]+(?P<other>.+)"
)
MapColumns = dict[str, dict[str, int]]
"""By a map's name, the column of its `paths`, its `series` and its `times`."""


def find_map_columns(table: Table, folder: Path) -> MapColumns:
    """Find them by their headings. A column `T2` may hold numbers, so its cells must agree."""
    columns: MapColumns = {}
    for n, heading in enumerate(table.header):
        if not (match := HEADING.fullmatch(heading.strip())):
            continue
        part = (match["part"] or "paths").lower()
        if part != "paths" or any(_is_path(cells[n], folder) for _, cells in table.rows):
            columns.setdefault(match["other"] or _name_of(match["known"]), {})[part] = n
    check_map_names(columns)
    return {name: parts for name, parts in columns.items() if parts.keys() != {"times"}}


def maps_of_row(
    columns: MapColumns, cells: list[str], scan: str, folder: Path
) -> tuple[ListedMap, ...]:
    """The maps that one row names. Its `cells` are empty where nothing is given."""
    maps = []
    for name, parts in columns.items():
        paths, series, times = (
            cells[parts[part]] if part in parts else "" for part in ("paths", "series", "times")
        )
        if not paths and not series.isdecimal() and _is_path(series, folder):
            paths, series = series, ""  # `T1rho series` is a natural heading for its folder too
        places = [
            str(listed_path(folder, text.strip())) for text in paths.split(";") if text.strip()
        ]
        if places or (series and scan):
            series = re.sub(r"\s*;\s*", ",", re.sub(r"^(\d+)\.0$", r"\1", series))
            times = ",".join(split_times(times))
            maps.append(ListedMap(name, tuple(places or [scan]), series, times))
    return tuple(maps)


def _name_of(heading: str) -> str:
    if heading.lower().startswith("t1"):
        return "T1rho"
    return "T2" if len(heading) == 2 else "T2star"


def _is_path(cell: str, folder: Path) -> bool:
    """Whether a cell names a file that exists, or looks like one. A date does not."""
    has_words = re.search(r"[^\W\d]", re.sub("(?i)^#?n/a$", "", cell))
    if has_words and (re.search(r"[/\\]", cell) or ending_of(Path(cell))):
        return True
    return bool(cell) and os.path.exists(folder / cell)  # noqa: PTH110 - this one never raises
