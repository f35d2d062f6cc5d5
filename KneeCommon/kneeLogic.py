"""The actions that more than one module offers: segment, train, and load a sample."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from kneecart.image.orientation import Side
from kneecart.image.volume import Array, Volume
from kneecart.io.model_file import Model
from kneecart.io.scan import Scan, fingerprint, side_in_header
from kneecart.labels.structures import BONES, STRUCTURES
from kneecart.methods.extras import Extras
from kneecart.methods.table import method_named
from kneecart.settings import describe_settings
from kneecart.workflows.models import load_model, needs_coarse_segmentation
from kneecart.workflows.segment.result import Segmentation
from KneeCommon.jobs.actions import Logic, Steps, action
from KneeCommon.jobs.job import Call
from KneeCommon.jobs.packages import ensurePackages
from KneeCommon.nodes import models, segments
from KneeCommon.nodes import volumes as nodes
from KneeCommon.nodes.labels import gridHolding, labelsFromNode
from KneeCommon.nodes.volumes import Node

SEGMENT_IDS = [structure.key for structure in STRUCTURES.values()]
SUMMARY, SEED = "KneeCartilage.Summary", "KneeCartilage.Seed"
LATERALITY, IMAGE_LATERALITY, SERIES_DESCRIPTION = "0020,0060", "0020,0062", "0008,103E"


class KneeLogic(Logic):
    """Each action blocks until it is done. A refusal raises `KneeCartError` and changes nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: tuple[Any, dict[str, Model]] = None, {}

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

        The segments' IDs are femur, FC, tibia, MTC, LTC, patella, PC, MM and LM.
        In `outputNode` they
        replace those of an earlier run, and its other segments stay. The keywords are those of
        `kneecart.segment`; settings that take files also take nodes. Extra outputs become node
        references named `KneeCartilage.<extra>`. A second `logismos` run on the same scan only
        solves the graph again.
        """
        scan = scanFromNode(volumeNode)
        affine = nodes.localGrid(volumeNode).affine
        segments.checkCanTake(outputNode, SEGMENT_IDS, volumeNode)
        manifest = load_model(method, model, manifest_only=True)
        if side is None or needs_coarse_segmentation(manifest):
            ensurePackages(["onnxruntime"])
        settings = _withoutNodes(settings or {}, volumeNode)
        run = (
            fingerprint(scan.volume),
            manifest.method,
            model,
            model and Path(model).stat().st_mtime_ns,
            side,
        )
        for name, setting in describe_settings(method_named(manifest.method).settings).items():
            if setting.reads == "state":
                settings[f"keep_{name}"] = True
                settings.setdefault(name, self._kept[1].get(name) if self._kept[0] == run else None)
        result: Segmentation = yield Call(
            "kneecart.segment", scan=scan, method=method, model=model, side=side, settings=settings
        )
        self._kept = run, {"graph": result.extras.graph} if result.extras.graph else {}
        name = f"{volumeNode.GetName()} segmentation"
        outputNode = nodes.existingOrNew(outputNode, "vtkMRMLSegmentationNode", name)
        drawn = segments.kneeSegments(result.structures, result.side)
        toLocal = np.linalg.inv(nodes.toWorld(volumeNode))
        doubts = {plate: doubt.moved(toLocal) for plate, doubt in result.doubts.items()}
        doubted = segments.kneeSegments(result.structures, result.side, doubts)
        _showKnee(Volume(result.labels.array, affine), doubted, outputNode, volumeNode)
        outputNode.SetAttribute(SUMMARY, json.dumps(result.summary()))
        _showExtras(result.extras, affine, drawn, outputNode, volumeNode)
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
        named = namedPairs(pairs, options.get("scheme"))
        ensurePackages(method_named(method).training_packages)
        options["settings"] = _withoutNodes(options.get("settings") or {}, None)
        yield Call(
            "kneecart.workflows.train.training.train_to_file",
            method=method,
            output=output,
            pairs=named,
            **options,
        )
        return Path(output)

    def summary(self, node: Node) -> dict[str, Any]:
        """The method, settings, side and findings of the run that made a segmentation or table."""
        return json.loads(node.GetAttribute(SUMMARY) or "{}")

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
        image, labels = yield Call("kneecart.workflows.sample.sample_knee", seed=seed, side=side)
        volumeNode = nodes.writeVolume(
            image, nodes.addNode("vtkMRMLScalarVolumeNode", "Simulated knee")
        )
        volumeNode.SetAttribute(SEED, str(seed))
        if withLabels:
            truth = nodes.addNode("vtkMRMLSegmentationNode", f"{volumeNode.GetName()} labels")
            _showKnee(labels, segments.kneeSegments(list(STRUCTURES), side), truth, volumeNode)
            volumeNode.SetNodeReferenceID("KneeCartilage.labels", truth.GetID())
        slicer.util.setSliceViewerLayers(background=volumeNode, fit=True)
        return volumeNode


def unusedSeed() -> int:
    """For a sample that is another knee than those in the scene."""
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return max((int(node.GetAttribute(SEED) or -1) for node in volumes), default=-1) + 1


def scanFromNode(volumeNode: Node) -> Scan:
    """With the side that its DICOM header gives."""
    return Scan(nodes.volumeFromNode(volumeNode), _headerSide(volumeNode))


def pairName(number: int, volumeNode: Node) -> str:
    """How messages and the setting `reference` name a pair, counted from 0."""
    return f"{volumeNode.GetName()} (pair {number + 1})"


def namedPairs(pairs: Sequence[tuple[Node, Node]], scheme: str | None) -> dict[str, Any]:
    """Volume nodes with their segmentation or label map nodes, as the engine takes them."""
    named = {}
    for number, (volumeNode, labelNode) in enumerate(pairs):
        nodes.checkOneSpace(volumeNode, labelNode)
        scan = scanFromNode(volumeNode)
        named[pairName(number, volumeNode)] = (
            scan,
            labelsFromNode(labelNode, scheme, scan.volume.grid),
        )
    return named


def _withoutNodes(settings: Mapping[str, Any], volumeNode: Node) -> dict[str, Any]:
    result = dict(settings)
    for name, node in settings.items():
        if not isinstance(node, slicer.vtkMRMLNode):
            continue
        if node.IsA("vtkMRMLMarkupsNode"):
            nodes.checkOneSpace(volumeNode, node)
            result[name] = models.pointsFromNode(node)
        elif node.IsA("vtkMRMLSegmentationNode") or node.IsA("vtkMRMLLabelMapVolumeNode"):
            result[name] = labelsFromNode(
                node, settings.get("atlas_scheme") or None, gridHolding(node)
            )
        else:
            result[name] = scanFromNode(node)
    return result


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


def _showExtras(
    extras: Extras, affine: Array, drawn: list[segments.Segment], owner: Node, volumeNode: Node
) -> None:
    """As nodes that the `owner` refers to. `affine` is the scan's, without its parent transform."""

    def nodeFor(key: str, className: str) -> Node:
        name = f"{volumeNode.GetName()} {key.replace('_', ' ')}"
        return models.referenced(owner, f"KneeCartilage.{key}", className, name)

    for key, volume in extras.probabilities.items():
        node = nodeFor(f"probability_{key}", "vtkMRMLScalarVolumeNode")
        nodes.writeResult(Volume(volume.array, affine), node, volumeNode)
    if extras.before_alignment:
        node = nodeFor("before_alignment", "vtkMRMLSegmentationNode")
        _showKnee(Volume(extras.before_alignment.array, affine), drawn, node, volumeNode)
        node.GetDisplayNode().SetVisibility(False)
    for surface in extras.surfaces:
        node = nodeFor(surface.name, "vtkMRMLModelNode")
        mesh = surface.mesh.moved(np.linalg.inv(nodes.toWorld(volumeNode)))
        models.writeMesh(node, mesh, colour=STRUCTURES[surface.structure].colour)
        node.SetAndObserveTransformNodeID(volumeNode.GetTransformNodeID())
        node.GetDisplayNode().SetVisibility2D(True)
