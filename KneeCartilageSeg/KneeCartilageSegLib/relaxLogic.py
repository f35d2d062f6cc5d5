"""The logic of T2 and T1rho: make a map, and say which maps belong to a knee."""
# ruff: noqa: PLC0415 - the engine's side is slow to import

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

import kneecart
from kneecart.errors import KneeCartError
from kneecart.image.volume import Volume
from kneecart.labels.findings import Finding
from kneecart.morphometry.map_measures import map_measures
from kneecart.relaxometry.settings import Kind
from kneecart.report.palettes import RELAXATION
from kneecart.workflows.child_process import Call
from KneeCartilageSegLib.colourings import Colouring
from KneeCommon.jobs.actions import Steps, action
from KneeCommon.nodes import overlays, results, volumes
from KneeCommon.nodes.volumes import Node

if TYPE_CHECKING:
    from kneecart.workflows.measure.named_maps import NamedMap

MAP_ROLE = "KneeCartilage.map."
PLACED = "KneeCartilage.Placed"
"""The attribute of a map that a batch has registered to its knee already."""
Maps = Mapping[str, Node]
"""Scalar volume nodes by the names of their measures, such as `T2`."""


class RelaxLogic:
    """Part of `KneeCartilageSegLogic`.

    A `kneeNode` is a segmentation, a label map or a scan. A segmentation's maps are kept with its
    scan, so they outlast a second segmentation, and another knee never gets them.
    """

    @action
    def relax(
        self,
        source: Path | str | Sequence[Path | str | Node],
        kneeNode: Node = None,
        *,
        kind: Kind | None = None,
        times: Sequence[float] | str | None = None,
        series: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Steps[Node]:
        """Map T2 or T1rho, lay the map over the slices, and return its volume node.

        `source` is a DICOM folder or a 4-D file, or a list of folders, files or scalar volume
        nodes. Nodes need `times`. The keywords are those of `kneecart.relax`. The map is in ms, and
        NaN where the fit is poor. With a `kneeNode` it is added to that knee's `maps`.
        """
        sources: list[Any] = list(source) if isinstance(source, (list, tuple)) else [source]
        if None in sources:
            raise KneeCartError("Choose the series to map.")
        nodes = [one for one in sources if isinstance(one, slicer.vtkMRMLNode)]
        volumes.checkOneSpace(*nodes)
        # Files lie where the scanner put them, as the knee did before any transform moved it.
        beside = nodes[0] if nodes else kneeNode
        toLocal = np.linalg.inv(volumes.toWorld(beside)) if nodes else np.eye(4)
        read = [volumes.volumeFromNode(one) if one in nodes else one for one in sources]
        result = yield Call(
            kneecart.relax, read, kind=kind, times=times, series=series, settings=settings
        )
        mapNode = addMapNode(result.name, result.map.moved(toLocal), kneeNode, beside)
        results.writeSummary(mapNode, result.summary() | {"description": result.describe()})
        if kneeNode:
            self.addMap(kneeNode, result.name, mapNode)
        overlays.showOverlay(mapNode, kneeNode)
        return mapNode

    def describeMap(self, mapNode: Node) -> list[str]:
        """Say what a user should know of a map of `relax`: its source, and any findings."""
        summary = results.readSummary(mapNode)
        return [summary["description"], *(finding["message"] for finding in summary["findings"])]

    def maps(self, kneeNode: Node) -> dict[str, Node]:
        """The volume nodes that `measure` and `compare` read in this knee's regions, by name."""
        if kneeNode is None:
            return {}
        ofScan = volumes.referencesOf(_holderOf(kneeNode), MAP_ROLE)
        return volumes.referencesOf(kneeNode, MAP_ROLE) | ofScan

    def addMap(self, kneeNode: Node, name: str, mapNode: Node) -> None:
        """Add any scalar volume, on any grid, to a knee's `maps`, in place of one of that name."""
        from kneecart.workflows.measure.named_maps import check_map_names

        if kneeNode is None:
            raise KneeCartError("Choose the knee that the map is of.")
        volumes.localGrid(mapNode)
        check_map_names({**self.maps(kneeNode), name: mapNode})
        _holderOf(kneeNode).SetNodeReferenceID(MAP_ROLE + name, mapNode.GetID())

    def removeMap(self, kneeNode: Node, name: str) -> None:
        """Take a map off a knee's `maps`. Its node stays in the scene."""
        if name not in self.maps(kneeNode):
            raise KneeCartError(f"The knee has no map '{name}'.")
        for node in (kneeNode, _holderOf(kneeNode)):
            node.RemoveNodeReferenceIDs(MAP_ROLE + name)


def addMapNode(name: str, values: Volume, kneeNode: Node, beside: Node) -> Node:
    """Add a whole map as an overlay that is named after its knee, if it has one."""
    title = f"{_holderOf(kneeNode).GetName()} {name}" if kneeNode else name
    palette = replace(RELAXATION, name=name, unit=map_measures(name)[0].unit)
    return overlays.addOverlay(title, values, palette, Colouring(name, palette).legend, beside)


def readMaps(maps: Maps, labelNode: Node) -> dict[str, "NamedMap"]:
    """Read maps for the engine. One that `relax` made brings its findings along."""
    from kneecart.workflows.measure.named_maps import NamedMap, of_map

    read = {}
    for name, node in maps.items():
        if not isinstance(node, slicer.vtkMRMLScalarVolumeNode):
            raise KneeCartError(f"The map {name} must be a scalar volume node.")
        volumes.checkOneSpace(labelNode, node)
        findings = map(Finding.from_json, results.readSummary(node).get("findings", ()))
        read[name] = NamedMap(
            volumes.volumeFromNode(node), of_map(name, findings), not node.GetAttribute(PLACED)
        )
    return read


def _holderOf(kneeNode: Node) -> Node:
    return (kneeNode.IsA("vtkMRMLSegmentationNode") and volumes.scanOf(kneeNode)) or kneeNode
