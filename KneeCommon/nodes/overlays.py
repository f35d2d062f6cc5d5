"""Lay a map such as T2 in colour over the scan in the slice views, one at a time."""

import numpy as np
import slicer

from kneecart.image.volume import Volume
from kneecart.report.palettes import Palette
from KneeCommon.nodes import models, volumes
from KneeCommon.nodes.volumes import Node

OVERLAY, UNFILLED = "KneeCartilage.Overlay", "KneeCartilage.Unfilled"


def addOverlay(name: str, values: Volume, palette: Palette, legend: str, beside: Node) -> Node:
    """Add a volume node that is transparent where `values` is NaN, and return it.

    The values lie in the local space of the node `beside`, whose transform it gets; without one, in
    the world.
    """
    node = volumes.addNode("vtkMRMLScalarVolumeNode", name)
    node.SetAttribute(OVERLAY, "true")
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetAutoWindowLevel(False)  # before the voxels come, since its histogram takes no NaN
    display.SetWindowLevelMinMax(palette.low, palette.high)
    display.SetAndObserveColorNodeID(models.colourNode(palette).GetID())
    display.SetThreshold(np.nanmin(values.array), np.nanmax(values.array))
    display.SetApplyThreshold(True)
    display.SetInterpolate(False)
    volumes.writeVolume(values, node, beside and beside.GetTransformNodeID())
    models.addLegend(display, palette, legend).SetVisibility3D(False)
    return node


def showOverlay(overlayNode: Node, labelNode: Node = None) -> None:
    """Make it the foreground. Meanwhile a segmentation has only outlines, which hide no colour."""
    hideOverlay()
    slicer.util.setSliceViewerLayers(foreground=overlayNode, foregroundOpacity=1)
    isSegmentation = labelNode is not None and labelNode.IsA("vtkMRMLSegmentationNode")
    display = labelNode.GetDisplayNode() if isSegmentation else None
    if display and display.GetVisibility2DFill():
        display.SetVisibility2DFill(False)
        display.SetAttribute(UNFILLED, "true")


def hideOverlay() -> None:
    """Undo `showOverlay`. A foreground that the user chose stays."""
    for layers in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        shown = slicer.mrmlScene.GetNodeByID(layers.GetForegroundVolumeID() or "")
        if shown and shown.GetAttribute(OVERLAY):
            layers.SetForegroundVolumeID(None)
    for display in slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode"):
        if display.GetAttribute(UNFILLED):
            display.SetVisibility2DFill(True)
            display.RemoveAttribute(UNFILLED)
