"""The logic of measuring: one knee, its doubtful places, and its change."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

import kneecart
from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.io.scan import Scan
from kneecart.labels.numbering import LabelMap
from kneecart.labels.structures import BONES
from kneecart.morphometry.places import Place
from kneecart.workflows.child_process import Call
from KneeCartilageSegLib import staleness
from KneeCartilageSegLib.measureResults import showChange, showMeasurement
from KneeCartilageSegLib.places import writePlaces
from KneeCartilageSegLib.relaxLogic import Maps, RelaxLogic, readMaps
from KneeCartilageSegLib.tracingLogic import TracingLogic
from KneeCommon.jobs.actions import Steps, action
from KneeCommon.jobs.packages import ensurePackages
from KneeCommon.kneeLogic import KneeLogic
from KneeCommon.nodes import volumes
from KneeCommon.nodes.inputs import scanFromNode
from KneeCommon.nodes.labels import enclosingGrid, labelsFromNode
from KneeCommon.nodes.tables import readColumn
from KneeCommon.nodes.volumes import Node


class MeasureLogic(RelaxLogic, TracingLogic, KneeLogic):
    """Part of `KneeCartilageSegLogic`."""

    def __init__(self) -> None:
        super().__init__()
        staleness.watcher()

    @action
    def measure(
        self,
        labelNode: Node,
        tableNode: Node = None,
        *,
        volumeNode: Node = None,
        maps: Maps | None = None,
        folder: Path | str | None = None,
        scheme: str | None = None,
        side: Side | None = None,
        settings: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> Steps[Node]:
        """Measure a segmentation or label map as it is now, and return the table node.

        The thickness maps are its node references `KneeCartilage.FC`, `.MT`, `.LT` and `.P`. With a
        `folder`, the files of `kneecart measure` go there, over edited ones only with `overwrite`.
        `volumeNode` is by default the scan that the segmentation was made on. The doubtful `places`
        are found anew, and `isStale` tells whether the table still holds.

        `maps` are scalar volumes to measure in each region, such as `{"T2": node}`; by default the
        knee's own. The menisci have a table of their own, among the `resultTables`.
        """
        labels, image = self._readLabelledKnee(labelNode, volumeNode, scheme)
        maps = self.maps(volumeNode) | self.maps(labelNode) if maps is None else maps
        fingerprints = {labelNode: staleness.fingerprint(labelNode)}
        ensurePackages(["jinja2"] if folder else [])
        result = yield Call(
            kneecart.measure, labels, output=folder, image=image, side=side,
            maps=readMaps(maps, labelNode), settings=settings, name=labelNode.GetName(),
            overwrite=overwrite,
        )  # fmt: skip
        tableNode = volumes.existingOrNew(
            tableNode, "vtkMRMLTableNode", f"{labelNode.GetName()} measures"
        )
        writePlaces(labelNode, result.places)
        self._keepPictures(tableNode, showMeasurement(result, tableNode, fingerprints))
        return tableNode

    @action
    def findPlaces(
        self, labelNode: Node, *, volumeNode: Node = None, scheme: str | None = None,
        side: Side | None = None, settings: Mapping[str, Any] | None = None,
    ) -> Steps[list[Place]]:  # fmt: skip
        """Find a knee's doubtful places, keep them with its node, and return them, worst first.

        It takes as long as `measure` and has its keywords, but adds nothing to the scene.
        """
        labels, image = self._readLabelledKnee(labelNode, volumeNode, scheme)
        result = yield Call(kneecart.measure, labels, image=image, side=side, settings=settings)
        writePlaces(labelNode, result.places)
        return list(result.places)

    @action
    def compare(
        self,
        baselineNode: Node,
        followupNode: Node,
        tableNode: Node = None,
        *,
        baselineDate: date | str | None = None,
        followupDate: date | str | None = None,
        folder: Path | str | None = None,
        scheme: str | None = None,
        side: Side | None = None,
        settings: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> Steps[Node]:
        """Measure the change between two visits of one knee, and return the table node.

        The keywords are those of `measure`. The maps of change lie on the baseline's bones.
        Those of the `maps` that both visits have are compared too. The two dates, such as
        `2021-01-15`, give the change per year. That and the scores are among the `resultTables`.
        """
        baseline, baselineScan = self._readLabelledKnee(baselineNode, None, scheme)
        followup, followupScan = self._readLabelledKnee(followupNode, None, scheme)
        fingerprints = {node: staleness.fingerprint(node) for node in (baselineNode, followupNode)}
        first, later = self.maps(baselineNode), self.maps(followupNode)
        shared = [name for name in first if name in later]
        lone = sorted(first.keys() ^ later.keys())
        notes = [f"Only one visit has the map {name}, so it is not compared." for name in lone]
        ensurePackages(["python-dateutil", *(["jinja2"] if folder else [])])
        result = yield Call(
            kneecart.compare, baseline, followup, output=folder, overwrite=overwrite,
            baseline_image=baselineScan, followup_image=followupScan, side=side,
            baseline_maps=readMaps({name: first[name] for name in shared}, baselineNode),
            followup_maps=readMaps({name: later[name] for name in shared}, followupNode),
            baseline_date=baselineDate, followup_date=followupDate,
            settings=settings, names=(baselineNode.GetName(), followupNode.GetName()),
        )  # fmt: skip
        tableNode = volumes.existingOrNew(
            tableNode, "vtkMRMLTableNode", f"{followupNode.GetName()} change"
        )
        self._keepPictures(tableNode, showChange(result, tableNode, fingerprints, notes))
        return tableNode

    def describeMeasurement(self, tableNode: Node) -> list[str]:
        """Say what a user should know of a table of `measure` or `compare`.

        That is the side, for a change its scores and rates, and the findings.
        """
        summary = self.summary(tableNode)
        messages = (finding["message"] for finding in summary["findings"])
        return [f"Measured a {summary['side']} knee.", *summary.get("remarks", ()), *messages]

    def describeMenisci(self, tableNode: Node) -> str:
        """Each meniscus's extrusion and coverage in a table of `measure`, a line each."""
        if (menisci := self.resultTables(tableNode).get("menisci")) is None:
            return ""
        columns = (readColumn(menisci, n) for n in ("region", "extrusion [mm]", "coverage [%]"))
        return "\n".join(
            f"{name}: {mm:.1f} mm out, covers {share:.0f}\N{NO-BREAK SPACE}%"
            for name, mm, share in zip(*columns, strict=True)
            if np.isfinite([mm, share]).all()
        )

    def reportPath(self, folder: Path | str, *, ofChange: bool = False) -> Path:
        """The page that `measure`, or with `ofChange` `compare`, writes into its `folder`."""
        return Path(folder, "change.html" if ofChange else "report.html")

    def _readLabelledKnee(
        self, labelNode: Node, volumeNode: Node, scheme: str | None
    ) -> tuple[LabelMap, Scan | None]:
        """Read labels and their scan, from which `auto` supplies any bones that they lack."""
        if labelNode is None:
            raise KneeCartError("Choose a segmentation to measure.")
        if volumeNode is None and labelNode.IsA("vtkMRMLSegmentationNode"):
            volumeNode = volumes.scanOf(labelNode)
        volumes.checkOneSpace(labelNode, volumeNode)
        labels = labelsFromNode(labelNode, scheme, enclosingGrid(labelNode))
        if volumeNode and not all(bone in labels.volume.array for bone in BONES):
            ensurePackages(["onnxruntime"])
        method = self.summary(labelNode).get("method")
        return replace(labels, method=method), volumeNode and scanFromNode(volumeNode)
