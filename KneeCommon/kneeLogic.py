"""The actions that more than one module offers: segment, train, and load a sample."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import slicer

import kneecart
from kneecart.image.orientation import Side
from kneecart.io.model_file import Model, read_model
from kneecart.io.scan import fingerprint
from kneecart.labels.structures import STRUCTURES
from kneecart.methods.table import method_named
from kneecart.settings import describe_settings
from kneecart.workflows.child_process import Call
from kneecart.workflows.models import load_model, needs_coarse_segmentation, training_remarks
from kneecart.workflows.segment.result import Segmentation, remarks
from kneecart.workflows.train.training import train_to_file
from KneeCommon.jobs.actions import Logic, Steps, action
from KneeCommon.jobs.childLoop import PreviewedCall
from KneeCommon.jobs.packages import ensurePackages
from KneeCommon.nodes import inputs, results, segments, volumes
from KneeCommon.nodes.inputs import NodePairs
from KneeCommon.nodes.volumes import Node

SAMPLE_SEED, SAMPLE_LABELS = "KneeCartilage.Seed", "KneeCartilage.labels"


class KneeLogic(Logic):
    """Each action blocks until it is done. A refusal raises `KneeCartError` and changes nothing."""

    def __init__(self) -> None:
        super().__init__()
        # What a method kept of the last run, by setting, and the scan and model that it is for.
        self._keptState: dict[str, Model] = {}
        self._keptFor: tuple[Any, ...] = ()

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

        The segments' IDs are femur, FC, tibia, MTC, LTC, patella, PC, MM and LM, as far as the
        method finds them. In `outputNode` they replace those of an earlier run, and its other
        segments stay. The keywords are those of `kneecart.segment`; settings that take files also
        take nodes. Extra outputs become node references named `KneeCartilage.<extra>`. A second
        `logismos` run on the same scan only solves the graph again.
        """
        scan = inputs.scanFromNode(volumeNode)
        localAffine = volumes.localGrid(volumeNode).affine
        segments.checkCanTake(outputNode, segments.SEGMENT_IDS, volumeNode)
        manifest = load_model(method, model, manifest_only=True)
        if side is None or needs_coarse_segmentation(manifest):
            ensurePackages(["onnxruntime"])
        settings = inputs.readNodeSettings(settings or {}, volumeNode)
        modelTime = model and Path(model).stat().st_mtime_ns
        run = fingerprint(scan.volume), manifest.method, model, modelTime, side
        state = self._keptState if self._keptFor == run else {}
        for name, setting in describe_settings(method_named(manifest.method).settings).items():
            if setting.reads == "state":
                settings[f"keep_{name}"] = True
                settings.setdefault(name, state.get(name))

        result: Segmentation = yield PreviewedCall(
            kneecart.segment, scan, method=method, model=model, side=side, settings=settings
        )
        self._keptFor = run
        self._keptState = {"graph": result.extras.graph} if result.extras.graph else {}
        name = f"{volumeNode.GetName()} segmentation"
        outputNode = volumes.existingOrNew(outputNode, "vtkMRMLSegmentationNode", name)
        results.writeSegmentation(result, localAffine, outputNode, volumeNode)
        self._onSegmented(result, outputNode, volumeNode)
        return outputNode

    def _onSegmented(self, result: Segmentation, outputNode: Node, volumeNode: Node) -> None:
        """Called at the end of `segment`, for a module that shows more of the result."""

    @action
    def train(
        self, /, method: str, output: Path | str, pairs: NodePairs = (), **options: Any
    ) -> Steps[Path]:
        """Train a method, write the model file, and return its path.

        `pairs` are scalar volumes with their segmentation or label map nodes. Without them, give
        the folders `images` and `labels`. The other keywords are those of `kneecart.train`.
        """
        namedPairs = inputs.pairsFromNodes(pairs, options.get("scheme"))
        ensurePackages(method_named(method).training_packages)
        options["settings"] = inputs.readNodeSettings(options.get("settings") or {})
        yield Call(train_to_file, method=method, output=output, pairs=namedPairs, **options)
        return Path(output)

    @action
    def loadSample(
        self, seed: int | None = 0, side: Side = "right", withLabels: bool = False
    ) -> Steps[Node]:
        """Simulate a knee scan, show it, and return its volume node.

        One `seed` always gives the same knee; `None` gives a knee that is not yet in the scene.
        With `withLabels`, its exact segmentation is the node reference `KneeCartilage.labels`.
        """
        from kneecart.workflows.sample import sample_knee  # noqa: PLC0415 - slow to import

        seed = _unusedSeed() if seed is None else seed
        image, labels = yield Call(sample_knee, seed=seed, side=side)
        volumeNode = volumes.addNode("vtkMRMLScalarVolumeNode", "Simulated knee")
        volumes.writeVolume(image, volumeNode)
        volumeNode.SetAttribute(SAMPLE_SEED, str(seed))
        if withLabels:
            labelNode = volumes.addNode("vtkMRMLSegmentationNode", f"{volumeNode.GetName()} labels")
            styles = segments.kneeSegments(list(STRUCTURES), side)
            results.writeKnee(labels, styles, labelNode, volumeNode)
            volumeNode.SetNodeReferenceID(SAMPLE_LABELS, labelNode.GetID())
        slicer.util.setSliceViewerLayers(background=volumeNode, fit=True)
        return volumeNode

    def summary(self, node: Node) -> dict[str, Any]:
        """The method, settings, side and findings of the run that made a segmentation or table."""
        return results.readSummary(node)

    def describeSegmentation(self, segmentationNode: Node) -> list[str]:
        """Say what a user should know of a result of `segment`: its side, and any findings."""
        return remarks(self.summary(segmentationNode))

    def describeModel(self, model: Path | str) -> list[str]:
        """Say what a model file was trained on, and how it did on scans that were held back."""
        return training_remarks(read_model(Path(model), manifest_only=True))

    def modelDefaults(
        self, method: str, model: Path | str | None = None
    ) -> tuple[str, dict[str, Any]]:
        """The method that a model file is for, and the settings that it makes the defaults.

        Without a `model`, these are of `method`'s built-in one.
        """
        path = Path(model or method_named(method).builtin_model)
        manifest = read_model(path, manifest_only=True)
        return manifest.method, manifest.settings

    def showIn3D(self, segmentationNode: Node, shown: bool = True) -> None:
        """Show or hide a segmentation's surfaces in the 3-D view."""
        segments.showIn3D(segmentationNode, shown)


def _unusedSeed() -> int:
    volumeNodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return max((int(node.GetAttribute(SAMPLE_SEED) or -1) for node in volumeNodes), default=-1) + 1
