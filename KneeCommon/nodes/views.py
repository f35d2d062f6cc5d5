"""Take the views to a place. This needs only the scene, and so works without a main window."""

import numpy as np
import slicer
from numpy.typing import ArrayLike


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
