"""KneeFeatureDetect's panel."""

from typing import Any

import qt
import slicer

from kneecart.errors import KneeCartError
from kneecart.filters.corners import THRESHOLDS, CornerSettings
from kneecart.filters.edges import EdgeSettings
from KneeCommon.jobs.actions import stepsOf
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.choices import fillList, nodesIn
from KneeCommon.panels.overwriting import confirm, mayOverwrite
from KneeCommon.panels.panel import Panel
from KneeCommon.panels.settingsForm import SettingsForm
from KneeFeatureDetectLib.logic import COMPARED, KneeFeatureDetectLogic
from KneeFeatureDetectLib.points import COLUMNS
from KneeFeatureDetectLib.results import EDGES, OTHER_EDGES, holdsResult, isResultOf
from KneeFeatureDetectLib.source import Source
from KneeFeatureDetectLib.variants import VARIANTS

MOST_ROWS = 2000
FIRST_OFFERED = "Edges: slice-wise 2-D"


class KneeFeatureDetectWidget(Panel):
    """Choose the input, then find edges or corners, or compare two variants."""

    logic: KneeFeatureDetectLogic

    def __init__(self, parent: Any = None, logic: KneeFeatureDetectLogic | None = None) -> None:
        self._listedTableState: Any = None
        super().__init__(parent, logic or KneeFeatureDetectLogic())

    def connectControls(self) -> None:
        """Fill, bind and connect the widgets."""
        ui = self.ui
        self.edgeForm = SettingsForm(EdgeSettings, "edges", self.bindings, ui.edgeSettingsBox)
        self.cornerForm = SettingsForm(
            CornerSettings, "corners", self.bindings, ui.cornerSettingsBox
        )
        fillList(ui.variantSelector, {title: title for title in VARIANTS})
        ui.variantSelector.setCurrentIndex(list(VARIANTS).index(FIRST_OFFERED))
        ui.cornersTable.columnCount = len(COLUMNS)
        ui.cornersTable.setHorizontalHeaderLabels(["Scale", "Strength", "R", "A", "S"])
        ui.cornersTable.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self.bind(
            InputVolume=ui.volumeSelector,
            InputSegment=ui.segmentSelector,
            ROI=ui.roiSelector,
            Edges=ui.edgesSelector,
            Response=ui.responseSelector,
            Corners=ui.tableSelector,
            Variant=ui.variantSelector,
            Tolerance=ui.toleranceSpinBox,
        )
        for name in ("InputVolume", "InputSegment", "InputSegmentID"):
            self.bindings.onEdited(name, self.onInputChosen)
        ui.edgesButton.connect("clicked()", self.onFindEdges)
        ui.cornersButton.connect("clicked()", self.onFindCorners)
        ui.compareButton.connect("clicked()", self.onCompare)
        ui.cornersTable.connect("currentCellChanged(int,int,int,int)", self.onRow)
        self.edgeForm.onEdited(["threshold"], self.onEdgeThreshold)
        self.cornerForm.onEdited(THRESHOLDS, self.onCornerThresholds)

    def enter(self) -> None:
        """Called by Slicer each time the module is opened. Offers the first volume in the scene."""
        if self.source().node is None:
            self.ui.volumeSelector.setCurrentNode(next(iter(nodesIn(self.ui.volumeSelector)), None))

    def refresh(self) -> None:
        """Enable the buttons, and list the chosen table."""
        ui = self.ui
        for button in (ui.edgesButton, ui.cornersButton, ui.compareButton):
            button.enabled = self.source().node is not None
        tableNode = ui.tableSelector.currentNode()
        table: Any = (
            tableNode.GetTable() if tableNode and self.logic.pointLists(tableNode) else None
        )
        if (state := table and (tableNode.GetID(), table.GetMTime())) == self._listedTableState:
            return
        self._listedTableState = state
        ui.cornersTable.rowCount = 0
        ui.cornersTable.rowCount = min(table.GetNumberOfRows(), MOST_ROWS) if table else 0
        for row in range(ui.cornersTable.rowCount):
            for column in range(len(COLUMNS)):
                text = f"{table.GetValue(row, column).ToDouble():.4g}"
                ui.cornersTable.setItem(row, column, qt.QTableWidgetItem(text))

    def source(self) -> Source:
        """The chosen input."""
        segmentID = self.ui.segmentSelector.currentSegmentID()
        return Source(
            self.ui.volumeSelector.currentNode(),
            self.ui.segmentSelector.currentNode() if segmentID else None,
            segmentID,
            self.ui.roiSelector.currentNode(),
        )

    def onInputChosen(self) -> None:
        """Another input must not overwrite the last one's results. It gets its own back."""
        ui, source = self.ui, self.source()
        outputs = {
            "edges": ui.edgesSelector,
            "response": ui.responseSelector,
            "corners": ui.tableSelector,
        }
        for kind, selector in outputs.items():
            chosen = selector.currentNode()
            if chosen is None or (holdsResult(chosen) and not isResultOf(source, chosen)):
                selector.setCurrentNode(self.logic.resultOf(source, kind))

    def _mayWrite(self, *outputs: Node) -> bool:
        """Ask about outputs that hold a user's work, or the result for another input."""
        source = self.source()
        others = (n for n in outputs if n and holdsResult(n) and not isResultOf(source, n))
        return mayOverwrite(*outputs, segmentIDs=[EDGES.key]) and all(
            confirm(f"'{node.GetName()}' may be the result for another input. Replace?")
            for node in others
        )

    def onFindEdges(self) -> None:
        """Find edges in the background."""
        source = self.source()
        output, response = (
            self.ui.edgesSelector.currentNode(),
            self.ui.responseSelector.currentNode(),
        )

        def show(node: Node) -> str:
            self.ui.edgesSelector.setCurrentNode(node)
            if node.IsA("vtkMRMLLabelMapVolumeNode"):
                slicer.util.setSliceViewerLayers(label=node)
            self._keepSegment(source)
            return self.logic.describeEdges()

        if self._mayWrite(output, response):
            settings = self.edgeForm.values()
            self.run(
                stepsOf(
                    self.logic.findEdges, source, output, settings=settings, responseNode=response
                ),
                show,
            )

    def _keepSegment(self, source: Source) -> None:
        """The segment selector starts over when its segmentation gains a segment or a surface."""
        self.bindings.setValue("InputSegmentID", source.segmentID)

    def onFindCorners(self) -> None:
        """Find corners in the background."""
        source = self.source()

        def show(tableNode: Node) -> str:
            self.logic.showSurface(source)
            self._keepSegment(source)
            self.ui.tableSelector.setCurrentNode(tableNode)
            self.refresh()
            return self.logic.describeCorners()

        tableNode = self.ui.tableSelector.currentNode()
        if self._mayWrite(tableNode):
            settings = self.cornerForm.values()
            self.run(stepsOf(self.logic.findCorners, source, tableNode, settings=settings), show)

    def onEdgeThreshold(self) -> None:
        """Redraw the last edges, if they are the chosen output."""
        source, output = self.source(), self.ui.edgesSelector.currentNode()
        shown = self.logic.edges and self.logic.edges.outputNode is output
        if shown and mayOverwrite(output, segmentIDs=[EDGES.key]):
            self.logic.setEdgeThreshold(self.edgeForm.values()["threshold"])
            self._keepSegment(source)
            self.ui.statusLabel.text = self.logic.describeEdges()

    def onCornerThresholds(self) -> None:
        """Redraw the last corners, if they are the chosen output."""
        if (
            self.logic.corners
            and self.logic.corners.outputNode is self.ui.tableSelector.currentNode()
        ):
            values = self.cornerForm.values()
            try:
                corners = self.logic.setCornerThresholds(
                    **{name: values[name] for name in THRESHOLDS}
                )
            except KneeCartError as error:
                self.ui.statusLabel.text = str(error)
                return
            self.ui.statusLabel.text = corners.describe()
            self.refresh()

    def onRow(self, row: int) -> None:
        """Go to the point in a row."""
        if row >= 0 and self.ui.tableSelector.currentNode():
            self.logic.jumpToCorner(self.ui.tableSelector.currentNode(), row)

    def onCompare(self) -> None:
        """Run the settings above and their variant."""
        ofEdges = VARIANTS[self.bindings.value("Variant")][0] == "edges"
        earlier = self.logic.resultOf(self.source(), COMPARED) if ofEdges else None
        if not mayOverwrite(earlier, segmentIDs=[EDGES.key, OTHER_EDGES.key]):
            return
        steps = stepsOf(
            self.logic.compareVariant,
            self.source(),
            self.bindings.value("Variant"),
            edgeSettings=self.edgeForm.values(),
            cornerSettings=self.cornerForm.values(),
            tolerance=self.ui.toleranceSpinBox.value,
        )
        self.run(steps, lambda overlap: overlap.describe())
