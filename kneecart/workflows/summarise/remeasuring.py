"""Maps for the cases that have none, as those of release 0.1.0: their labels are measured again.

The batch's folder is only read. The new maps are kept beside the summary, under a digest of all
that they were made from, so that the next summary finds them.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import kneecart
from kneecart.errors import KneeCartError
from kneecart.io.json_files import read_json
from kneecart.progress import Progress
from kneecart.workflows.batch.records import (
    RECORD,
    SEGMENTATION,
    Record,
    digest_of,
    json_digest,
    read_record,
)
from kneecart.workflows.map_files import write_maps
from kneecart.workflows.result_files import MAP_ARCHIVE
from kneecart.workflows.summarise.study import Rows

RECIPE = ("labels", "scan", "scheme", "measuring")


def find_scan_maps(
    scans: Rows, cache: Path, most: int, notes: list[str], progress: Progress
) -> dict[int, Path]:
    """Give the folder of each scan's maps, by row. Up to `most` are made, in the folder `cache`."""
    text = scans.table.text
    places = {n: _place(scans, n, cache) for n in range(len(text)) if text[n]["status"] != "failed"}
    lacking = {place: n for n, place in places.items() if place and not _has_maps(place)}
    causes: dict[Path | None, str] = {None: "Its folder or its record is missing."}
    if len(lacking) > most:
        advice = f"The setting remeasure={len(lacking)} makes them, in a few seconds for each case."
        causes |= dict.fromkeys(lacking, f"The batch stored no maps. {advice}")
        lacking = {}
    for number, (place, n) in enumerate(lacking.items()):
        progress(number / len(lacking), f"Measuring {text[n]['case']} for its maps")
        try:
            _remeasure(scans.folders[n], text[n]["side"], place)
        except KneeCartError as error:
            causes[place] = str(error)
    if left_out := [n for n, place in places.items() if place in causes]:
        notes.append(
            f"Cases that are in the tables but not in the maps: {len(left_out)}, such as "
            f"{text[left_out[0]]['case']}. {causes[places[left_out[0]]]}"
        )
    return {n: place for n, place in places.items() if place and place not in causes}


def _has_maps(folder: Path) -> bool:
    return (folder / MAP_ARCHIVE).exists()


def _place(scans: Rows, row: int, cache: Path) -> Path | None:
    """Where a scan's maps are, or are to be made. Without a record they cannot be."""
    folder = scans.folders[row]
    if _has_maps(folder / scans.files.maps):
        return folder / scans.files.maps
    if not isinstance(recipe := read_json(folder / RECORD).get("measured"), dict):
        return None
    made_from = [*map(recipe.get, RECIPE), scans.table.text[row]["side"], kneecart.__version__]
    return cache / json_digest(made_from)[:20]


def _remeasure(case: Path, side: Any, place: Path) -> None:
    record = read_record(case)
    recipe = record["measured"]
    labels = _find_input(recipe.get("labels"), record, case / SEGMENTATION)
    if labels is None:
        raise KneeCartError("Its labels have been changed or moved since the batch measured them.")
    # A user's own labels may take their bones or their geometry from the scan.
    scan, series = recipe.get("scan") or (None, None)
    image = _find_input(scan, record) if scan and labels != case / SEGMENTATION else None
    result = kneecart.measure(
        labels, image=image, series=series or None if image else None, scheme=recipe.get("scheme"),
        side=side or None, settings=recipe.get("measuring"),
    )  # fmt: skip
    write_maps(place, result.common_maps(), meshes=False)


def _find_input(digest: str | None, record: Record, *first: Path) -> Path | None:
    """The file that a case was measured from, if it is still there and still the same."""
    known = record.get("digests", {})
    for path in (*first, *(Path(name) for name, entry in known.items() if entry[1] == digest)):
        with suppress(KneeCartError):
            if digest_of(path, known) == digest:
                return path
    return None
