"""KneeAAM's actions on MRML nodes, for the panel, the console and scripts."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from KneeAAMLib import atlasNodes
from kneecart.errors import KneeCartError
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.methods.aam.settings import AamTraining
from kneecart.report.palettes import ERROR
from kneecart.shape.distribution import ShapeModel
from kneecart.workflows.models import load_model
from KneeCommon.jobs.actions import Steps, action, stepsOf
from KneeCommon.jobs.job import Call
from KneeCommon.kneeLogic import KneeLogic, namedPairs, unusedSeed
from KneeCommon.nodes import models
from KneeCommon.nodes import volumes as nodes
from KneeCommon.nodes.labels import gridHolding, labelsFromNode
from KneeCommon.nodes.volumes import Node

STEPS = "kneecart.workflows.appearance.steps"
LABELS = {STRUCTURES[plate].key: plate for plate in PLATES}
Pairs = Sequence[tuple[Node, Node]]


class KneeAAMLogic(KneeLogic):
    """Beside `segment` and `train`. A `plate` is FC, MTC, LTC or PC."""

    @action
    def loadSamples(self, count: int = 4) -> Steps[list[tuple[Node, Node]]]:
        """Simulate different knees, and return each one's volume and segmentation node."""
        pairs = []
        for _ in range(count):
            volumeNode = yield from stepsOf(self.loadSample, unusedSeed(), withLabels=True)
            pairs.append((volumeNode, volumeNode.GetNodeReference("KneeCartilage.labels")))
            pairs[-1][1].GetDisplayNode().SetVisibility(False)
        return pairs

    @action
    def buildAtlases(
        self, pairs: Pairs, plate: str | None = None, *, closing: float = AamTraining().closing,
        scheme: str | None = None,
    ) -> Steps[list[Node]]:  # fmt: skip
        """Close each knee's plates, and return the segmentation nodes that hold them.

        Each refers to its intensity atlas, of one plate or of all, as `KneeAAM.intensity`.
        """
        built = yield Call(
            f"{STEPS}.build_atlases",
            pairs=namedPairs(pairs, scheme),
            plate=plate and _label(plate),
            closing=closing,
        )
        return [atlasNodes.showAtlas(*pair, *own) for pair, own in zip(pairs, built, strict=True)]

    @action
    def findLandmarks(self, atlases: Sequence[Node], plate: str = "FC") -> Steps[list[Node]]:
        """Pick landmarks on each atlas, and return their point lists, which may then be edited."""
        masks = atlasNodes.masksOf(atlases, plate)
        found = yield Call(f"{STEPS}.find_landmarks", masks=masks, plate=_label(plate))
        return [
            atlasNodes.showLandmarks(node, plate, *own)
            for node, own in zip(atlases, found, strict=True)
        ]

    @action
    def findCorrespondences(
        self,
        atlases: Sequence[Node],
        plate: str = "FC",
        reference: Node = None,
        tableNode: Node = None,
    ) -> Steps[Node]:
        """Match a reference, by default the most typical atlas, with all; return a table.

        Each atlas then refers to its coloured `KneeAAM.surface.<plate>`, the grid transform
        `KneeAAM.warp.<plate>` from the reference, and `KneeAAM.propagated.<plate>`.
        """
        masks = atlasNodes.masksOf(atlases, plate)
        named = dict(zip(masks, atlases, strict=True))
        if reference and reference not in atlases:
            raise KneeCartError(f"The reference '{reference.GetName()}' is not one of the atlases.")
        lists = {name: atlasNodes.landmarksOf(node, plate) for name, node in named.items()}
        found = yield Call(
            f"{STEPS}.find_correspondences", masks=masks, plate=_label(plate),
            reference=next((name for name, node in named.items() if node is reference), None),
            landmarks={name: models.pointsFromNode(own) for name, own in lists.items() if own},
        )  # fmt: skip
        tableNode = nodes.existingOrNew(tableNode, "vtkMRMLTableNode", f"{plate} correspondences")
        return atlasNodes.showCorrespondences(found, named, plate, tableNode)

    def landmarks(self, atlas: Node) -> Any:
        """The points on all plates of an atlas, for the setting `landmarks`; or `None`."""
        lists = [own for plate in LABELS if (own := atlasNodes.landmarksOf(atlas, plate))]
        return np.vstack([models.pointsFromNode(own) for own in lists]) if lists else None

    def showMode(
        self, weights: Sequence[float], plate: str = "FC", modelNode: Node = None, *,
        model: Path | str | None = None,
    ) -> Node:  # fmt: skip
        """Draw the shape with these weights, in SD, of a model's first modes; return its node."""
        shape = _shapeModel(
            model, model and Path(model).exists() and Path(model).stat().st_mtime_ns, plate
        )
        mesh = shape.instance(np.array(weights[: len(shape.modes)]))
        modelNode = nodes.existingOrNew(modelNode, "vtkMRMLModelNode", "Shape modes")
        return models.writeMesh(modelNode, mesh, colour=STRUCTURES[_label(plate)].colour)

    @action
    def fit(
        self,
        /,
        volumeNode: Node,
        outputNode: Node = None,
        *,
        settings: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Steps[Node]:
        """`segment` with `aam`. Its meshes are the references `KneeCartilage.surface_<plate>`."""
        settings = {"surfaces": True, **(settings or {})}
        return (
            yield from stepsOf(
                self.segment, volumeNode, outputNode, method="aam", settings=settings, **options
            )
        )

    @action
    def fuse(self, /, volumeNode: Node, outputNode: Node = None, **options: Any) -> Steps[Node]:
        """`segment` with `hybrid`."""
        return (
            yield from stepsOf(self.segment, volumeNode, outputNode, method="hybrid", **options)
        )

    @action
    def showErrorMaps(
        self, pairs: Pairs = (), *, model: Path | str | None = None
    ) -> Steps[list[Node]]:
        """Return a model node for each plate's mean shape, coloured by the errors there.

        `pairs` are results with their references. Without them, the errors are those of k-NN on
        the scans that a `hybrid` model was trained on.
        """
        volumes = []
        for pair in pairs:
            nodes.checkOneSpace(*pair)
            grid = gridHolding(*pair)
            volumes.append([labelsFromNode(node, None, grid).volume for node in pair])
        maps = yield Call("kneecart.methods.aam.error_maps.error_maps", model=model, pairs=volumes)
        shown = []
        for plate, own in maps.items():
            key = STRUCTURES[plate].key
            node = models.referenced(
                self.getParameterNode(), f"errors.{key}", "vtkMRMLModelNode", f"{key} errors"
            )
            shown.append(models.writeMesh(node, own.mesh, own.values))
            models.colourBy(node, "combined", ERROR, "Too much (mm)" * (len(shown) == 1))
        return shown


def _label(plate: str) -> int:
    if plate not in LABELS:
        raise KneeCartError(f"The plate is one of {', '.join(LABELS)}; not '{plate}'.")
    return LABELS[plate]


@lru_cache(4)
def _shapeModel(model: Path | str | None, _changed: Any, plate: str) -> ShapeModel:
    loaded = load_model("aam", model)
    if plate not in loaded.values["plates"]:
        raise KneeCartError(f"The model has no {STRUCTURES[_label(plate)].name}.")
    return ShapeModel.from_arrays(loaded.arrays, plate)
