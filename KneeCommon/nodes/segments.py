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
RESOURCES = Path(__file__).parents[2] / "Resources"


@dataclass(frozen=True)
class Segment:
    """How one label value appears in a segmentation."""

    label: int
    key: str
    name: str
    colour: tuple[int, int, int]
    terminology: str = ""
    doubt: str = ""


def kneeSegments(labels: Sequence[int], side: Side, doubts: Doubts | None = None) -> list[Segment]:
    """The segments of these structures of a knee."""
    texts = {plate: doubt.to_text() for plate, doubt in (doubts or {}).items()}
    return [
        Segment(
            s.label, s.key, s.name, s.colour, terminology_entry(s, side), texts.get(s.label, "")
        )
        for s in (STRUCTURES[label] for label in labels)
    ]


def loadTerminology() -> None:
    """Make our terms known to Slicer's terminology selector."""
    logic = slicer.modules.terminologies.logic()
    for file in sorted(RESOURCES.glob("KneeCartilage*.term.json")):
        logic.LoadContextFromFile(str(file))


def checkCanTake(segmentationNode: Node, keys: Collection[str], sourceNode: Node) -> None:
    """Refuse an output whose other segments would be moved or converted."""
    if segmentationNode is None:
        return
    segmentation = segmentationNode.GetSegmentation()
    if set(segmentation.GetSegmentIDs()) <= set(keys):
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
    """Put labels in a source node's own space into a segmentation, in place of `replacing`."""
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
