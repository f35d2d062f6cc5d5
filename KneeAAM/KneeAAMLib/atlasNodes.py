"""Atlases in the scene.

An atlas is a segmentation node of one knee's closed plates. The knee's label node refers to it, and
it refers in turn to everything that later steps make of it, so a saved scene keeps them together.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Array, Volume
from kneecart.labels.structures import STRUCTURES
from kneecart.workflows.appearance.steps import Correspondences
from KneeCommon.nodes import models, segments, volumes
from KneeCommon.nodes.labels import segmentMask
from KneeCommon.nodes.segments import SEGMENT_IDS
from KneeCommon.nodes.tables import writeTable
from KneeCommon.nodes.volumes import Node

ATLAS, INTENSITY, SIDE, REFERENCE = (
    f"KneeAAM.{n}" for n in ("atlas", "intensity", "side", "reference")
)
POINTS = "vtkMRMLMarkupsFiducialNode"
VISIBLE_KINDS = ("surface", "landmarks", "propagated")
GREEN, YELLOW, GREY = (0.1, 0.9, 0.2), (1.0, 0.9, 0.1), (0.8, 0.8, 0.8)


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
    return atlas


def readMasks(atlases: Sequence[Node], plate: str) -> dict[str, tuple[Volume, Side]]:
    """Read one plate of each atlas with its side, under names that are made unique."""
    masks: dict[str, tuple[Volume, Side]] = {}
    for number, atlas in enumerate(atlases, 1):
        if not atlas.GetAttribute(SIDE):
            raise KneeCartError(f"'{atlas.GetName()}' is no atlas. Build the atlases first.")
        if (mask := segmentMask(atlas, plate)) is None:
            raise KneeCartError(f"The {plate} of '{atlas.GetName()}' is empty.")
        name = atlas.GetName()
        masks[f"{name} ({number})" if name in masks else name] = mask, atlas.GetAttribute(SIDE)
    return masks


def landmarksOf(atlas: Node, plate: str) -> Node:
    """The point list of an atlas's landmarks on a plate, or `None`."""
    return atlas.GetNodeReference(f"KneeAAM.landmarks.{plate}")


def _derivedNode(atlas: Node, kind: str, plate: str, className: str) -> Node:
    """The node that an atlas refers to as `KneeAAM.<kind>.<plate>`, made if there is none."""
    return volumes.referencedOrNew(
        atlas, f"KneeAAM.{kind}.{plate}", className, f"{atlas.GetName()} {plate} {kind}"
    )


def showLandmarks(atlas: Node, plate: str, candidates: Array, picked: Array) -> Node:
    """Write an atlas's landmarks as a point list that can be edited, and return it.

    The candidates go into a second list, hidden and locked. Both are `(n, 3)` in LPS mm.
    """
    candidatesNode = models.writePoints(
        _derivedNode(atlas, "candidates", plate, POINTS), candidates, GREY, locked=True
    )
    candidatesNode.GetDisplayNode().SetPointLabelsVisibility(False)
    candidatesNode.SetDisplayVisibility(False)
    return models.writePoints(
        _derivedNode(atlas, "landmarks", plate, POINTS), picked, GREEN, locked=False
    )


def showCorrespondences(
    matches: Correspondences, atlases: Mapping[str, Node], plate: str, tableNode: Node
) -> Node:
    """Write each atlas's matched surface, warp and propagated landmarks, and return the table.

    An atlas that was left out as too worn loses those of an earlier run. The table refers to the
    reference atlas as `KneeAAM.reference`.
    """
    for name, atlas in atlases.items():
        if name not in matches.surfaces:
            for kind in ("surface", "warp", "propagated"):
                volumes.removeReferenced(atlas, f"KneeAAM.{kind}.{plate}")
            continue
        surface = _derivedNode(atlas, "surface", plate, "vtkMRMLModelNode")
        models.colourBy(
            models.writeMesh(surface, matches.surfaces[name], {"place": matches.colours}), "place"
        )
        models.writeWarp(
            _derivedNode(atlas, "warp", plate, "vtkMRMLGridTransformNode"), matches.warps[name]
        )
        models.writePoints(
            _derivedNode(atlas, "propagated", plate, POINTS),
            matches.propagated[name],
            YELLOW,
            locked=True,
        )
    tableNode.SetNodeReferenceID(REFERENCE, atlases[matches.reference].GetID())
    return writeTable(tableNode, matches.columns, matches.rows)


def showOnly(atlases: Sequence[Node], shown: Node, plate: str, plates: Sequence[str]) -> None:
    """Show one atlas with its surface and points on `plate`, and hide all else of the atlases.

    The knees lie over each other, so only one can be seen at a time. With `None`, all are hidden.
    """
    for atlas in atlases:
        atlas.GetDisplayNode().SetVisibility(atlas is shown)
        for key in plates:
            for kind in VISIBLE_KINDS:
                if node := atlas.GetNodeReference(f"KneeAAM.{kind}.{key}"):
                    node.SetDisplayVisibility(atlas is shown and key == plate)
