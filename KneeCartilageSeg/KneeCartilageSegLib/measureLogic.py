"""The logic of measuring: one knee, its doubtful places, and its change."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import kneecart
from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.io.scan import Scan
from kneecart.labels.numbering import LabelMap
from kneecart.labels.structures import BONES
from kneecart.morphometry.places import Place
from kneecart.workflows.child_process import Call
from KneeCartilageSegLib import staleness
from KneeCartilageSegLib.maps import RegionValues, showMeasures
from KneeCartilageSegLib.places import writePlaces
from KneeCartilageSegLib.tracingLogic import TracingLogic
from KneeCommon.jobs.actions import Steps, action
from KneeCommon.jobs.packages import ensurePackages
from KneeCommon.kneeLogic import KneeLogic
from KneeCommon.nodes import volumes
from KneeCommon.nodes.inputs import scanFromNode
from KneeCommon.nodes.labels import enclosingGrid, labelsFromNode
from KneeCommon.nodes.volumes import Node


class MeasureLogic(TracingLogic, KneeLogic):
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
        """
        labels, image = self._readLabelledKnee(labelNode, volumeNode, scheme)
        fingerprints = {labelNode: staleness.fingerprint(labelNode)}
        ensurePackages(["jinja2"] if folder else [])
        result = yield Call(
            kneecart.measure, labels, output=folder, image=image, side=side,
            settings=settings, name=labelNode.GetName(), overwrite=overwrite,
        )  # fmt: skip
        tableNode = volumes.existingOrNew(
            tableNode, "vtkMRMLTableNode", f"{labelNode.GetName()} measures"
        )
        writePlaces(labelNode, result.places)
        return self._show(result, result.values, tableNode, fingerprints)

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
        folder: Path | str | None = None,
        scheme: str | None = None,
        side: Side | None = None,
        settings: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> Steps[Node]:
        """Measure the change between two visits of one knee, and return the table node.

        The keywords are those of `measure`. The maps of change lie on the baseline's bones.
        """
        baseline, baselineScan = self._readLabelledKnee(baselineNode, None, scheme)
        followup, followupScan = self._readLabelledKnee(followupNode, None, scheme)
        fingerprints = {node: staleness.fingerprint(node) for node in (baselineNode, followupNode)}
        ensurePackages(["jinja2"] if folder else [])
        result = yield Call(
            kneecart.compare, baseline, followup, output=folder, overwrite=overwrite,
            baseline_image=baselineScan, followup_image=followupScan, side=side,
            settings=settings, names=(baselineNode.GetName(), followupNode.GetName()),
        )  # fmt: skip
        tableNode = volumes.existingOrNew(
            tableNode, "vtkMRMLTableNode", f"{followupNode.GetName()} change"
        )
        return self._show(result, result.changes, tableNode, fingerprints)

    def describeMeasurement(self, tableNode: Node) -> list[str]:
        """Say what a user should know of a table of `measure` or `compare`: side and findings."""
        summary = self.summary(tableNode)
        messages = (finding["message"] for finding in summary["findings"])
        return [f"Measured a {summary['side']} knee.", *messages]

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

    def _show(
        self, result: Any, values: RegionValues, tableNode: Node, fingerprints: dict[Node, int]
    ) -> Node:
        """Fill the table and draw the maps, on the first of the nodes that were measured."""
        labelNode = next(iter(fingerprints))
        staleness.mark(tableNode, False)
        showMeasures(tableNode, values, result.surfaces(), result.summary(), labelNode)
        self._keepFlatMaps(tableNode, labelNode, result.flat_maps())
        staleness.track(tableNode, fingerprints)
        return tableNode
