"""The panel's Error maps section."""

from typing import TYPE_CHECKING

from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.pairList import PairControls, PairList

if TYPE_CHECKING:
    from KneeAAMLib.widget import KneeAAMWidget

KINDS = {
    "combined": "Both: red is too much, blue too little",
    "false_positive": "False positives",
    "false_negative": "False negatives",
}
CONTROLS = PairControls(
    "resultSelector", "truthSelector", "errorPairsList", "addErrorPairButton",
    "removeErrorPairButton",
)  # fmt: skip


class ErrorsSection:
    """Maps the errors of the listed pairs, or of the chosen one, or those that the model stores."""

    def __init__(self, panel: "KneeAAMWidget") -> None:
        self.panel, self.ui = panel, panel.ui
        ui = self.ui
        self.pairList = PairList(panel, "Error", CONTROLS)
        panel.bindChoice("ErrorKind", ui.errorKindSelector, KINDS)
        panel.bind(
            ErrorResult=ui.resultSelector,
            ErrorReference=ui.truthSelector,
            ErrorScheme=ui.errorSchemeEdit,
            ErrorResultScheme=ui.resultSchemeEdit,
        )
        panel.bindings.onEdited("ErrorKind", self.onKind)
        ui.errorsButton.connect("clicked()", self.onErrors)

    def pairs(self) -> list[tuple[Node, Node]]:
        """The listed results with their references, or else the chosen one."""
        chosen = self.pairList.chosen()
        return self.pairList.pairs() or ([chosen] if all(chosen) else [])

    def refresh(self) -> None:
        """Only a `hybrid` model stores errors. Half a pair is not taken for none."""
        methods, chosen = self.panel.model.methods, self.pairList.chosen()
        self.pairList.refresh()
        self.ui.addErrorPairButton.enabled = all(chosen)
        stored = "hybrid" in methods and not any(chosen)
        self.ui.errorsButton.enabled = "aam" in methods if self.pairs() else stored

    def onKind(self) -> None:
        """Recolour the last maps, which hold every kind."""
        if maps := self.panel.logic.colourErrorMaps(self.panel.bindings.value("ErrorKind")):
            self.panel.clearViews(self, maps)

    def onErrors(self) -> None:
        """Draw the error maps in the background."""
        panel, value, pairs = self.panel, self.panel.bindings.value, self.pairs()

        def show(maps: list[Node]) -> str:
            panel.clearViews(self, maps)
            if len(pairs) == 1:
                return f"These are the errors of '{pairs[0][0].GetName()}'."
            source = f"{len(pairs)} results" if pairs else "k-NN on the model's training scans"
            return f"These are the mean errors of {source}."

        steps = stepsOf(
            panel.logic.showErrorMaps,
            pairs,
            model=panel.model.path,
            kind=value("ErrorKind"),
            scheme=value("ErrorScheme").strip() or panel.scheme,
            resultScheme=value("ErrorResultScheme").strip() or None,
        )
        panel.run(steps, show)
