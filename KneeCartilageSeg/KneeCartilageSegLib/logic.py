"""KneeCartilageSeg's actions on MRML nodes, for the panel, the console and scripts."""

from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kneecart
from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Volume
from kneecart.workflows.child_process import Call
from kneecart.workflows.evaluate.result import COLUMNS, Evaluation
from kneecart.workflows.feature_volume import compute_feature_volume
from KneeCartilageSegLib.crossvalLogic import CrossvalLogic
from KneeCartilageSegLib.groupLogic import GroupLogic
from KneeCartilageSegLib.measureLogic import MeasureLogic
from KneeCartilageSegLib.pointsLogic import PointsLogic
from KneeCartilageSegLib.reviewLogic import ReviewLogic
from KneeCartilageSegLib.worklistLogic import WorklistLogic
from KneeCommon.jobs.actions import Steps, action
from KneeCommon.jobs.packages import BATCH_PACKAGES, ensurePackages
from KneeCommon.nodes import volumes
from KneeCommon.nodes.labels import enclosingGrid, labelsFromNode
from KneeCommon.nodes.tables import readColumn, writeTable
from KneeCommon.nodes.volumes import Node

if TYPE_CHECKING:
    from kneecart.workflows.batch.running import BatchResult

OF_MANY_CASES = ("case", "volume_correlation")


class KneeCartilageSegLogic(
    CrossvalLogic, GroupLogic, WorklistLogic, PointsLogic, ReviewLogic, MeasureLogic
):
    """Batches and evaluation. Each base class adds one further section of the panel.

    `segment`, `train` and `loadSample` are those of `KneeLogic`.
    """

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
        ensurePackages([*BATCH_PACKAGES, *(["highdicom"] if options.get("dicom_seg") else [])])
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
        shown = itemgetter(*(n for n, name in enumerate(COLUMNS) if name not in OF_MANY_CASES))
        return writeTable(tableNode, shown(COLUMNS), map(shown, evaluation.rows()))

    def diceScores(self, tableNode: Node) -> dict[str, float]:
        """Each structure's Dice coefficient in a table of `evaluate`."""
        structures, scores = readColumn(tableNode, "structure"), readColumn(tableNode, "dice")
        return dict(zip(structures, scores, strict=True))

    @action
    def feature(
        self, volumeNode: Node, name: str, outputNode: Node = None, *, side: Side = "right"
    ) -> Steps[Node]:
        """Compute one of the k-NN method's voxel features, such as `H1_1.1`, as a volume node."""
        volume, affine = volumes.volumeFromNode(volumeNode), volumes.localGrid(volumeNode).affine
        if outputNode is volumeNode:
            raise KneeCartError("The scan cannot also be the output.")
        values = yield Call(compute_feature_volume, volume, name, side)
        outputNode = volumes.existingOrNew(
            outputNode, "vtkMRMLScalarVolumeNode", f"{volumeNode.GetName()} {name}"
        )
        return volumes.writeResult(Volume(values.array, affine), outputNode, volumeNode)
