"""A panel's list of training pairs, which its parameter node holds."""

import slicer

from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.panel import Panel

PAIR_COUNT = "TrainingPairs"


class PairList:
    """Lets the user list scans with their labels.

    The panel's form must have `pairScanSelector`, `pairLabelsSelector`, `pairsList`,
    `addPairButton` and `removePairButton`.
    """

    def __init__(self, panel: Panel) -> None:
        self.panel, self.ui = panel, panel.ui
        self.ui.addPairButton.connect("clicked()", self.onAddPair)
        self.ui.removePairButton.connect("clicked()", self.onRemovePair)

    def refresh(self) -> None:
        """Show the list."""
        self.ui.pairsList.clear()
        for scan, labels in self.pairs():
            self.ui.pairsList.addItem(f"{scan.GetName()}  +  {labels.GetName()}")

    def pairs(self) -> list[tuple[Node, Node]]:
        """The listed scan and label nodes, without pairs of which a node was deleted."""
        node = self.panel.bindings.node
        listed = (
            (node.GetNodeReference(f"TrainingScan{n}"), node.GetNodeReference(f"TrainingLabels{n}"))
            for n in range(int(node.GetParameter(PAIR_COUNT) or 0))
        )
        return [pair for pair in listed if all(pair)]

    def onAddPair(self) -> None:
        """List the chosen scan and labels, in place of an earlier pair with that scan."""
        scan, labels = (
            self.ui.pairScanSelector.currentNode(),
            self.ui.pairLabelsSelector.currentNode(),
        )
        if scan and labels:
            self.store([*(pair for pair in self.pairs() if pair[0] is not scan), (scan, labels)])

    def onRemovePair(self) -> None:
        """Take the selected pair off the list."""
        self.store(
            [pair for n, pair in enumerate(self.pairs()) if n != self.ui.pairsList.currentRow]
        )

    def store(self, pairs: list[tuple[Node, Node]]) -> None:
        """Replace the list, in the parameter node, so that it is saved with the scene."""
        node = self.panel.bindings.node
        with slicer.util.NodeModify(node):
            for n, (scan, labels) in enumerate(pairs):
                node.SetNodeReferenceID(f"TrainingScan{n}", scan.GetID())
                node.SetNodeReferenceID(f"TrainingLabels{n}", labels.GetID())
            node.SetParameter(PAIR_COUNT, str(len(pairs)))
