"""The logic of a study's group results: their tables, and their maps on the mean bones."""
# ruff: noqa: PLC0415 - the engine's side is slow to import, and needs packages that Slicer may lack

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

import kneecart
from kneecart.image.volume import Array
from kneecart.shape.pose import motion_about
from kneecart.workflows.child_process import Call
from KneeCartilageSegLib import colourings
from KneeCartilageSegLib.colourings import Colouring
from KneeCartilageSegLib.maps import writeBone, writeMap
from KneeCartilageSegLib.parts import MEASURED, addPart, partsOf, removeParts
from KneeCommon.jobs.actions import Steps, action
from KneeCommon.jobs.packages import BATCH_PACKAGES, ensurePackages
from KneeCommon.nodes import results, views, volumes
from KneeCommon.nodes.tables import writeTable
from KneeCommon.nodes.volumes import Node

if TYPE_CHECKING:
    from kneecart.workflows.summarise.group_maps import GroupMap

OPENED = {
    "femur": ((-80, 0, 0), (0, 0, 38)),
    "tibia": ((90, 0, 0), (0, 0, -38)),
    "patella": ((0, 0, 180), (0, 0, 100)),
}
"""The joint opens like a book, so that all cartilage faces the front. For each bone: its turn in
degrees, and where the middle of its cartilage then lies, both in LPS."""


class GroupLogic:
    """Part of `KneeCartilageSegLogic`. `folder` is the output of a batch."""

    def groupColumns(self, folder: Path | str, scanList: Path | str | None = None) -> list[str]:
        """The columns that can be the `group` of `summarise`: those with a few different values."""
        ensurePackages(["python-dateutil"])
        from kneecart.workflows.summarise.group_columns import group_columns

        return group_columns(Path(folder), Path(scanList) if scanList else None)

    @action
    def summarise(
        self,
        folder: Path | str,
        tableNode: Node = None,
        *,
        output: Path | str | None = None,
        group: str | None = None,
        scanList: Path | str | None = None,
        settings: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> Steps[Node]:
        """Give the results of a study's groups, and return the table node of their means.

        The keywords are those of `kneecart.summarise`. `resultTables` has the other tables, and
        `showMap` draws any of the `mapTitles` on the mean bones. It begins with the mean change.
        """
        ensurePackages([*BATCH_PACKAGES, "matplotlib", "contourpy"])
        from kneecart.workflows.summarise.result import TABLES

        summary = yield Call(
            kneecart.summarise, folder, output, group=group, scan_list=scanList,
            settings=settings, overwrite=overwrite,
        )  # fmt: skip
        name = f"{Path(folder).resolve().name} groups"
        tableNode = volumes.existingOrNew(tableNode, "vtkMRMLTableNode", name)
        removeParts(tableNode)
        tableNode.RemoveNodeReferenceIDs(MEASURED)
        for key, columns in TABLES.items():
            rows = [[*row.values()] for row in getattr(summary, key)]
            if key == "groups":
                writeTable(tableNode, columns, rows)
            elif rows:
                writeTable(addPart(tableNode, key, "vtkMRMLTableNode"), columns, rows)
        remarks = [summary.describe(), *summary.notes]
        results.writeSummary(tableNode, {"remarks": remarks, "methods": summary.methods})
        _writeGroupMaps(tableNode, summary.maps)
        changes = (one.title for one in summary.maps if one.quantity == "thickness_change")
        colourings.show(tableNode, next(changes, colourings.shownName(tableNode)))
        if surfaces := partsOf(tableNode, "vtkMRMLModelNode"):
            views.faceFront(views.boundsOf(surfaces.values()))
        return tableNode

    def describeSummary(self, tableNode: Node) -> list[str]:
        """Say what a user should know of a table of `summarise`: its counts, and any notes."""
        return results.readSummary(tableNode)["remarks"]

    def summaryPath(self, output: Path | str) -> Path:
        """The page that `summarise` writes into its `output`."""
        return Path(output, "summary.html")


def _writeGroupMaps(tableNode: Node, maps: Sequence["GroupMap"]) -> None:
    """For each bone add the parts `<bone>.map`, with an array for each map, and `<bone>`.

    Both keep the common mesh's own positions, under the transform `<bone>.opened`.
    """
    from kneecart.workflows.map_files import common_surfaces
    from kneecart.workflows.summarise.group_maps import SIGNIFICANT

    arrays: dict[str, Array] = {}
    shown: dict[str, Colouring] = {}
    for one in maps:
        quantity = one.quantity.replace("_", " ") + (" difference" if one.reference else "")
        named = {one.title: one.shown}
        if "p" in one.values:
            significant = np.where(one.values["p"] < SIGNIFICANT, one.shown, np.float32(np.nan))
            named[f"{one.title}, where p < {SIGNIFICANT:g}"] = significant
        palette = replace(one.palette, unit=one.unit, labels=5)
        arrays |= named
        shown |= {t: Colouring(_capital(t), palette, quantity=_capital(quantity)) for t in named}
    colourings.writeColourings(tableNode, shown)
    for bone, (mesh, values) in common_surfaces(arrays).items() if arrays else ():
        mapped = np.isfinite(next(iter(values.values())))
        middle = mesh.vertices[mapped if mapped.any() else ~mapped].mean(0)
        turn, place = OPENED[bone]
        motion = motion_about(middle, np.array([*np.radians(turn), *(place - middle)]))
        opened = addPart(tableNode, f"{bone}.opened", "vtkMRMLLinearTransformNode")
        inRAS = volumes.RAS_TO_LPS @ motion @ volumes.RAS_TO_LPS
        opened.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(inRAS))
        nodes = [addPart(tableNode, key, "vtkMRMLModelNode") for key in (f"{bone}.map", bone)]
        writeMap(nodes[0], mesh, values)
        writeBone(nodes[1], mesh, 1)
        for node in nodes:
            node.SetAndObserveTransformNodeID(opened.GetID())


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
