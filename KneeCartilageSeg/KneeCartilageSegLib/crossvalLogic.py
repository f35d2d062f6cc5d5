"""Cross-validation on folders, or on pairs of nodes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import kneecart
from kneecart.methods.table import method_named
from kneecart.workflows.child_process import Call
from kneecart.workflows.evaluate.result import COLUMNS
from KneeCommon.jobs.actions import Steps, action
from KneeCommon.jobs.packages import BATCH_PACKAGES, ensurePackages
from KneeCommon.nodes import inputs, volumes
from KneeCommon.nodes.inputs import NodePairs
from KneeCommon.nodes.tables import writeTable
from KneeCommon.nodes.volumes import Node

if TYPE_CHECKING:
    from kneecart.workflows.crossval.result import CrossValidation


class CrossvalLogic:
    """The second action of the section Train."""

    @action
    def crossval(
        self, /, method: str, output: Path | str, pairs: NodePairs = (), **options: Any
    ) -> Steps["CrossValidation"]:
        """Cross-validate a method, write the scores into the folder `output`, and return them.

        `pairs` are as for `train`, and the volumes' names tell the people. The other keywords are
        those of `kneecart.crossval`. It leaves the scene alone, and resumes if called again.
        """
        namedPairs = inputs.pairsFromNodes(pairs, options.get("scheme"))
        training = method_named(method).training_packages
        ensurePackages([*training, *BATCH_PACKAGES, "matplotlib", "contourpy"])
        options["settings"] = inputs.readNodeSettings(options.get("settings") or {})
        return (yield Call(kneecart.crossval, method, output=output, pairs=namedPairs, **options))

    def crossvalTable(self, result: "CrossValidation") -> Node:
        """Add a table node with the means, SDs and medians of a result of `crossval`."""
        tableNode = volumes.addNode("vtkMRMLTableNode", f"{result.method} cross-validation")
        return writeTable(tableNode, ("statistic", *COLUMNS[1:]), result.evaluation.summary_rows())
