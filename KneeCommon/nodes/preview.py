"""Show a method's first, coarse outlines in the slice views while it goes on."""

import numpy as np
import slicer

from kneecart.image.volume import Volume
from kneecart.labels.structures import STRUCTURES
from KneeCommon.nodes.segments import Segment, writeSegments
from KneeCommon.nodes.volumes import Node

NAME = "Preview"
OFFSET = 100  # of its label values, so that they mean nothing in any numbering


class Preview:
    """A segmentation that must never pass for a result.

    No selector lists it, it is not saved with the scene, and neither the names nor the
    values of its segments tell a structure, so that it cannot be measured.
    """

    def __init__(self) -> None:
        self._nodes: list[Node] = []

    def show(self, labels: Volume | None) -> None:
        """Replace what is shown with these labels, which lie in the world. `None` removes it."""
        while self._nodes:
            if (node := self._nodes.pop(0)).GetScene():
                slicer.mrmlScene.RemoveNode(node)
        if labels is None:
            return
        self._nodes = [slicer.vtkMRMLSegmentationDisplayNode(), slicer.vtkMRMLSegmentationNode()]
        for node in self._nodes:
            node.SetName(NAME)
            node.SetHideFromEditors(True)
            node.SetSaveWithScene(False)
            slicer.mrmlScene.AddNode(node)
        display, node = self._nodes
        display.SetVisibility2DFill(False)
        display.SetVisibility3D(False)
        node.SetAndObserveDisplayNodeID(display.GetID())
        segments = [
            Segment(OFFSET + label, f"{NAME}_{label}", NAME, structure.colour)
            for label, structure in STRUCTURES.items()
        ]
        values = labels.with_array(np.where(labels.array > 0, OFFSET + labels.array, 0))
        writeSegments(values, segments, node, sourceNode=node)  # so it gets no parent transform
