"""Read segments and label maps from the scene."""

from dataclasses import replace

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from kneecart.errors import KneeCartError
from kneecart.image.resample import resample
from kneecart.image.volume import Grid, Volume
from kneecart.io.label_files import read_labels
from kneecart.labels.doubt import DOUBT_TAG, Doubts, doubts_from_texts
from kneecart.labels.naming import from_names
from kneecart.labels.numbering import LabelMap
from KneeCommon.nodes.reviews import readReviews, segmentTags
from KneeCommon.nodes.segments import LABELMAP
from KneeCommon.nodes.volumes import RAS_TO_LPS, Node, localGrid, scanOf, toWorld, volumeFromNode


def segmentMask(segmentationNode: Node, segmentID: str) -> Volume | None:
    """Read one segment as a boolean volume in the world, or `None` if it is empty.

    The grid is the one that Slicer stores the segment on, which may be cropped to its voxels.
    """
    segmentation = segmentationNode.GetSegmentation()
    if segmentation.GetSegment(segmentID or "") is None:
        raise KneeCartError(f"'{segmentationNode.GetName()}' has no segment '{segmentID}'.")
    if not segmentation.ContainsRepresentation(LABELMAP):
        segmentationNode.CreateBinaryLabelmapRepresentation()
    image, matrix = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    segmentationNode.GetBinaryLabelmapRepresentation(segmentID, image)
    if image.IsEmpty() or image.GetPointData().GetScalars() is None:
        return None
    image.GetImageToWorldMatrix(matrix)
    affine = toWorld(segmentationNode) @ RAS_TO_LPS @ slicer.util.arrayFromVTKMatrix(matrix)
    affine[:, 3] = affine @ [*image.GetExtent()[::2], 1]
    mask = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()) > 0
    return Volume(mask.reshape(image.GetDimensions()[::-1]), affine) if mask.any() else None


def enclosingGrid(*labelNodes: Node) -> Grid:
    """The first node's voxel grid, widened to hold all nodes' labels and their scans.

    The nodes are segmentations or label maps. A segmentation's scan counts because the edge of the
    field of view is where a structure may be cut off.
    """
    grids = []
    for node in labelNodes:
        if node.IsA("vtkMRMLVolumeNode"):
            grids.append(volumeFromNode(node).grid)
            continue
        masks = (segmentMask(node, key) for key in node.GetSegmentation().GetSegmentIDs())
        grids += [mask.grid for mask in masks if mask]
        if scan := scanOf(node):
            grids.append(localGrid(scan).moved(toWorld(scan)))
    if not grids:
        raise KneeCartError(f"'{labelNodes[0].GetName()}' is empty.")
    indices = grids[0].indices(np.vstack([grid.corners for grid in grids])).round()
    affine = grids[0].affine.copy()
    affine[:3, 3] = grids[0].points(indices.min(0))
    return Grid(tuple(int(n) + 1 for n in np.ptp(indices, axis=0)), affine)


def labelsFromNode(node: Node, scheme: str | None, grid: Grid) -> LabelMap:
    """Read a segmentation or label map volume as a knee's labels, on a grid in the world.

    Segments are recognised by their names. Failing that, and in a label map, the label values are
    read by the numbering `scheme`. The doubts and reviews in the segments' tags come along.
    """
    if node.IsA("vtkMRMLVolumeNode"):
        return read_labels(
            resample(volumeFromNode(node), grid, nearest=True), scheme, name=f"'{node.GetName()}'"
        )
    segmentation, values = node.GetSegmentation(), np.zeros(grid.shape, np.uint16)
    masks, numbers = [], []
    for segmentID in segmentation.GetSegmentIDs():
        segment, mask = segmentation.GetSegment(segmentID), segmentMask(node, segmentID)
        voxels = (
            resample(mask, grid, nearest=True).array.view(bool)
            if mask
            else np.zeros(grid.shape, bool)
        )
        masks.append((segment.GetName(), voxels))
        numbers.append(segment.GetLabelValue())
        values[voxels] = segment.GetLabelValue()
    name = f"'{node.GetName()}'"
    labels = from_names(masks, grid.affine, name, scheme, numbers) or read_labels(
        Volume(values, grid.affine), scheme, name=name
    )
    return replace(labels, doubts=_readDoubts(node), reviews=readReviews(node))


def _readDoubts(segmentationNode: Node) -> Doubts:
    """Read the plates' doubts from the segments' tags, and place them in the world."""
    texts = segmentTags(segmentationNode, DOUBT_TAG)
    doubts = doubts_from_texts(texts, f"'{segmentationNode.GetName()}'")
    return {plate: doubt.moved(toWorld(segmentationNode)) for plate, doubt in doubts.items()}
