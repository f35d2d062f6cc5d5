"""The logic's views of a model: what it can do, its modes, and errors on its mean shapes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import slicer

from kneecart.errors import KneeCartError
from kneecart.image.volume import Grid
from kneecart.labels.numbering import LabelMap
from kneecart.labels.structures import STRUCTURES
from kneecart.methods.aam.appearance import AppearanceModel
from kneecart.report import palettes
from kneecart.workflows.appearance.error_maps import compute_error_maps
from kneecart.workflows.appearance.modes import count_modes, synthesise
from kneecart.workflows.child_process import Call
from kneecart.workflows.models import load_model
from KneeCommon.jobs.actions import Steps, action
from KneeCommon.kneeLogic import KneeLogic
from KneeCommon.nodes import models, volumes
from KneeCommon.nodes.inputs import NodePairs
from KneeCommon.nodes.labels import enclosingGrid, labelsFromNode
from KneeCommon.nodes.volumes import Node
from KneeCommon.plates import PLATE_LABELS, plateLabel

ModelFile = Path | str | None
MODES = "Modes"
"""The parameter node's reference to the model node of `updateModes`."""
NESTED_METHODS = ("hybrid", "aam", "knn")
"""A model of each of these holds one of the next."""
ERROR_KINDS = {
    "combined": (palettes.ERROR, "Too much (mm)"),
    "false_positive": (palettes.FALSE_POSITIVE, "False positives (mm)"),
    "false_negative": (palettes.FALSE_NEGATIVE, "False negatives (mm)"),
}


class ModelLogic(KneeLogic):
    """Modes and error maps."""

    def methodsOf(self, model: ModelFile = None) -> tuple[str, ...]:
        """Which of `hybrid`, `aam` and `knn` a model file serves. Only the first can fuse."""
        method = self.modelDefaults("hybrid", model)[0]
        return NESTED_METHODS[NESTED_METHODS.index(method) :] if method in NESTED_METHODS else ()

    def showMode(
        self, weights: Sequence[float], plate: str = "FC", modelNode: Node = None, *,
        model: ModelFile = None, kind: str = "shape",
    ) -> Node:  # fmt: skip
        """Draw a plate's mean, changed along its first modes, and return the model node.

        `weights` are in standard deviations, one for each mode from the largest on. The `kind` of
        the modes is `shape`, `texture`, or `appearance` for both at once. The last two colour the
        plate by the point array `signal`, which is relative to the plate's median.
        """
        mesh, signal = synthesise(_appearanceModel(model, plate), kind, weights)
        modelNode = volumes.existingOrNew(modelNode, "vtkMRMLModelNode", "Shape modes")
        models.writeMesh(modelNode, mesh, {"signal": signal}, STRUCTURES[plateLabel(plate)].colour)
        _colour(modelNode, "signal", palettes.SIGNAL, "Signal" * (kind != "shape"))
        modelNode.GetDisplayNode().SetScalarVisibility(kind != "shape")
        return modelNode

    def modeCount(self, plate: str = "FC", *, model: ModelFile = None, kind: str = "shape") -> int:
        """How many modes of a kind a plate's model has."""
        return count_modes(_appearanceModel(model, plate), kind)

    def updateModes(self, /, weights: Sequence[float], plate: str = "FC", **options: Any) -> Node:
        """`showMode` in the one model node that the panel's sliders move; return that node."""
        node = self.showMode(weights, plate, self.modesNode(), **options)
        self.getParameterNode().SetNodeReferenceID(MODES, node.GetID())
        return node

    def modesNode(self) -> Node:
        """The model node of `updateModes`, or `None` before its first call."""
        return self.getParameterNode().GetNodeReference(MODES)

    @action
    def showErrorMaps(
        self, pairs: NodePairs = (), *, model: ModelFile = None, kind: str = "combined",
        scheme: str | None = None, resultScheme: str | None = None,
    ) -> Steps[list[Node]]:  # fmt: skip
        """Return a model node for each plate's mean shape, coloured by the mean errors there.

        `pairs` are results with their references. Without them, the errors are those of k-NN on
        the scans that a `hybrid` model was trained on. `kind` is as for `colourErrorMaps`.

        `scheme` is the references' numbering, and `resultScheme` the results'. Named segments need
        none. A result without one is read in our numbering, or by `scheme` if ours does not fit.
        """
        _errorColours(kind)
        labelPairs = []
        for result, reference in pairs:
            volumes.checkOneSpace(result, reference)
            grid = enclosingGrid(result, reference)
            truth = labelsFromNode(reference, scheme, grid)
            labelPairs.append([_readResult(result, resultScheme, scheme, grid), truth])
        maps = yield Call(compute_error_maps, model, labelPairs)
        parameters = self.getParameterNode()
        for key, label in PLATE_LABELS.items():
            role = f"errors.{key}"
            if label in maps:
                node = volumes.referencedOrNew(
                    parameters, role, "vtkMRMLModelNode", f"{key} errors"
                )
                models.writeMesh(node, maps[label].mesh, maps[label].values)
            else:
                volumes.removeReferenced(parameters, role)
        return self.colourErrorMaps(kind)

    def colourErrorMaps(self, kind: str) -> list[Node]:
        """Colour the last error maps by another of their point arrays, and return their nodes.

        The `kind` is `false_positive`, `false_negative`, or `combined` for their difference.
        """
        (palette, legend), nodes = _errorColours(kind), self._errorMaps()
        for node in nodes:
            _colour(node, kind, palette, legend * (node is nodes[0]))
        return nodes

    def showOnlyModels(self, shown: Sequence[Node]) -> None:
        """Show these nodes of `updateModes` and `showErrorMaps`, and hide their others."""
        for node in filter(None, [self.modesNode(), *self._errorMaps()]):
            node.GetDisplayNode().SetVisibility(node in shown)

    def _errorMaps(self) -> list[Node]:
        nodes = (self.getParameterNode().GetNodeReference(f"errors.{key}") for key in PLATE_LABELS)
        return [node for node in nodes if node]


def _colour(node: Node, name: str, palette: palettes.Palette, legend: str) -> None:
    """Colour a model, and hide the colour bar of an earlier call if this one has no `legend`."""
    models.colourBy(node, name, palette, legend)
    if bar := slicer.modules.colors.logic().GetColorLegendDisplayNode(node):
        bar.SetVisibility(bool(legend))


def _errorColours(kind: str) -> tuple[palettes.Palette, str]:
    if kind not in ERROR_KINDS:
        raise KneeCartError(f"`kind` is one of {', '.join(ERROR_KINDS)}; not '{kind}'.")
    return ERROR_KINDS[kind]


def _readResult(node: Node, own: str | None, ofReference: str | None, grid: Grid) -> LabelMap:
    if ofReference and not own:
        with suppress(KneeCartError):  # numbers that contradict the anatomy are refused
            return labelsFromNode(node, None, grid)
    return labelsFromNode(node, own or ofReference, grid)


def _appearanceModel(model: ModelFile, plate: str) -> AppearanceModel:
    modified = model and Path(model).exists() and Path(model).stat().st_mtime_ns
    return _loadAppearanceModel(model, modified, plate)


@lru_cache(4)
def _loadAppearanceModel(model: ModelFile, _modified: Any, plate: str) -> AppearanceModel:
    """Cached, so that a slider is smooth. The file's time is only there to renew the cache."""
    loaded = load_model("aam", model)
    if plate not in loaded.values["plates"]:
        raise KneeCartError(f"The model has no {STRUCTURES[plateLabel(plate)].name}.")
    return AppearanceModel.from_arrays(loaded.arrays, plate)
