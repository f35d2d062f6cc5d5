"""KneeFeatureDetect's self-test, which needs no download and no main window."""

from itertools import product

import numpy as np
import slicer
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from kneecart.image.volume import Array
from KneeCommon.nodes.volumes import Node
from KneeCommon.panels.selftest import PanelTest

SHAPE, SPACING = (44, 64, 90), (0.36, 0.45, 0.7)  # k, j, i; and mm along i, j, k
AXES = Rotation.from_euler("zyx", [30, -20, 50], degrees=True).as_matrix()
ORIGIN = np.array([40.0, -25, 12])  # RAS mm
FIRST, LAST = np.array([16, 26, 9]), np.array([55, 49, 20])  # the box's voxels, as i, j, k


class KneeFeatureDetectTest(PanelTest):
    """Find the faces and corners of a box, by the panel's buttons.

    The volume is oblique, its voxels and the box have three different sides, and the box lies off
    the middle. So a swapped or flipped axis, a lost spacing and a mix of RAS with LPS all fail.
    """

    def test_findsABoxsFacesAndCorners(self) -> None:
        """Edges cover the six faces and nothing else, and there are the eight corners."""
        volumeNode, ui = _addBox(), self.panel.ui
        ui.volumeSelector.setCurrentNode(volumeNode)

        self.click(ui.edgesButton)
        edges = slicer.util.arrayFromSegmentBinaryLabelmap(
            self.resultIn(ui.edgesSelector), "edges", volumeNode
        )
        voxels = np.argwhere(edges)[:, ::-1]
        depths = np.hstack([voxels - FIRST + 0.5, LAST + 0.5 - voxels]) * np.tile(SPACING, 2)
        self.assertGreater(np.bincount(depths.argmin(1), minlength=6).min(), 150)
        self.assertLess(np.abs(depths.min(1)).max(), 1)

        self.click(ui.cornersButton)
        lists = self.panel.logic.pointLists(self.resultIn(ui.tableSelector))
        found = np.vstack([slicer.util.arrayFromMarkupsControlPoints(n, True) for n in lists])
        corners = _toRAS(np.array(list(product(*zip(FIRST - 0.5, LAST + 0.5, strict=True)))))
        self.assertEqual(ui.cornersTable.rowCount, 8)
        self.assertLess(cdist(corners, found).min(1).max(), 1)
        self.delayDisplay("Test passed")


def _toRAS(indices: Array) -> Array:
    return ORIGIN + (indices * SPACING) @ AXES.T


def _addBox() -> Node:
    """Made by Slicer's own calls, so that a fault in our conversions cannot cancel itself."""
    array, ijkToRAS = np.zeros(SHAPE, np.float32), np.eye(4)
    array[tuple(map(slice, FIRST[::-1], LAST[::-1] + 1))] = 100
    ijkToRAS[:3] = np.column_stack([AXES * SPACING, ORIGIN])
    return slicer.util.addVolumeFromArray(array, ijkToRAS, "Box")
