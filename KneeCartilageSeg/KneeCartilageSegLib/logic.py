"""KneeCartilageSeg's actions on MRML nodes, for the panel, the console and scripts."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from kneecart.errors import KneeCartError
from kneecart.evaluation.report import COLUMNS, Evaluation
from kneecart.methods.pipeline import load_model, needs_outline
from kneecart.methods.result import Segmentation
from kneecart.scan import Scan, side_in_header
from kneecart.structures import BONES, STRUCTURES, Side
from kneecart.volume import Volume
from KneeCommon import nodes, segments
from KneeCommon.actions import Logic, Steps, action
from KneeCommon.job import Call
from KneeCommon.labels import gridHolding, labelsFromNode
from KneeCommon.nodes import Node
from KneeCommon.packages import ensurePackages
from KneeCommon.tables import writeTable

SEGMENT_IDS = [structure.key for structure in STRUCTURES.values()]
SUMMARY = "KneeCartilage.Summary"
LATERALITY, IMAGE_LATERALITY, SERIES_DESCRIPTION = "0020,0060", "0020,0062", "0008,103E"


class KneeCartilageSegLogic(Logic):
    """Each action blocks until it is done. A refusal raises `KneeCartError` and changes nothing."""

    @action
    def segment(
        self,
        volumeNode: Node,
        outputNode: Node = None,
        *,
        method: str | None = None,
        model: Path | str | None = None,
        side: Side | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Steps[Node]:
        """Segment the knee in a scalar volume, and return the segmentation node.

        The segments' IDs are femur, FC, tibia, MTC, LTC, patella and PC. In `outputNode` they
        replace those of an earlier run, and its other segments stay. The keywords are those of
        `kneecart.segment`. Extra outputs become node references named `KneeCartilage.<extra>`.
        """
        scan = Scan(nodes.volumeFromNode(volumeNode), _headerSide(volumeNode))
        affine = nodes.localGrid(volumeNode).affine
        segments.checkCanTake(outputNode, SEGMENT_IDS, volumeNode)
        if side is None or needs_outline(load_model(method, model, manifest_only=True)):
            ensurePackages(["onnxruntime"])
        result: Segmentation = yield Call(
            "kneecart.segment", scan=scan, method=method, model=model, side=side, settings=settings
        )
        name = f"{volumeNode.GetName()} segmentation"
        outputNode = nodes.existingOrNew(outputNode, "vtkMRMLSegmentationNode", name)
        drawn = segments.kneeSegments(result.structures, result.side)
        _showKnee(Volume(result.labels.array, affine), drawn, outputNode, volumeNode)
        outputNode.SetAttribute(SUMMARY, json.dumps(result.summary()))
        for key, extra in result.extras.items():
            if isinstance(extra, Volume):
                _showExtra(key, Volume(extra.array, affine), drawn, outputNode, volumeNode)
        return outputNode

    @action
    def train(
        self,
        /,
        method: str,
        output: Path | str,
        pairs: Sequence[tuple[Node, Node]] = (),
        **options: Any,
    ) -> Steps[Path]:
        """Train a method, write the model file, and return its path.

        `pairs` are scalar volumes with their segmentation or label map nodes. Without them, give
        the folders `images` and `labels`. The other keywords are those of `kneecart.train`.
        """
        named = {}
        for number, (volumeNode, labelNode) in enumerate(pairs, 1):
            nodes.checkOneSpace(volumeNode, labelNode)
            scan = Scan(nodes.volumeFromNode(volumeNode), _headerSide(volumeNode))
            labels = labelsFromNode(labelNode, options.get("scheme"), scan.volume.grid)
            named[f"{volumeNode.GetName()} (pair {number})"] = scan, labels
        yield Call(
            "kneecart.methods.training.train_to_file",
            method=method,
            output=output,
            pairs=named,
            **options,
        )
        return Path(output)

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

    def summary(self, segmentationNode: Node) -> dict[str, Any]:
        """The method, settings, side, volumes and findings of the run that made a segmentation."""
        return json.loads(segmentationNode.GetAttribute(SUMMARY) or "{}")

    def showIn3D(self, segmentationNode: Node, shown: bool = True) -> None:
        """Show or hide a segmentation's surfaces in the 3-D view."""
        segments.showIn3D(segmentationNode, shown)

    @action
    def loadSample(
        self, seed: int = 0, side: Side = "right", withLabels: bool = False
    ) -> Steps[Node]:
        """Simulate a knee scan, show it, and return its volume node.

        With `withLabels`, its exact segmentation is the node reference `KneeCartilage.labels`.
        """
        image, labels = yield Call("kneecart.simulate.samples.sample_knee", seed=seed, side=side)
        volumeNode = nodes.writeVolume(
            image, nodes.addNode("vtkMRMLScalarVolumeNode", "Simulated knee")
        )
        if withLabels:
            truth = nodes.addNode("vtkMRMLSegmentationNode", f"{volumeNode.GetName()} labels")
            _showKnee(labels, segments.kneeSegments(list(STRUCTURES), side), truth, volumeNode)
            volumeNode.SetNodeReferenceID("KneeCartilage.labels", truth.GetID())
        slicer.util.setSliceViewerLayers(background=volumeNode, fit=True)
        return volumeNode


def _headerSide(volumeNode: Node) -> Side | None:
    uids = (volumeNode.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    if not uids or database is None or not database.isOpen:
        return None
    image, series, description = (
        database.instanceValue(uids[0], tag)
        for tag in (IMAGE_LATERALITY, LATERALITY, SERIES_DESCRIPTION)
    )
    return side_in_header(image or series, description)


def _showKnee(labels: Volume, drawn: list[segments.Segment], node: Node, volumeNode: Node) -> None:
    segments.writeSegments(labels, drawn, node, volumeNode, replacing=SEGMENT_IDS)
    for bone in (segment for segment in drawn if segment.label in BONES):
        node.GetDisplayNode().SetSegmentOpacity2DFill(bone.key, 0.3)


def _showExtra(
    key: str, extra: Volume, drawn: list[segments.Segment], owner: Node, volumeNode: Node
) -> None:
    role, name = f"KneeCartilage.{key}", f"{volumeNode.GetName()} {key.replace('_', ' ')}"
    if extra.array.dtype == np.uint8:
        node = nodes.existingOrNew(owner.GetNodeReference(role), "vtkMRMLSegmentationNode", name)
        _showKnee(extra, drawn, node, volumeNode)
        node.GetDisplayNode().SetVisibility(False)
    else:
        node = nodes.existingOrNew(owner.GetNodeReference(role), "vtkMRMLScalarVolumeNode", name)
        nodes.writeResult(extra, node, volumeNode)
    owner.SetNodeReferenceID(role, node.GetID())
