"""The logic that shows a result's maps, and traces a number on them back to the scan."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from kneecart.errors import KneeCartError
from kneecart.morphometry.regions import UNDIVIDED_REGIONS
from kneecart.report.flat_maps import FlatMap
from kneecart.shape.pose import transform_points
from KneeCartilageSegLib import colourings, staleness
from KneeCartilageSegLib.parts import partsOf
from KneeCommon.nodes import views, volumes
from KneeCommon.nodes.models import TO_RAS
from KneeCommon.nodes.volumes import Node


@dataclass(frozen=True)
class Pictures:
    """What the panel shows of a table, and a saved scene lacks."""

    labelNode: Node
    flatMaps: Callable[[str], dict[str, FlatMap]]
    """Those of one array. They are in the labels' local space, to follow a later transform."""
    menisci: Image.Image | None


class TracingLogic:
    """Part of `KneeCartilageSegLogic`. A `tableNode` is of `measure`, `compare` or `summarise`."""

    def __init__(self) -> None:
        super().__init__()
        self._pictures: dict[Node, Pictures] = {}

    def isStale(self, tableNode: Node) -> bool:
        """Whether the labels or verdicts have changed since a table and its maps were made."""
        return staleness.check(tableNode)

    def resultTables(self, tableNode: Node) -> dict[str, Node]:
        """The further table nodes of a result, by name.

        They are `menisci`; for a change also `scores`, `per_year` and `menisci_per_year`; and for
        groups those of the CSV files, such as `group_change`. One without any value is left out.
        """
        return partsOf(tableNode, "vtkMRMLTableNode")

    def mapTitles(self, tableNode: Node) -> dict[str, str]:
        """The titles of what `showMap` can show, by name: `thickness`, `T2_deep` and so on."""
        return {name: one.title for name, one in colourings.readColourings(tableNode).items()}

    def showMap(self, tableNode: Node, name: str | None = None) -> None:
        """Show one of the `mapTitles` on the bones and the `flatMaps`; by default the last one.

        A map such as T2 also shows on the slices. The maps of other results are hidden.
        """
        if tableNode is None:
            raise KneeCartError("Choose a table of results.")
        if name is not None and name not in (names := self.mapTitles(tableNode)):
            raise KneeCartError(f"There is no map '{name}'. There are: {'; '.join(names)}.")
        colourings.show(tableNode, name or colourings.shownName(tableNode))

    def hideMaps(self) -> None:
        """Take the maps of all results out of the views, until `showMap`."""
        colourings.hideAll()

    def flatMaps(self, tableNode: Node) -> dict[str, FlatMap]:
        """The flat maps of what a knee's table shows, by title. A saved scene lacks them."""
        kept = self._pictures.get(tableNode)
        return kept.flatMaps(colourings.shownName(tableNode)) if kept else {}

    def menisciFromAbove(self, tableNode: Node) -> Image.Image | None:
        """The report's picture of the menisci, for a table of `measure` that has any."""
        return self._pictures[tableNode].menisci if tableNode in self._pictures else None

    def goToFlatMapPoint(self, tableNode: Node, title: str, column: float, row: float) -> str:
        """Centre the views on what a pixel of a flat map shows, and say its region and value.

        Beside the map, nothing moves and the text is empty.
        """
        if title not in (maps := self.flatMaps(tableNode)):
            raise KneeCartError(f"There is no flat map '{title}'. There are: {', '.join(maps)}.")
        if (found := maps[title].point_at(column, row)) is None:
            return ""
        toWorld = volumes.toWorld(self._pictures[tableNode].labelNode)
        position = transform_points(toWorld, found.point) * TO_RAS
        views.centreSlices(position)
        views.centreCameras(position)
        name = colourings.shownName(tableNode)
        unit = colourings.readColourings(tableNode)[name].palette.unit
        return f"{found.region}: {name} {_amount(found.value, unit)}"

    def goToMapPoint(self, modelNode: Node, position: ArrayLike) -> str:
        """Centre the slice views on the point of a 3-D map that is nearest to a RAS `position`.

        Returns its region and value as text. That is empty, and nothing moves, for a model that is
        no map. A group's map lies on no scan, so it only gives its value.
        """
        surface = modelNode.GetPolyData() if modelNode.IsA("vtkMRMLModelNode") else None
        ofKnee = surface is not None and surface.GetPointData().HasArray("denuded")
        unit = modelNode.GetAttribute(colourings.UNIT)
        if surface is None or (not ofKnee and unit is None):
            return ""
        local, world = [0.0] * 3, [0.0] * 3
        modelNode.TransformPointFromWorld(np.asarray(position, float).tolist(), local)
        vertex = surface.FindPoint(local)
        name = modelNode.GetDisplayNode().GetActiveScalarName() or "thickness"
        values, regions = map(surface.GetPointData().GetArray, (name, "region"))
        amount = _amount(
            values.GetValue(vertex) if values else np.nan, "mm" if unit is None else unit
        )
        if not ofKnee:
            return f"Here: {amount}"
        modelNode.TransformPointToWorld(surface.GetPoint(vertex), world)
        views.centreSlices(world)
        number = regions.GetValue(vertex) if regions else 0
        return f"{UNDIVIDED_REGIONS[number - 1] if number else 'Here'}: {name} {amount}"

    def _keepPictures(self, tableNode: Node, pictures: Pictures) -> None:
        self._pictures = {node: kept for node, kept in self._pictures.items() if node.GetScene()}
        self._pictures[tableNode] = pictures


def _amount(value: float, unit: str) -> str:
    if np.isnan(value):
        return "no value"
    return f"{value:.2f} {unit}" if unit else f"{value:.4g}"
