"""Put a result of `measure` or `compare` into the scene, as a table with its parts."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kneecart.report.flat_maps import FlatMap, flatten_plates
from KneeCartilageSegLib import colourings, maps, staleness
from KneeCartilageSegLib.measureTables import writeMeasures
from KneeCartilageSegLib.parts import removeParts
from KneeCartilageSegLib.tracingLogic import Pictures
from KneeCommon.nodes import volumes
from KneeCommon.nodes.results import writeSummary
from KneeCommon.nodes.volumes import Node

if TYPE_CHECKING:
    from kneecart.workflows.compare.result import Comparison
    from kneecart.workflows.measure.result import Measurement

Fingerprints = Mapping[Node, int]
"""Of the nodes that were measured. The maps are drawn on the first."""


def showMeasurement(result: "Measurement", tableNode: Node, fingerprints: Fingerprints) -> Pictures:
    """Fill the tables, draw the maps, and return the pictures for the panel."""
    from kneecart.report.menisci import draw_menisci  # noqa: PLC0415 - slow to import

    _fill(result, result, tableNode, fingerprints, ())
    maps.writeOverlays(tableNode, result, next(iter(fingerprints)))
    pictures = _show(result, maps.quantitiesOf(result), tableNode, fingerprints)
    return replace(pictures, menisci=draw_menisci(result.menisci))


def showChange(
    result: "Comparison", tableNode: Node, fingerprints: Fingerprints, notes: Sequence[str]
) -> Pictures:
    """Likewise for a change. The `notes` join what is said about it."""
    _fill(result, result.baseline, tableNode, fingerprints, [*result.describe_change(), *notes])
    return _show(result.baseline, maps.changesOf(result), tableNode, fingerprints)


def _fill(
    result: "Measurement | Comparison", knee: "Measurement", tableNode: Node,
    fingerprints: Fingerprints, remarks: Sequence[str],
) -> None:  # fmt: skip
    """Replace the table's contents and parts. The maps lie on the bones of `knee`."""
    staleness.mark(tableNode, False)
    removeParts(tableNode)
    summary = result.summary()
    writeMeasures(tableNode, summary.pop("measurements"), summary["settings"]["femoral_cut"])
    writeSummary(tableNode, summary | {"remarks": remarks})
    maps.writeMaps(tableNode, result.surfaces(), knee, next(iter(fingerprints)))


def _show(
    knee: "Measurement", quantities: maps.Quantities, tableNode: Node, fingerprints: Fingerprints
) -> Pictures:
    """Show what the table showed before, if it still has that."""
    labelNode, plates = next(iter(fingerprints)), knee.maps
    toLocal = np.linalg.inv(volumes.toWorld(labelNode)) @ knee.to_patient

    @functools.cache
    def flatMaps(name: str) -> dict[str, FlatMap]:
        """Drawn when they are first asked for, since a knee may have 19 quantities."""
        if name not in quantities:
            return {}
        colouring, values = quantities[name]
        shown = plates if values is None else {plate: plates[plate] for plate in values}
        flat = flatten_plates(shown, values, colouring.palette)
        return {title: one.moved(toLocal) for title, one in flat.items()}

    colourings.writeColourings(tableNode, {name: one for name, (one, _) in quantities.items()})
    staleness.track(tableNode, fingerprints)
    colourings.show(tableNode, colourings.shownName(tableNode))
    return Pictures(labelNode, flatMaps, None)
