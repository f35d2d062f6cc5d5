"""A segmentation's voxels as Slicer stores them: in layers, which segments share by value."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from kneecart.image.resample import resample
from kneecart.image.volume import Grid, Volume
from KneeCommon.nodes.volumes import RAS_TO_LPS, Node

LABELMAP = "Binary labelmap"


@dataclass(frozen=True, eq=False)
class Layer:
    """One label map, and the segments in it."""

    image: Any
    """The segmentation's own `vtkOrientedImageData`."""
    values: dict[str, int]
    """Each segment's value in it, by the segment's ID."""

    def volume(self) -> Volume | None:
        """The voxels in the node's local space, or `None` if there are none. It is not a copy."""
        scalars, matrix = self.image.GetPointData().GetScalars(), vtk.vtkMatrix4x4()
        if self.image.IsEmpty() or scalars is None:
            return None
        self.image.GetImageToWorldMatrix(matrix)
        affine = RAS_TO_LPS @ slicer.util.arrayFromVTKMatrix(matrix)
        affine[:, 3] = affine @ [*self.image.GetExtent()[::2], 1]
        array = numpy_support.vtk_to_numpy(scalars)
        return Volume(array.reshape(self.image.GetDimensions()[::-1]), affine)

    def onGrid(self, grid: Grid) -> Volume:
        """The voxels on a grid in the local space; a copy only if that is not their own."""
        if (volume := self.volume()) is None:
            kind = np.min_scalar_type(max(self.values.values()))
            return Volume(np.zeros(grid.shape, kind), grid.affine)
        return volume if volume.grid.matches(grid) else resample(volume, grid, nearest=True)

    def widenTo(self, grid: Grid) -> Volume:
        """Store the layer, which Slicer may have cropped, on a grid. Gives the voxels to change."""
        volume = self.volume()
        if volume is None or not volume.grid.matches(grid):
            self.image.ShallowCopy(orientedImage(self.onGrid(grid)))
        return self.onGrid(grid)


def segmentsOf(segmentationNode: Node) -> dict[str, Any]:
    """A segmentation's segments by their IDs, in their order."""
    segmentation = segmentationNode.GetSegmentation()
    return {key: segmentation.GetSegment(key) for key in segmentation.GetSegmentIDs()}


def layersOf(segmentationNode: Node) -> list[Layer]:
    """A segmentation's layers. One that holds only surfaces gets label maps first."""
    segmentation = segmentationNode.GetSegmentation()
    layers: dict[Any, Layer] = {}
    if segmentation.GetNumberOfSegments() and not segmentation.ContainsRepresentation(LABELMAP):
        segmentationNode.CreateBinaryLabelmapRepresentation()
    for key, segment in segmentsOf(segmentationNode).items():
        image = segment.GetRepresentation(LABELMAP) or slicer.vtkOrientedImageData()
        layers.setdefault(image, Layer(image, {})).values[key] = segment.GetLabelValue()
    return list(layers.values())


def orientedImage(labels: Volume) -> Any:
    """Copy labels into the kind of image that a segmentation holds."""
    image = slicer.vtkOrientedImageData()
    image.SetDimensions(labels.array.shape[::-1])
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(RAS_TO_LPS @ labels.affine))
    scalars = numpy_support.numpy_to_vtk(labels.array.ravel(), True)
    scalars.SetName("ImageScalars")  # or else Slicer's DICOM SEG export takes it for empty
    image.GetPointData().SetScalars(scalars)
    return image
