"""KneeCartilageSeg's actions on MRML nodes, for the panel, the console and scripts."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kneecart
from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Volume
from kneecart.io.scan import Scan
from kneecart.labels.numbering import LabelMap
from kneecart.labels.structures import BONES
from kneecart.workflows.child_process import Call
from kneecart.workflows.evaluate.result import COLUMNS, Evaluation
from kneecart.workflows.feature_volume import compute_feature_volume
from KneeCartilageSegLib.maps import showMeasures
from KneeCommon.jobs.actions import Steps, action
from KneeCommon.jobs.packages import ensurePackages
from KneeCommon.kneeLogic import KneeLogic
from KneeCommon.nodes import volumes
from KneeCommon.nodes.inputs import scanFromNode
from KneeCommon.nodes.labels import enclosingGrid, labelsFromNode
from KneeCommon.nodes.tables import readColumn, writeTable
from KneeCommon.nodes.volumes import Node

if TYPE_CHECKING:
    from kneecart.workflows.batch.running import BatchResult


class KneeCartilageSegLogic(KneeLogic):
    """Measuring, batches and evaluation, beside `KneeLogic`'s `segment`, `train`, `loadSample`."""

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
        `volumeNode` is by default the scan that the segmentation was made on.
        """
        labels, image = self._readLabelledKnee(labelNode, volumeNode, scheme)
        ensurePackages(["jinja2"] if folder else [])
        result = yield Call(
            kneecart.measure, labels, output=folder, image=image, side=side,
            settings=settings, name=labelNode.GetName(), overwrite=overwrite,
        )  # fmt: skip
        tableNode = volumes.existingOrNew(
            tableNode, "vtkMRMLTableNode", f"{labelNode.GetName()} measures"
        )
        return showMeasures(
            tableNode, result.values, result.surfaces(), result.summary(), labelNode
        )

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
        ensurePackages(["jinja2"] if folder else [])
        result = yield Call(
            kneecart.compare, baseline, followup, output=folder, overwrite=overwrite,
            baseline_image=baselineScan, followup_image=followupScan, side=side,
            settings=settings, names=(baselineNode.GetName(), followupNode.GetName()),
        )  # fmt: skip
        tableNode = volumes.existingOrNew(
            tableNode, "vtkMRMLTableNode", f"{followupNode.GetName()} change"
        )
        return showMeasures(
            tableNode, result.changes, result.surfaces(), result.summary(), baselineNode
        )

    def describeMeasurement(self, tableNode: Node) -> list[str]:
        """Say what a user should know of a table of `measure` or `compare`: side and findings."""
        summary = self.summary(tableNode)
        messages = (finding["message"] for finding in summary["findings"])
        return [f"Measured a {summary['side']} knee.", *messages]

    def reportPath(self, folder: Path | str, *, ofChange: bool = False) -> Path:
        """The page that `measure`, or with `ofChange` `compare`, writes into its `folder`."""
        return Path(folder, "change.html" if ofChange else "report.html")

    def galleryPath(self, output: Path | str) -> Path:
        """The page of all cases that `batch` writes into its `output`."""
        return Path(output, "index.html")

    @action
    def batch(
        self, /, source: Path | str, output: Path | str, **options: Any
    ) -> Steps["BatchResult"]:
        """Segment and measure every scan in a folder or a CSV list, and return how it went.

        The keywords are those of `kneecart.batch`. It works on files, and leaves the scene alone.
        """
        ensurePackages(["jinja2", "onnxruntime", "python-dateutil"])
        return (yield Call(kneecart.batch, source, output, **options))

    @action
    def evaluate(
        self,
        resultNode: Node,
        referenceNode: Node,
        tableNode: Node = None,
        *,
        scheme: str | None = None,
    ) -> Steps[Node]:
        """Score a segmentation or label map against a reference, and return the table node.

        The two may lie on different grids. `scheme` is the numbering of a reference without names.
        """
        volumes.checkOneSpace(resultNode, referenceNode)
        grid = enclosingGrid(resultNode, referenceNode)
        result, reference = (
            labelsFromNode(resultNode, None, grid),
            labelsFromNode(referenceNode, scheme, grid),
        )
        evaluation: Evaluation = yield Call(kneecart.evaluate, result, reference)
        tableNode = volumes.existingOrNew(
            tableNode, "vtkMRMLTableNode", f"{resultNode.GetName()} evaluation"
        )
        return writeTable(tableNode, COLUMNS[1:-1], [row[1:-1] for row in evaluation.rows()])

    def diceScores(self, tableNode: Node) -> dict[str, float]:
        """Each structure's Dice coefficient in a table of `evaluate`."""
        structures, scores = readColumn(tableNode, "structure"), readColumn(tableNode, "dice")
        return dict(zip(structures, scores, strict=True))

    @action
    def feature(
        self, volumeNode: Node, name: str, outputNode: Node = None, *, side: Side = "right"
    ) -> Steps[Node]:
        """Compute one of the k-NN method's voxel features, such as `H1_1.1`, as a volume node."""
        if outputNode is volumeNode:
            raise KneeCartError("The scan cannot also be the output.")
        volume, affine = volumes.volumeFromNode(volumeNode), volumes.localGrid(volumeNode).affine
        values = yield Call(compute_feature_volume, volume, name, side)
        outputNode = volumes.existingOrNew(
            outputNode, "vtkMRMLScalarVolumeNode", f"{volumeNode.GetName()} {name}"
        )
        return volumes.writeResult(Volume(values.array, affine), outputNode, volumeNode)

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
