"""What the detectors work on, read from the scene."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer

from kneecart.errors import KneeCartError
from kneecart.image.masks import crop_to_mask
from kneecart.image.volume import Array, Volume
from KneeCommon.nodes import volumes
from KneeCommon.nodes.labels import segmentMask
from KneeCommon.nodes.volumes import Node


@dataclass(frozen=True)
class Source:
    """A volume, a segment's shape, or with both the volume masked by it; perhaps inside an ROI."""

    volumeNode: Node = None
    segmentationNode: Node = None
    segmentID: str = ""
    roiNode: Node = None

    @property
    def node(self) -> Node:
        """The node whose grid and parent transform the results take."""
        return self.volumeNode or self.segmentationNode

    @property
    def name(self) -> str:
        """The volume's name, or else the segment's, for naming results."""
        if self.volumeNode:
            return self.volumeNode.GetName()
        return self.segmentationNode.GetSegmentation().GetSegment(self.segmentID).GetName()

    def arguments(self, largestSigma: float) -> dict[str, Any]:
        """Read the keywords `scan`, `mask` and `roi` of `kneecart.edges` and `kneecart.corners`.

        They are placed in the world. `largestSigma`, in mm, says how much empty space the filters
        need around a segment that is itself the input.
        """
        if self.node is None:
            raise KneeCartError("Choose a volume, a segment, or both.")
        volumes.checkOneSpace(self.volumeNode, self.segmentationNode, self.roiNode)
        mask = segmentMask(self.segmentationNode, self.segmentID) if self.segmentationNode else None
        if self.segmentationNode and mask is None:
            raise KneeCartError("The segment is empty.")
        roi = _boxMatrix(self.roiNode) if self.roiNode else None
        if mask and not self.volumeNode:
            return {"scan": _padForFiltering(mask, largestSigma), "roi": roi}
        return {"scan": volumes.volumeFromNode(self.volumeNode), "mask": mask, "roi": roi}


def _padForFiltering(mask: Volume, largestSigma: float) -> Volume:
    """Slicer may store a segment cut to its voxels; its outside must be there to be seen."""
    tight = crop_to_mask(mask, 0)
    room = min(8 * largestSigma, np.max(tight.grid.spacing * tight.array.shape))
    return crop_to_mask(tight, np.ceil(room / tight.grid.spacing).astype(int) + 6)


def _boxMatrix(roiNode: Node) -> Array:
    """4 x 4, from the cube of side 1 about the origin to the ROI in the world, in LPS."""
    toNode = slicer.util.arrayFromVTKMatrix(roiNode.GetObjectToNodeMatrix())
    return volumes.toWorld(roiNode) @ volumes.RAS_TO_LPS @ toNode @ np.diag([*roiNode.GetSize(), 1])
