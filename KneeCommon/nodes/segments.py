"""Label maps to segmentation nodes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Volume
from kneecart.labels.doubt import DOUBT_TAG, Doubts
from kneecart.labels.structures import STRUCTURES
from kneecart.labels.terminology import ALGORITHM_TYPE_TAG, algorithm_tags, terminology_entry
from KneeCommon.nodes.layers import LABELMAP, orientedImage
from KneeCommon.nodes.volumes import Node

SEGMENT_IDS = [structure.key for structure in STRUCTURES.values()]


@dataclass(frozen=True)
class Segment:
    """How one label value appears in a segmentation."""

    label: int
    key: str
    """The segment's ID."""
    name: str
    colour: tuple[int, int, int]
    terminology: str = ""
    doubt: str = ""
    """A plate's `PlateDoubt` as text, with positions in the segmentation's local space."""


def kneeSegments(labels: Sequence[int], side: Side, doubts: Doubts | None = None) -> list[Segment]:
    """Describe the segments of the structures with these labels: names, colours, terms, doubts."""
    texts = {plate: doubt.to_text() for plate, doubt in (doubts or {}).items()}
    return [
        Segment(
            structure.label, structure.key, structure.name, structure.colour,
            terminology_entry(structure, side), texts.get(structure.label, ""),
        )
        for structure in (STRUCTURES[label] for label in labels)
    ]  # fmt: skip


def checkCanTake(segmentationNode: Node, segmentIDs: Collection[str], sourceNode: Node) -> None:
    """Refuse an output segmentation if writing `segmentIDs` would harm its other segments.

    `writeSegments` puts it under `sourceNode`'s transform and makes label maps its source
    representation, which would move or convert them.
    """
    if segmentationNode is None:
        return
    segmentation = segmentationNode.GetSegmentation()
    if set(segmentation.GetSegmentIDs()) <= set(segmentIDs):
        return
    name = segmentationNode.GetName()
    if segmentationNode.GetTransformNodeID() != sourceNode.GetTransformNodeID():
        raise KneeCartError(
            f"'{name}' has other segments and another parent transform than the input. "
            "Choose a new output."
        )
    if segmentation.GetSourceRepresentationName() != LABELMAP:
        raise KneeCartError(f"'{name}' holds surfaces, not label maps. Choose a new output.")


def writeSegments(
    labels: Volume, segments: Sequence[Segment], segmentationNode: Node, sourceNode: Node,
    replacing: Collection[str] = (),
) -> None:  # fmt: skip
    """Write labels that lie in `sourceNode`'s local space into a segmentation.

    Each of `segments` takes the voxels with its label value, and all share one layer. Segments with
    the same IDs, or with those in `replacing`, are removed first; the others stay.
    """
    image = orientedImage(labels.with_array(labels.array.astype(np.uint8, copy=False)))
    segmentation = segmentationNode.GetSegmentation()
    segmentationNode.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(segmentationNode):
        for key in set(segmentation.GetSegmentIDs()) & {*replacing, *(s.key for s in segments)}:
            segmentation.RemoveSegment(key)
        segmentation.SetSourceRepresentationName(LABELMAP)
        segmentationNode.SetAndObserveTransformNodeID(sourceNode.GetTransformNodeID())
        if sourceNode.GetScene() and sourceNode.IsA("vtkMRMLScalarVolumeNode"):
            segmentationNode.SetReferenceImageGeometryParameterFromVolumeNode(sourceNode)
            _putInStudyOf(sourceNode, segmentationNode)
        for description in segments:
            segment = slicer.vtkSegment()
            segment.SetName(description.name)
            segment.SetColor([channel / 255 for channel in description.colour])
            segment.SetLabelValue(description.label)
            if description.terminology:
                segment.SetTag(segment.GetTerminologyEntryTagName(), description.terminology)
            for tag, text in algorithm_tags():
                segment.SetTag(tag, text)
            if description.doubt:
                segment.SetTag(DOUBT_TAG, description.doubt)
            segment.AddRepresentation(LABELMAP, image)
            segmentation.AddSegment(segment, description.key)


def _putInStudyOf(volumeNode: Node, segmentationNode: Node) -> None:
    """Slicer exports to DICOM only what lies under a study, in its subject hierarchy."""
    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)
    scan, item = map(tree.GetItemByDataNode, (volumeNode, segmentationNode))
    if scan and item and tree.GetItemParent(item) == tree.GetSceneItemID():
        tree.SetItemParent(item, tree.GetItemParent(scan))


def markCorrected(segment: Any) -> None:
    """Record that a reader has changed a segment, as Segment Editor does and for DICOM export."""
    logic, kind = slicer.vtkSlicerSegmentationsModuleLogic, vtk.reference("")
    logic.SetSegmentStatus(segment, logic.InProgress)
    if segment.GetTag(ALGORITHM_TYPE_TAG, kind) and kind.get() == "AUTOMATIC":
        segment.SetTag(ALGORITHM_TYPE_TAG, "SEMIAUTOMATIC")


def showIn3D(segmentationNode: Node, shown: bool) -> None:
    """Make or drop the surfaces that the 3-D view draws."""
    if shown:
        segmentationNode.CreateClosedSurfaceRepresentation()
    elif segmentationNode.GetSegmentation().GetSourceRepresentationName() == LABELMAP:
        segmentationNode.RemoveClosedSurfaceRepresentation()
