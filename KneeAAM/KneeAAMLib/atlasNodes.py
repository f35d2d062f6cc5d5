"""Atlases in the scene.

An atlas is a segmentation node of one knee's closed plates. The knee's label node refers to it, and
it refers in turn to everything that later steps make of it, so a saved scene keeps them together.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import slicer

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Volume
from kneecart.labels.structures import STRUCTURES
from kneecart.workflows.appearance.steps import Correspondences, Masks
from KneeCommon.nodes import models, segments, volumes
from KneeCommon.nodes.labels import segmentMask
from KneeCommon.nodes.segments import SEGMENT_IDS
from KneeCommon.nodes.tables import writeTable
from KneeCommon.nodes.volumes import Node
from KneeCommon.plates import PLATE_LABELS

ATLAS, INTENSITY, SIDE, REFERENCE = (
    f"KneeAAM.{n}" for n in ("atlas", "intensity", "side", "reference")
)
POINTS = "vtkMRMLMarkupsFiducialNode"
MATCH_KINDS = ("surface", "warp", "propagated")
YELLOW = (1.0, 0.9, 0.1)


def showAtlas(
    volumeNode: Node, labelNode: Node, binary: Volume, intensity: Volume, side: Side
) -> Node:
    """Write a knee's atlas, in place of the one that `labelNode` had, and return its node."""
    name = f"{volumeNode.GetName()} atlas"
    atlas = volumes.referencedOrNew(labelNode, ATLAS, "vtkMRMLSegmentationNode", name)
    intensityNode = volumes.referencedOrNew(
        atlas, INTENSITY, "vtkMRMLScalarVolumeNode", f"{name} intensity"
    )
    present = [label for label in STRUCTURES if np.any(binary.array == label)]
    volumes.writeVolume(intensity, intensityNode)
    segments.writeSegments(
        binary, segments.kneeSegments(present, side), atlas, intensityNode, SEGMENT_IDS
    )
    atlas.SetAttribute(SIDE, side)
    _forgetMatches(atlas)
    return atlas


def _forgetMatches(rebuilt: Node) -> None:
    """Remove what was matched onto an atlas's old shape, or from it as the reference."""
    for atlas in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        for plate in PLATE_LABELS:
            warp = derivedNode(atlas, "warp", plate)
            if atlas is rebuilt or (warp and warp.GetNodeReference(REFERENCE) is rebuilt):
                _removeMatch(atlas, plate)
    for table in slicer.util.getNodesByClass("vtkMRMLTableNode"):
        if table.HasNodeReferenceID(ATLAS, rebuilt.GetID()):
            table.RemoveAllColumns()


def _removeMatch(atlas: Node, plate: str) -> None:
    for kind in MATCH_KINDS:
        volumes.removeReferenced(atlas, f"KneeAAM.{kind}.{plate}")


def readMasks(atlases: Sequence[Node], plate: str) -> tuple[dict[str, Node], Masks]:
    """The atlases that have a plate, and its mask and side in each, under unique names."""
    nodes: dict[str, Node] = {}
    masks: dict[str, tuple[Volume, Side]] = {}
    for number, atlas in enumerate(atlases, 1):
        if not atlas.GetAttribute(SIDE):
            raise KneeCartError(f"'{atlas.GetName()}' is no atlas. Build the atlases first.")
        if atlas.GetSegmentation().GetSegment(plate) and (mask := segmentMask(atlas, plate)):
            name = atlas.GetName()
            name = f"{name} ({number})" if name in masks else name
            nodes[name], masks[name] = atlas, (mask, atlas.GetAttribute(SIDE))
    if not masks:
        raise KneeCartError(f"The {plate} is empty in every atlas.")
    return nodes, masks


def derivedNode(atlas: Node, kind: str, plate: str) -> Node:
    """The node that an atlas refers to as `KneeAAM.<kind>.<plate>`, or `None`."""
    return atlas.GetNodeReference(f"KneeAAM.{kind}.{plate}")


def derivedOrNew(atlas: Node, kind: str, plate: str, className: str) -> Node:
    """The `derivedNode`, made if there is none."""
    return volumes.referencedOrNew(
        atlas, f"KneeAAM.{kind}.{plate}", className, f"{atlas.GetName()} {plate} {kind}"
    )


def showCorrespondences(
    matches: Correspondences, atlases: Sequence[Node], named: Mapping[str, Node], plate: str,
    tableNode: Node,
) -> Node:  # fmt: skip
    """Write each atlas's matched surface, warp and propagated landmarks, and return the table.

    `named` are the atlases under the names that `matches` has. One that was left out loses its
    match of an earlier run. The table and the warps refer to the reference as `KneeAAM.reference`.
    """
    matched = {named[name]: name for name in matches.surfaces}
    referenceID = named[matches.reference].GetID()
    tableNode.RemoveNodeReferenceIDs(ATLAS)
    for atlas in atlases:
        if (name := matched.get(atlas)) is None:
            _removeMatch(atlas, plate)
            continue
        surface = derivedOrNew(atlas, "surface", plate, "vtkMRMLModelNode")
        models.writeMesh(surface, matches.surfaces[name], {"place": matches.colours})
        models.colourBy(surface, "place")
        warp = derivedOrNew(atlas, "warp", plate, "vtkMRMLGridTransformNode")
        models.writeWarp(warp, matches.warps[name]).SetNodeReferenceID(REFERENCE, referenceID)
        points = derivedOrNew(atlas, "propagated", plate, POINTS)
        models.writePoints(points, matches.propagated[name], YELLOW, locked=True)
        tableNode.AddNodeReferenceID(ATLAS, atlas.GetID())
    tableNode.SetNodeReferenceID(REFERENCE, referenceID)
    return writeTable(tableNode, matches.columns, matches.rows)


def showOnly(atlases: Sequence[Node], shown: Node, plate: str, candidates: bool) -> None:
    """Show one atlas with its surface and points on `plate`, and hide all else of the atlases.

    The knees lie over each other, so only one can be seen at a time. With `None`, all are hidden.
    """
    wanted = {"surface": True, "landmarks": True, "propagated": True, "candidates": candidates}
    for atlas in atlases:
        atlas.GetDisplayNode().SetVisibility(atlas is shown)
        for key in PLATE_LABELS:
            for kind, visible in wanted.items():
                if node := derivedNode(atlas, kind, key):
                    node.SetDisplayVisibility(atlas is shown and key == plate and visible)
