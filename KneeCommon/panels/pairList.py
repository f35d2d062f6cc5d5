"""A panel's list of pairs of nodes, which its parameter node holds."""

from typing import NamedTuple

import slicer

from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.panel import Panel


class PairControls(NamedTuple):
    """The names of the widgets that a `PairList` needs in the panel's form."""

    firstSelector: str = "pairScanSelector"
    secondSelector: str = "pairLabelsSelector"
    listWidget: str = "pairsList"
    addButton: str = "addPairButton"
    removeButton: str = "removePairButton"


class PairList:
    """Lets the user list scans with their labels, or results with their references.

    `prefix` begins the names under which the parameter node holds the list.
    """

    def __init__(
        self, panel: Panel, prefix: str = "Training", controls: PairControls | None = None
    ) -> None:
        self.panel, self._prefix = panel, prefix
        widgets = (getattr(panel.ui, name) for name in controls or PairControls())
        self._first, self._second, self._list, addButton, removeButton = widgets
        addButton.connect("clicked()", self.onAddPair)
        removeButton.connect("clicked()", self.onRemovePair)

    def refresh(self) -> None:
        """Show the list."""
        self._list.clear()
        for first, second in self.pairs():
            self._list.addItem(f"{first.GetName()}  +  {second.GetName()}")

    def pairs(self) -> list[tuple[Node, Node]]:
        """The listed nodes, without pairs of which a node was deleted."""
        node = self.panel.bindings.node
        listed = (
            (node.GetNodeReference(first), node.GetNodeReference(second))
            for first, second in self._roles(int(node.GetParameter(f"{self._prefix}Pairs") or 0))
        )
        return [pair for pair in listed if all(pair)]

    def chosen(self) -> tuple[Node, Node]:
        """The nodes in the two selectors."""
        return self._first.currentNode(), self._second.currentNode()

    def onAddPair(self) -> None:
        """List the chosen pair, in place of an earlier one with the same first node."""
        if all(chosen := self.chosen()):
            self.store([*(pair for pair in self.pairs() if pair[0] is not chosen[0]), chosen])

    def onRemovePair(self) -> None:
        """Take the selected pair off the list."""
        self.store([pair for n, pair in enumerate(self.pairs()) if n != self._list.currentRow])

    def store(self, pairs: list[tuple[Node, Node]]) -> None:
        """Replace the list, in the parameter node, so that it is saved with the scene."""
        node = self.panel.bindings.node
        with slicer.util.NodeModify(node):
            for roles, pair in zip(self._roles(len(pairs)), pairs, strict=True):
                for role, listed in zip(roles, pair, strict=True):
                    node.SetNodeReferenceID(role, listed.GetID())
            node.SetParameter(f"{self._prefix}Pairs", str(len(pairs)))

    def _roles(self, count: int) -> list[tuple[str, str]]:
        return [(f"{self._prefix}Scan{n}", f"{self._prefix}Labels{n}") for n in range(count)]
