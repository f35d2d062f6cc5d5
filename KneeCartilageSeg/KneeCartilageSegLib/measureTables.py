"""Spread the long table of `measure` or `compare` over table nodes with a row for each region."""

from collections.abc import Mapping, Sequence
from typing import Any

from kneecart.morphometry.measures import MENISCUS_REGIONS
from kneecart.morphometry.scores import JOINT
from KneeCartilageSegLib.parts import addPart
from KneeCommon.nodes.tables import writeTable
from KneeCommon.nodes.volumes import Node

Rows = Sequence[Mapping[str, Any]]
"""As in a result's JSON file: one for each region and measure."""


def writeMeasures(tableNode: Node, rows: Rows, femoralCut: float) -> None:
    """Fill a table with the cartilage's values or changes, and add a part for each other table.

    Their keys are `menisci`, `scores`, `per_year` and `menisci_per_year`. An empty one is left out.
    """
    column = "change" if "change" in rows[0] else "value"
    cartilage = [row for row in rows if row["region"] not in (*MENISCUS_REGIONS, JOINT)]
    menisci = [row for row in rows if row["region"] in MENISCUS_REGIONS]
    scores = [row for row in rows if row["region"] == JOINT]
    cut = {"femoral cut [%]": femoralCut}
    _writeByRegion(tableNode, cartilage, column, cut)
    for key, own, shown, constants in (
        ("menisci", menisci, column, {}),
        ("per_year", cartilage, "per_year", cut),
        ("menisci_per_year", menisci, "per_year", {}),
    ):
        if _anyValue(own, shown):
            _writeByRegion(addPart(tableNode, key, "vtkMRMLTableNode"), own, shown, constants)
    if _anyValue(scores, "change"):
        writeTable(
            addPart(tableNode, "scores", "vtkMRMLTableNode"),
            ["score", "change [mm]", "rate [mm/year]"],
            ([row["measure"], row["change"], row["per_year"]] for row in scores),
        )


def _anyValue(rows: Rows, column: str) -> bool:
    return any(row.get(column) is not None for row in rows)


def _writeByRegion(
    tableNode: Node, rows: Rows, column: str, constants: Mapping[str, float]
) -> None:
    """The columns are the region, each measure, the `constants`, and the region's status."""
    per = "/year" if column == "per_year" else ""
    units = {row["measure"]: row["unit"] + per for row in rows}
    statuses = [name for name in rows[0] if name.endswith("status") and _anyValue(rows, name)]
    standing = {row["region"]: [row[name] or "" for name in statuses] for row in rows}
    cells = {(row["region"], row["measure"]): row[column] for row in rows}
    headings = (f"{name} [{unit}]" if unit else name for name, unit in units.items())
    lines = (
        [region, *(cells.get((region, name)) for name in units), *constants.values(), *status]
        for region, status in standing.items()
    )
    writeTable(tableNode, ["region", *headings, *constants, *statuses], lines)
