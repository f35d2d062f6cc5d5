"""Label maps to segmentation nodes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import slicer
import vtk
from vtk.util import numpy_support

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Volume
from kneecart.labels.doubt import DOUBT_TAG, Doubts
from kneecart.labels.structures import STRUCTURES
from kneecart.labels.terminology import terminology_entry
from KneeCommon.nodes.volumes import RAS_TO_LPS, Node

LABELMAP = "Binary labelmap"
SEGMENT_IDS = [structure.key for structure in STRUCTURES.values()]
RESOURCES = Path(__file__).parents[2] / "Resources"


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


def loadTerminology() -> None:
    """Make our terms known to Slicer's terminology selector."""
    logic = slicer.modules.terminologies.logic()
    for file in sorted(RESOURCES.glob("KneeCartilage*.term.json")):
        logic.LoadContextFromFile(str(file))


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
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(labels.array.shape[::-1])
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(RAS_TO_LPS @ labels.affine))
    image.GetPointData().SetScalars(
        numpy_support.numpy_to_vtk(labels.array.ravel(), True, vtk.VTK_UNSIGNED_CHAR)
    )
    segmentation = segmentationNode.GetSegmentation()
    segmentationNode.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(segmentationNode):
        for key in set(segmentation.GetSegmentIDs()) & {*replacing, *(s.key for s in segments)}:
            segmentation.RemoveSegment(key)
        segmentation.SetSourceRepresentationName(LABELMAP)
        segmentationNode.SetAndObserveTransformNodeID(sourceNode.GetTransformNodeID())
        if sourceNode.GetScene() and sourceNode.IsA("vtkMRMLScalarVolumeNode"):
            segmentationNode.SetReferenceImageGeometryParameterFromVolumeNode(sourceNode)
        for description in segments:
            segment = slicer.vtkSegment()
            segment.SetName(description.name)
            segment.SetColor([channel / 255 for channel in description.colour])
            segment.SetLabelValue(description.label)
            if description.terminology:
                segment.SetTag(segment.GetTerminologyEntryTagName(), description.terminology)
            if description.doubt:
                segment.SetTag(DOUBT_TAG, description.doubt)
            segment.AddRepresentation(LABELMAP, image)
            segmentation.AddSegment(segment, description.key)


def showIn3D(segmentationNode: Node, shown: bool) -> None:
    """Make or drop the surfaces that the 3-D view draws."""
    if shown:
        segmentationNode.CreateClosedSurfaceRepresentation()
    elif segmentationNode.GetSegmentation().GetSourceRepresentationName() == LABELMAP:
        segmentationNode.RemoveClosedSurfaceRepresentation()
