"""KneeAAM's actions on MRML nodes, for the panel, the console and scripts."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from KneeAAMLib import atlasNodes
from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.labels.structures import PLATES, STRUCTURES
from kneecart.methods.aam.settings import AamTraining
from kneecart.report.palettes import ERROR
from kneecart.shape.distribution import ShapeModel
from kneecart.workflows.appearance.error_maps import compute_error_maps
from kneecart.workflows.appearance.steps import build_atlases, find_correspondences, find_landmarks
from kneecart.workflows.child_process import Call
from kneecart.workflows.models import load_model
from KneeCommon.jobs.actions import Steps, action, stepsOf
from KneeCommon.kneeLogic import SAMPLE_LABELS, KneeLogic
from KneeCommon.nodes import models, volumes
from KneeCommon.nodes.inputs import NodePairs, pairName, pairsFromNodes
from KneeCommon.nodes.labels import enclosingGrid, labelsFromNode
from KneeCommon.nodes.volumes import Node

PLATE_LABELS = {STRUCTURES[plate].key: plate for plate in PLATES}
MODES = "Modes"
"""The parameter node's reference to the model node of `updateModes`."""


class KneeAAMLogic(KneeLogic):
    """The appearance model's steps, beside `KneeLogic`'s `segment`, `train` and `loadSample`.

    A `plate` is FC, MTC, LTC or PC, and `pairs` are scalar volumes with their segmentation or label
    map nodes. A `model` is a file of `aam` or `hybrid`; by default, the built-in one.
    """

    @action
    def loadSamples(self, count: int = 4) -> Steps[list[tuple[Node, Node]]]:
        """Simulate different knees, and return each one's volume and segmentation node."""
        pairs = []
        for _ in range(count):
            volumeNode = yield from stepsOf(self.loadSample, seed=None, withLabels=True)
            labelNode = volumeNode.GetNodeReference(SAMPLE_LABELS)
            labelNode.GetDisplayNode().SetVisibility(False)
            pairs.append((volumeNode, labelNode))
        return pairs

    @action
    def buildAtlases(
        self, pairs: NodePairs, plate: str | None = None, *, closing: float = AamTraining().closing,
        scheme: str | None = None,
    ) -> Steps[list[Node]]:  # fmt: skip
        """Make an atlas of each knee by closing its plates, and return their segmentation nodes.

        `closing` is the radius in mm. Each atlas refers to its intensity atlas, the scan inside
        `plate` or inside all plates, as `KneeAAM.intensity`.
        """
        built = yield Call(
            build_atlases,
            pairs=pairsFromNodes(pairs, scheme),
            plate=_plateLabel(plate) if plate else None,
            closing=closing,
        )
        return [
            atlasNodes.showAtlas(*pair, *atlas) for pair, atlas in zip(pairs, built, strict=True)
        ]

    def atlasesOf(self, pairs: NodePairs) -> list[Node]:
        """The atlases that `buildAtlases` made of these knees, as far as they have one."""
        atlases = (labelNode.GetNodeReference(atlasNodes.ATLAS) for _, labelNode in pairs)
        return [atlas for atlas in atlases if atlas]

    def showAtlas(self, atlases: Sequence[Node], shown: Node, plate: str = "FC") -> None:
        """Show one of the atlases over its intensity atlas, and hide the others; `None` hides all.

        Of its landmarks and matched surfaces, those of `plate` are shown.
        """
        atlasNodes.showOnly(atlases, shown, plate, list(PLATE_LABELS))
        if shown:
            intensityNode = shown.GetNodeReference(atlasNodes.INTENSITY)
            slicer.util.setSliceViewerLayers(background=intensityNode, fit=True)

    def hasLandmarks(self, atlases: Sequence[Node], plate: str = "FC") -> bool:
        """Whether `findLandmarks` would replace a point list, which the user may have edited."""
        return any(atlasNodes.landmarksOf(atlas, plate) for atlas in atlases)

    @action
    def findLandmarks(self, atlases: Sequence[Node], plate: str = "FC") -> Steps[list[Node]]:
        """Pick landmarks on each atlas, and return their point lists, which may then be edited."""
        masks = atlasNodes.readMasks(atlases, plate)
        picked = yield Call(find_landmarks, masks, _plateLabel(plate))
        return [
            atlasNodes.showLandmarks(atlas, plate, *points)
            for atlas, points in zip(atlases, picked, strict=True)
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
        masks = atlasNodes.readMasks(atlases, plate)
        named = dict(zip(masks, atlases, strict=True))
        if reference and reference not in atlases:
            raise KneeCartError(f"The reference '{reference.GetName()}' is not one of the atlases.")
        lists = {name: atlasNodes.landmarksOf(node, plate) for name, node in named.items()}
        matches = yield Call(
            find_correspondences, masks, _plateLabel(plate),
            reference=next((name for name, node in named.items() if node is reference), None),
            landmarks={name: models.pointsFromNode(node) for name, node in lists.items() if node},
        )  # fmt: skip
        tableNode = volumes.existingOrNew(tableNode, "vtkMRMLTableNode", f"{plate} correspondences")
        return atlasNodes.showCorrespondences(matches, named, plate, tableNode)

    def referenceOf(self, tableNode: Node) -> Node:
        """The atlas that was the reference in a table of `findCorrespondences`."""
        return tableNode.GetNodeReference(atlasNodes.REFERENCE)

    def landmarks(self, atlas: Node) -> Array | None:
        """An atlas's landmarks on all plates, `(n, 3)` in LPS mm, or `None` if it has none."""
        lists = [node for plate in PLATE_LABELS if (node := atlasNodes.landmarksOf(atlas, plate))]
        return np.vstack([models.pointsFromNode(node) for node in lists]) if lists else None

    @action
    def trainWithReference(
        self, method: str, output: Path | str, pairs: NodePairs, reference: Node = None, *,
        scheme: str | None = None, settings: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> Steps[Path]:  # fmt: skip
        """`train` an `aam` or `hybrid` model on the reference and landmarks in the scene.

        `reference` is the atlas, or the label node, of one of the `pairs`. An atlas brings its
        landmarks as they now are, edits included. With any other node or none, training chooses
        the reference and the landmarks itself.
        """
        settings = dict(settings or {})
        for index, (volumeNode, labelNode) in enumerate(pairs):
            if reference and reference in (labelNode, labelNode.GetNodeReference(atlasNodes.ATLAS)):
                settings["reference"] = pairName(index, volumeNode)
                settings["landmarks"] = self.landmarks(reference)
        return (
            yield from stepsOf(
                self.train,
                method,
                output,
                pairs,
                scheme=scheme,
                settings=settings,
                overwrite=overwrite,
            )
        )

    def showMode(
        self, weights: Sequence[float], plate: str = "FC", modelNode: Node = None, *,
        model: Path | str | None = None,
    ) -> Node:  # fmt: skip
        """Draw a plate's mean shape, changed along its first modes, and return the model node.

        `weights` are in standard deviations, one for each mode from the largest on.
        """
        modified = model and Path(model).exists() and Path(model).stat().st_mtime_ns
        shape = _loadShapeModel(model, modified, plate)
        mesh = shape.instance(np.array(weights[: len(shape.modes)]))
        modelNode = volumes.existingOrNew(modelNode, "vtkMRMLModelNode", "Shape modes")
        return models.writeMesh(modelNode, mesh, colour=STRUCTURES[_plateLabel(plate)].colour)

    def updateModes(
        self, weights: Sequence[float], plate: str = "FC", *, model: Path | str | None = None
    ) -> Node:
        """`showMode` in the one model node that the panel's sliders move; return that node."""
        parameters = self.getParameterNode()
        node = self.showMode(weights, plate, self.modesNode(), model=model)
        parameters.SetNodeReferenceID(MODES, node.GetID())
        return node

    def modesNode(self) -> Node:
        """The model node of `updateModes`, or `None` before its first call."""
        return self.getParameterNode().GetNodeReference(MODES)

    def showOnlyModels(self, shown: Sequence[Node]) -> None:
        """Show these nodes of `updateModes` and `showErrorMaps`, and hide their others."""
        parameters = self.getParameterNode()
        for role in (MODES, *(f"errors.{key}" for key in PLATE_LABELS)):
            if node := parameters.GetNodeReference(role):
                node.SetDisplayVisibility(node in shown)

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
        """Fit the appearance model to a scan, which is `segment` with `aam`.

        The fitted meshes are the segmentation's node references `KneeCartilage.surface_<plate>`.
        """
        settings = {"surfaces": True, **(settings or {})}
        return (
            yield from stepsOf(
                self.segment, volumeNode, outputNode, method="aam", settings=settings, **options
            )
        )

    @action
    def fuse(self, /, volumeNode: Node, outputNode: Node = None, **options: Any) -> Steps[Node]:
        """Fuse the k-NN result with the fitted model, which is `segment` with `hybrid`."""
        return (
            yield from stepsOf(self.segment, volumeNode, outputNode, method="hybrid", **options)
        )

    @action
    def showErrorMaps(
        self, pairs: NodePairs = (), *, model: Path | str | None = None
    ) -> Steps[list[Node]]:
        """Return a model node for each plate's mean shape, coloured by the errors there.

        `pairs` are results with their references. Without them, the errors are those of k-NN on
        the scans that a `hybrid` model was trained on.
        """
        labelPairs = []
        for pair in pairs:
            volumes.checkOneSpace(*pair)
            grid = enclosingGrid(*pair)
            labelPairs.append([labelsFromNode(node, None, grid).volume for node in pair])
        maps = yield Call(compute_error_maps, model, labelPairs)
        shown = []
        for plate, errors in maps.items():
            key = STRUCTURES[plate].key
            node = volumes.referencedOrNew(
                self.getParameterNode(), f"errors.{key}", "vtkMRMLModelNode", f"{key} errors"
            )
            shown.append(models.writeMesh(node, errors.mesh, errors.values))
            models.colourBy(node, "combined", ERROR, "Too much (mm)" * (len(shown) == 1))
        return shown


def _plateLabel(plate: str) -> int:
    if plate not in PLATE_LABELS:
        raise KneeCartError(f"The plate is one of {', '.join(PLATE_LABELS)}; not '{plate}'.")
    return PLATE_LABELS[plate]


@lru_cache(4)
def _loadShapeModel(model: Path | str | None, _modified: Any, plate: str) -> ShapeModel:
    """Cached, so that a slider is smooth. The file's time is only there to renew the cache."""
    loaded = load_model("aam", model)
    if plate not in loaded.values["plates"]:
        raise KneeCartError(f"The model has no {STRUCTURES[_plateLabel(plate)].name}.")
    return ShapeModel.from_arrays(loaded.arrays, plate)
