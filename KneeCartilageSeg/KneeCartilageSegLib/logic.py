"""KneeCartilageSeg's actions on MRML nodes, for the panel, the console and scripts."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Volume
from kneecart.labels.numbering import LabelMap
from kneecart.labels.structures import BONES
from kneecart.workflows.evaluate.result import COLUMNS, Evaluation
from KneeCartilageSegLib.maps import showMeasures
from KneeCommon.jobs.actions import Steps, action
from KneeCommon.jobs.job import Call
from KneeCommon.jobs.packages import ensurePackages
from KneeCommon.kneeLogic import KneeLogic, scanFromNode
from KneeCommon.nodes import volumes as nodes
from KneeCommon.nodes.labels import gridHolding, labelsFromNode
from KneeCommon.nodes.tables import writeTable
from KneeCommon.nodes.volumes import Node, scanOf


class KneeCartilageSegLogic(KneeLogic):
    """Beside `segment`, `train` and `loadSample`."""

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
    ) -> Steps[Node]:
        """Measure a segmentation or label map as it is now, and return the table node.

        The thickness maps are its node references `KneeCartilage.FC`, `.MT`, `.LT` and `.P`. With a
        `folder`, the files of `kneecart measure` go there. `volumeNode` is by default the scan
        that the segmentation was made on.
        """
        labels, image = self._subject(labelNode, volumeNode, scheme)
        ensurePackages(["jinja2"] if folder else [])
        result = yield Call(
            "kneecart.measure", labels=labels, output=folder, image=image, side=side,
            settings=settings, name=labelNode.GetName(),
        )  # fmt: skip
        tableNode = nodes.existingOrNew(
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
    ) -> Steps[Node]:
        """As `measure`, for the change between two visits. The maps lie on the baseline's bones."""
        (baseline, first), (followup, second) = (
            self._subject(n, None, scheme) for n in (baselineNode, followupNode)
        )
        ensurePackages(["jinja2"] if folder else [])
        result = yield Call(
            "kneecart.compare", baseline=baseline, followup=followup, output=folder,
            baseline_image=first, followup_image=second, side=side, settings=settings,
            names=(baselineNode.GetName(), followupNode.GetName()),
        )  # fmt: skip
        tableNode = nodes.existingOrNew(
            tableNode, "vtkMRMLTableNode", f"{followupNode.GetName()} change"
        )
        return showMeasures(
            tableNode, result.changes, result.surfaces(), result.summary(), baselineNode
        )

    @action
    def batch(self, /, source: Path | str, output: Path | str, **options: Any) -> Steps[Any]:
        """Run `kneecart.batch` with these keywords, and return how it went."""
        ensurePackages(["jinja2", "onnxruntime"])
        return (yield Call("kneecart.batch", source=source, output=output, **options))

    @action
    def evaluate(
        self,
        resultNode: Node,
        referenceNode: Node,
        tableNode: Node = None,
        *,
        scheme: str | None = None,
    ) -> Steps[Node]:
        """Score a segmentation or label map against a reference, and return the table node."""
        nodes.checkOneSpace(resultNode, referenceNode)
        grid = gridHolding(resultNode, referenceNode)
        result, reference = (
            labelsFromNode(resultNode, None, grid),
            labelsFromNode(referenceNode, scheme, grid),
        )
        evaluation: Evaluation = yield Call("kneecart.evaluate", result=result, reference=reference)
        tableNode = nodes.existingOrNew(
            tableNode, "vtkMRMLTableNode", f"{resultNode.GetName()} evaluation"
        )
        return writeTable(tableNode, COLUMNS[1:-1], [row[1:-1] for row in evaluation.rows()])

    @action
    def feature(
        self, volumeNode: Node, name: str, outputNode: Node = None, *, side: Side = "right"
    ) -> Steps[Node]:
        """Compute one of the k-NN method's voxel features, such as `H1_1.1`, as a volume node."""
        if outputNode is volumeNode:
            raise KneeCartError("The scan cannot also be the output.")
        volume, affine = nodes.volumeFromNode(volumeNode), nodes.localGrid(volumeNode).affine
        values = yield Call(
            "kneecart.methods.knn.features.feature_volume", volume=volume, name=name, side=side
        )
        outputNode = nodes.existingOrNew(
            outputNode, "vtkMRMLScalarVolumeNode", f"{volumeNode.GetName()} {name}"
        )
        return nodes.writeResult(Volume(values.array, affine), outputNode, volumeNode)

    def _subject(
        self, labelNode: Node, volumeNode: Node, scheme: str | None
    ) -> tuple[LabelMap, Any]:
        if labelNode is None:
            raise KneeCartError("Choose a segmentation to measure.")
        if volumeNode is None and labelNode.IsA("vtkMRMLSegmentationNode"):
            volumeNode = scanOf(labelNode)
        nodes.checkOneSpace(labelNode, volumeNode)
        labels = labelsFromNode(labelNode, scheme, gridHolding(labelNode))
        if volumeNode and not all(bone in labels.volume.array for bone in BONES):
            ensurePackages(["onnxruntime"])
        method = self.summary(labelNode).get("method")
        return replace(labels, method=method), volumeNode and scanFromNode(volumeNode)
