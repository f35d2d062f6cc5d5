"""The logic that traces a number back to the scan: from a thickness map to the slice views."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from kneecart.errors import KneeCartError
from kneecart.morphometry.regions import UNDIVIDED_REGIONS
from kneecart.report.flat_maps import FlatMap
from kneecart.shape.pose import transform_points
from KneeCartilageSegLib import staleness
from KneeCommon.nodes import views, volumes
from KneeCommon.nodes.models import TO_RAS
from KneeCommon.nodes.volumes import Node

IN_MM = ("thickness", "change")


class TracingLogic:
    """Part of `KneeCartilageSegLogic`."""

    def __init__(self) -> None:
        super().__init__()
        self._flatMaps: dict[Node, tuple[Node, dict[str, FlatMap]]] = {}

    def isStale(self, tableNode: Node) -> bool:
        """Whether the labels or verdicts have changed since a table and its maps were made."""
        return staleness.check(tableNode)

    def flatMaps(self, tableNode: Node) -> dict[str, FlatMap]:
        """The flat thickness maps of a table of `measure`, by title. A saved scene lacks them."""
        return self._flatMaps[tableNode][1] if tableNode in self._flatMaps else {}

    def goToFlatMapPoint(self, tableNode: Node, title: str, column: float, row: float) -> str:
        """Centre the views on what a pixel of a flat map shows, and say its region and thickness.

        Beside the map, nothing moves and the text is empty.
        """
        if title not in (maps := self.flatMaps(tableNode)):
            raise KneeCartError(f"There is no flat map '{title}'. There are: {', '.join(maps)}.")
        if (found := maps[title].point_at(column, row)) is None:
            return ""
        toWorld = volumes.toWorld(self._flatMaps[tableNode][0])
        position = transform_points(toWorld, found.point) * TO_RAS
        views.centreSlices(position)
        views.centreCameras(position)
        return f"{found.region}: thickness {found.thickness:.2f} mm"

    def goToMapPoint(self, modelNode: Node, position: ArrayLike) -> str:
        """Centre the slice views on the point of a 3-D map that is nearest to a RAS `position`.

        Returns its region and value as text. That is empty, and nothing moves, for a model that is
        no map.
        """
        surface = modelNode.GetPolyData() if modelNode.IsA("vtkMRMLModelNode") else None
        if surface is None or not surface.GetPointData().HasArray("denuded"):
            return ""
        local, world = [0.0] * 3, [0.0] * 3
        modelNode.TransformPointFromWorld(np.asarray(position, float).tolist(), local)
        vertex = surface.FindPoint(local)
        modelNode.TransformPointToWorld(surface.GetPoint(vertex), world)
        views.centreSlices(world)
        name = modelNode.GetDisplayNode().GetActiveScalarName() or "thickness"
        value, regions = map(surface.GetPointData().GetArray, (name, "region"))
        number = regions.GetValue(vertex) if regions else 0
        region = UNDIVIDED_REGIONS[number - 1] if number else "Here"
        return f"{region}: {name} {value.GetValue(vertex):.2f}{' mm' if name in IN_MM else ''}"

    def _keepFlatMaps(self, tableNode: Node, labelNode: Node, maps: Mapping[str, FlatMap]) -> None:
        """They are kept in the labels' local space, so that they follow a later transform."""
        toLocal = np.linalg.inv(volumes.toWorld(labelNode))
        self._flatMaps = {node: kept for node, kept in self._flatMaps.items() if node.GetScene()}
        self._flatMaps[tableNode] = labelNode, {t: flat.moved(toLocal) for t, flat in maps.items()}
