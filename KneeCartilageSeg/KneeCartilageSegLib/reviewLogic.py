"""The logic of a review: go to the doubtful places, edit, accept and reject."""

from collections.abc import Iterable
from dataclasses import replace

import slicer

from kneecart.errors import KneeCartError
from kneecart.labels.numbering import LabelMap
from kneecart.labels.review import Status
from kneecart.labels.schemes import TC
from kneecart.labels.structures import LTC, MTC, STRUCTURES
from kneecart.labels.verdicts import Standing, Word, judge, plate_standings, started_reviews
from kneecart.morphometry.places import Place
from KneeCartilageSegLib import staleness
from KneeCartilageSegLib.places import readPlaces
from KneeCommon.nodes import views, volumes
from KneeCommon.nodes.labels import enclosingGrid, labelsFromNode, segmentLabels
from KneeCommon.nodes.layers import segmentsOf
from KneeCommon.nodes.models import TO_RAS
from KneeCommon.nodes.reviews import readReviews, writeReviews
from KneeCommon.nodes.segments import markCorrected
from KneeCommon.nodes.volumes import Node
from KneeCommon.plates import PLATE_LABELS, plateLabel


class ReviewLogic:
    """Part of `KneeCartilageSegLogic`. A plate is `FC`, `MTC`, `LTC` or `PC`.

    `scheme` is the numbering of segments whose names mean nothing, as for `measure`.
    """

    def places(self, labelNode: Node) -> list[Place]:
        """The doubtful places that `findPlaces` or `measure` last found, worst first.

        Each has a `plate`, a `region`, a `reason`, and a `point` in LPS mm.
        """
        return readPlaces(labelNode) or []

    def goToPlace(self, labelNode: Node, index: int) -> Place:
        """Centre all views on one of the `places`, with the knee's scan behind, and return it."""
        places = self.places(labelNode)
        if not 0 <= index < len(places):
            raise KneeCartError(f"There are {len(places)} doubtful places, counted from 0.")
        volumes.showScanOf(labelNode)
        views.centreSlices(places[index].point * TO_RAS)
        views.centreCameras(places[index].point * TO_RAS)
        return places[index]

    def showOutlines(self, segmentationNode: Node, shown: bool = True) -> None:
        """Show or hide a segmentation in the slice views, to see the scan under it."""
        segmentationNode.CreateDefaultDisplayNodes()
        segmentationNode.GetDisplayNode().SetVisibility2D(shown)

    def edit(
        self, segmentationNode: Node, plate: str | None = None, *, volumeNode: Node = None,
        scheme: str | None = None,
    ) -> None:  # fmt: skip
        """Open Segment Editor with the segmentation, its scan and a plate's segment chosen.

        By default that is the first plate. `volumeNode` is the scan of a segmentation that does not
        refer to one.
        """
        labels = segmentLabels(checked(segmentationNode), scheme)
        wanted = {plateLabel(plate)} if plate else set(PLATE_LABELS.values())
        wanted |= {TC} if wanted & {MTC, LTC} else set()
        key = next((key for key, meant in labels.items() if meant in wanted), None)
        if key is None:
            raise KneeCartError(f"'{segmentationNode.GetName()}' has no {plate or 'cartilage'}.")
        startReview(segmentationNode, scheme)
        scan = volumes.scanOf(segmentationNode) or volumeNode
        if slicer.util.mainWindow():
            # First, since the editor makes choices of its own as it opens.
            slicer.util.selectModule("SegmentEditor")
        editor = _editorNode()
        editor.SetAndObserveSegmentationNode(segmentationNode)
        editor.SetAndObserveSourceVolumeNode(scan)
        editor.SetSelectedSegmentID(key)
        if scan:
            slicer.util.setSliceViewerLayers(background=scan)

    def accept(
        self, segmentationNode: Node, plates: Iterable[str] | str | None = None, note: str = "", *,
        reader: str | None = None, scheme: str | None = None,
    ) -> dict[str, Standing]:  # fmt: skip
        """Accept some plates, or the knee, and return the `standings`.

        An accepted plate is measured even where its values were withheld. Accepting the knee
        leaves out a plate that was rejected by itself. The verdict is kept in the segments' tags,
        and so in the segmentation's file. `reader` is by default the user who is logged in.
        """
        return _giveVerdict(segmentationNode, "accepted", plates, note, reader, scheme)

    def reject(
        self, segmentationNode: Node, plates: Iterable[str] | str | None = None, note: str = "", *,
        reader: str | None = None, scheme: str | None = None,
    ) -> dict[str, Standing]:  # fmt: skip
        """As `accept`, but a rejected plate gets no values."""
        return _giveVerdict(segmentationNode, "rejected", plates, note, reader, scheme)

    def withdrawVerdict(
        self, segmentationNode: Node, plates: Iterable[str] | str | None = None, *,
        scheme: str | None = None,
    ) -> dict[str, Standing]:  # fmt: skip
        """Take back an `accept` or a `reject`, and return the `standings`."""
        return _giveVerdict(segmentationNode, None, plates, "", None, scheme)

    def standings(
        self, segmentationNode: Node, *, scheme: str | None = None
    ) -> dict[str, Standing]:
        """Each plate's `status`, such as automatic or corrected, and its `verdict`, if any."""
        standings = plate_standings(_read(segmentationNode, scheme))
        return {STRUCTURES[plate].key: standing for plate, standing in standings.items()}


def checked(segmentationNode: Node) -> Node:
    """Refuse anything but a segmentation with segments, whose tags hold a review."""
    if segmentationNode is None or not segmentationNode.IsA("vtkMRMLSegmentationNode"):
        raise KneeCartError(
            "Choose a segmentation. The Data module converts a label map volume to one."
        )
    if not segmentsOf(segmentationNode):
        raise KneeCartError(f"'{segmentationNode.GetName()}' has no segments.")
    return segmentationNode


def startReview(segmentationNode: Node, scheme: str | None) -> None:
    """Record the plates as they are, unless that is done, so that edits count as corrections."""
    if not readReviews(segmentationNode):
        writeReviews(segmentationNode, started_reviews(_read(segmentationNode, scheme)))


def _giveVerdict(
    segmentationNode: Node, verdict: Word | None, plates: Iterable[str] | str | None, note: str,
    reader: str | None, scheme: str | None,
) -> dict[str, Standing]:  # fmt: skip
    labels = _read(segmentationNode, scheme)
    reviews = judge(labels, verdict, [plates] if isinstance(plates, str) else plates, note, reader)
    standings = plate_standings(replace(labels, reviews=reviews))
    with slicer.util.NodeModify(segmentationNode):
        writeReviews(segmentationNode, reviews)
        for key, label in segmentLabels(segmentationNode, scheme).items():
            if label in standings and standings[label].status == Status.CORRECTED:
                markCorrected(segmentsOf(segmentationNode)[key])
    staleness.checkTablesOf(segmentationNode)
    return {STRUCTURES[plate].key: standing for plate, standing in standings.items()}


def _read(segmentationNode: Node, scheme: str | None) -> LabelMap:
    return labelsFromNode(checked(segmentationNode), scheme, enclosingGrid(segmentationNode))


def _editorNode() -> Node:
    """The node in which Segment Editor keeps its choices, and which its panel follows."""
    if node := slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode"):
        return node
    node = slicer.vtkMRMLSegmentEditorNode()
    node.SetSingletonTag("SegmentEditor")
    return slicer.mrmlScene.AddNode(node)
