"""Maps for the cases that have none, as those of release 0.1.0: their labels are measured again.

The batch's folder is only read. The new maps are kept beside the summary, under a digest of all
that they were made from, so that the next summary finds them.
"""

import hashlib
import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import kneecart
from kneecart.errors import KneeCartError
from kneecart.io.json_files import read_json
from kneecart.progress import Progress
from kneecart.workflows.batch.records import RECORD, SEGMENTATION, Record, digest_of, read_record
from kneecart.workflows.map_files import write_maps
from kneecart.workflows.result_files import MAP_ARCHIVE
from kneecart.workflows.summarise.study import Rows

RECIPE = ("labels", "scan", "scheme", "measuring")


def find_scan_maps(
    scans: Rows, cache: Path, most: int, notes: list[str], progress: Progress
) -> dict[int, Path]:
    """Give, by row, the folder of each scan's maps. Up to `most` are made, in the folder `cache`."""
    folders, wanted, causes = {}, defaultdict(list), {}
    for row, (text, folder) in enumerate(zip(scans.table.text, scans.folders, strict=True)):
        if text["status"] == "failed":
            continue
        if (folder / scans.files.maps / MAP_ARCHIVE).exists():
            folders[row] = folder / scans.files.maps
        elif isinstance(recipe := read_json(folder / RECORD).get("measured"), dict):
            made_from = [*map(recipe.get, RECIPE), text["side"], kneecart.__version__]
            wanted[cache / hashlib.sha256(json.dumps(made_from).encode()).hexdigest()[:20]].append(
                row
            )
        else:
            causes[row] = "Its folder or its record is missing."
    lacking = [place for place in wanted if not (place / MAP_ARCHIVE).exists()]
    if len(lacking) > most:
        notes.append(
            f"{len(lacking)} cases have no maps on the common mesh, so the maps here leave them "
            f"out. The setting remeasure={len(lacking)} has them measured, in a few seconds each."
        )
        lacking = []
    for number, place in enumerate(lacking):
        row = wanted[place][0]
        progress(number / len(lacking), f"Measuring {scans.table.text[row]['case']} for its maps")
        try:
            _remeasure(scans.folders[row], scans.table.text[row]["side"], place)
        except KneeCartError as error:
            causes |= dict.fromkeys(wanted[place], str(error))
    for place, rows in wanted.items():
        if (place / MAP_ARCHIVE).exists():
            folders |= dict.fromkeys(rows, place)
    if causes:
        row = min(causes)
        notes.append(
            f"Cases that are in the tables but not in the maps: {len(causes)}, such as "
            f"{scans.table.text[row]['case']}. {causes[row]}"
        )
    return folders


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
