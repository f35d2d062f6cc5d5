"""The logic's steps on one scan: the k-NN result, the fit to it, and their fusion."""

from collections.abc import Mapping, Sequence
from typing import Any

from KneeAAMLib import iterations
from kneecart.report.palettes import DENUDED
from kneecart.workflows.segment.result import Segmentation
from KneeCommon.jobs.actions import Steps, action, stepsOf
from KneeCommon.kneeLogic import KneeLogic
from KneeCommon.nodes import volumes
from KneeCommon.nodes.volumes import Node
from KneeCommon.plates import PLATE_LABELS

LOST_TISSUE, SURFACE = "KneeCartilage.lost_tissue", "KneeCartilage.surface_{}"
WHITE = (255, 255, 255)


class FitLogic(KneeLogic):
    """The keywords of `classify`, `fit` and `fuse` are those of `segment`.

    A setting that is not given is the model's own.
    """

    @action
    def classify(self, /, volumeNode: Node, outputNode: Node = None, **options: Any) -> Steps[Node]:
        """Give the k-NN result that `fit` and `fuse` start from, which is `segment` with `knn`."""
        return (yield from self._segmentAs("knn", "k-NN", volumeNode, outputNode, options))

    @action
    def fit(
        self, /, volumeNode: Node, outputNode: Node = None, *,
        settings: Mapping[str, Any] | None = None, **options: Any,
    ) -> Steps[Node]:  # fmt: skip
        """Fit the appearance model to a scan, which is `segment` with `aam`.

        The segmentation refers to the fitted meshes as `KneeCartilage.surface_<plate>`, and to a
        table of the search's errors as `KneeAAM.iterations`.
        """
        options["settings"] = {"surfaces": True, **(settings or {})}
        return (yield from self._segmentAs("aam", "fitted", volumeNode, outputNode, options))

    @action
    def fuse(self, /, volumeNode: Node, outputNode: Node = None, **options: Any) -> Steps[Node]:
        """Fuse the k-NN result with the fitted model, which is `segment` with `hybrid`."""
        return (yield from self._segmentAs("hybrid", "fused", volumeNode, outputNode, options))

    def iterationCount(self, fittedNode: Node) -> int:
        """How many iterations a result of `fit` took; 0 for any other segmentation."""
        return iterations.count(fittedNode)

    def showIteration(self, fittedNode: Node, number: int) -> str:
        """Show the plates after an iteration of `fit`, counted from 1, and say how well they match.

        They are the model nodes `KneeAAM.iterations.<plate>`. The result itself is only hidden.
        """
        description = iterations.moveTo(fittedNode, number)
        self.showResults([], [fittedNode])
        for node in iterations.nodesOf(fittedNode):
            node.GetDisplayNode().SetVisibility(True)
        return description

    def showResults(self, shown: Sequence[Node], hidden: Sequence[Node] = ()) -> None:
        """Show some results with their surfaces and lost tissue, and hide others with theirs."""
        for result in (*hidden, *shown):
            roles = [LOST_TISSUE, *map(SURFACE.format, PLATE_LABELS)]
            for node in filter(None, [result, *map(result.GetNodeReference, roles)]):
                node.CreateDefaultDisplayNodes()
                node.GetDisplayNode().SetVisibility(result in shown)
            for node in iterations.nodesOf(result):
                node.GetDisplayNode().SetVisibility(False)

    def showBeside(self, knnNode: Node, fusedNode: Node) -> str:
        """Show a result of `classify` over one of `fuse`, and give their volumes as a sentence."""
        self.showResults([knnNode, fusedNode])
        before, after = (self.summary(node).get("volumes_mm3", {}) for node in (knnNode, fusedNode))
        pairs = [f"{key} {before[key]:.0f} and {after[key]:.0f}" for key in before if key in after]
        return (
            f"The white outline is k-NN's. Its volumes and the fused, in mm3: {', '.join(pairs)}."
        )

    def _segmentAs(
        self, method: str, title: str, volumeNode: Node, outputNode: Node, options: dict[str, Any]
    ) -> Steps[Node]:
        """A scan gets three results here, so a new node's name says which it is."""
        node = yield from stepsOf(self.segment, volumeNode, outputNode, method=method, **options)
        if node is not outputNode:
            node.SetName(node.GetScene().GenerateUniqueName(f"{volumeNode.GetName()} {title}"))
        return node

    def _onSegmented(self, result: Segmentation, outputNode: Node, volumeNode: Node) -> None:
        """Keep the iterations, and drop what an earlier run gave and this one does not."""
        iterations.write(result.extras.surfaces, outputNode, volumeNode)
        fitted = {surface.structure for surface in result.extras.surfaces}
        for key in (key for key, label in PLATE_LABELS.items() if label not in fitted):
            volumes.removeReferenced(outputNode, SURFACE.format(key))
        if result.extras.lost_tissue:
            _recolour(outputNode.GetNodeReference(LOST_TISSUE), DENUDED)
        else:
            volumes.removeReferenced(outputNode, LOST_TISSUE)
        # The k-NN result is seen over the fused one, and must not hide it.
        _recolour(outputNode, WHITE if result.method == "knn" else None)
        for key in _platesOf(outputNode):
            outputNode.GetDisplayNode().SetSegmentVisibility2DFill(key, result.method != "knn")


def _platesOf(segmentationNode: Node) -> set[str]:
    return PLATE_LABELS.keys() & segmentationNode.GetSegmentation().GetSegmentIDs()


def _recolour(segmentationNode: Node, colour: tuple[int, int, int] | None) -> None:
    """Draw the plates in one colour, or with `None` in their own. The segments keep theirs."""
    display = segmentationNode.GetDisplayNode()
    for key in _platesOf(segmentationNode):
        if colour:
            display.SetSegmentOverrideColor(key, *(channel / 255 for channel in colour))
        else:
            display.UnsetSegmentOverrideColor(key)
