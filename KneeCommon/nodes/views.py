"""Take the views to a place. This needs only the scene, and so works without a main window."""

from collections.abc import Iterable

import numpy as np
import slicer
from numpy.typing import ArrayLike

from kneecart.image.volume import Array
from KneeCommon.nodes.volumes import Node


def centreSlices(position: ArrayLike) -> None:
    """Centre every slice view on a position in RAS mm, and mark it with the crosshair."""
    ras = np.asarray(position, float).tolist()
    for sliceNode in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        sliceNode.JumpSliceByCentering(*ras)
    for crosshair in slicer.util.getNodesByClass("vtkMRMLCrosshairNode"):
        crosshair.SetCrosshairRAS(ras)
        if crosshair.GetCrosshairMode() == crosshair.NoCrosshair:
            crosshair.SetCrosshairMode(crosshair.ShowSmallBasic)


def centreCameras(position: ArrayLike) -> None:
    """Move every 3-D view's camera sideways, until it looks at a position in RAS mm."""
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        shift = np.subtract(position, camera.GetFocalPoint())
        with slicer.util.NodeModify(camera):
            camera.SetPosition((camera.GetPosition() + shift).tolist())
            camera.SetFocalPoint(np.asarray(position, float).tolist())
        camera.ResetClippingRange()


def boundsOf(nodes: Iterable[Node]) -> Array:
    """The lowest and the highest corner `(2, 3)` of the box around some nodes, in RAS mm."""
    corners = []
    for node in nodes:
        node.GetRASBounds(bounds := [0.0] * 6)
        corners += [bounds[::2], bounds[1::2]]
    return np.array([np.min(corners, 0), np.max(corners, 0)])


def faceFront(bounds: Array) -> None:
    """Let every 3-D view look from the front at a box of `boundsOf`, from where it just fits."""
    middle, (width, depth, height) = bounds.mean(0), bounds[1] - bounds[0]
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        half = max(width, height) / 2
        distance = half / np.tan(np.radians(camera.GetViewAngle() / 2)) + depth / 2
        with slicer.util.NodeModify(camera):
            camera.SetPosition((middle + np.array([0, distance, 0])).tolist())
            camera.SetFocalPoint(middle.tolist())
            camera.SetViewUp([0, 0, 1])
            camera.SetParallelScale(half)
        camera.ResetClippingRange()
