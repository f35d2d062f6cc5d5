"""An atlas is a segmentation node, which refers to all that later steps make of it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kneecart.errors import KneeCartError
from kneecart.image.orientation import Side
from kneecart.image.volume import Array, Volume
from kneecart.labels.structures import STRUCTURES
from KneeCommon.kneeLogic import SEGMENT_IDS
from KneeCommon.nodes import models, segments
from KneeCommon.nodes import volumes as nodes
from KneeCommon.nodes.labels import segmentMask
from KneeCommon.nodes.tables import writeTable
from KneeCommon.nodes.volumes import Node

ATLAS, INTENSITY, SIDE, REFERENCE = (
    f"KneeAAM.{n}" for n in ("atlas", "intensity", "side", "reference")
)
POINTS = "vtkMRMLMarkupsFiducialNode"
SHOWN = ("surface", "landmarks", "propagated")
GREEN, YELLOW, GREY = (0.1, 0.9, 0.2), (1.0, 0.9, 0.1), (0.8, 0.8, 0.8)


def showAtlas(
    volumeNode: Node, labelNode: Node, binary: Volume, intensity: Volume, side: Side
) -> Node:
    """In place of the atlas that these labels had."""
    name = f"{volumeNode.GetName()} atlas"
    atlas = models.referenced(labelNode, ATLAS, "vtkMRMLSegmentationNode", name)
    intensityNode = models.referenced(
        atlas, INTENSITY, "vtkMRMLScalarVolumeNode", f"{name} intensity"
    )
    present = [label for label in STRUCTURES if np.any(binary.array == label)]
    nodes.writeVolume(intensity, intensityNode)
    segments.writeSegments(
        binary, segments.kneeSegments(present, side), atlas, intensityNode, SEGMENT_IDS
    )
    atlas.SetAttribute(SIDE, side)
    return atlas


def masksOf(atlases: Sequence[Node], plate: str) -> dict[str, tuple[Volume, Side]]:
    """One plate of each, under a name of its own."""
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
    """Its point list, if it has one."""
    return atlas.GetNodeReference(f"KneeAAM.landmarks.{plate}")


def _own(atlas: Node, kind: str, plate: str, className: str) -> Node:
    return models.referenced(
        atlas, f"KneeAAM.{kind}.{plate}", className, f"{atlas.GetName()} {plate} {kind}"
    )


def showLandmarks(atlas: Node, plate: str, candidates: Array, picked: Array) -> Node:
    """The candidates are there too, hidden."""
    others = models.writePoints(
        _own(atlas, "candidates", plate, POINTS), candidates, GREY, locked=True
    )
    others.GetDisplayNode().SetPointLabelsVisibility(False)
    others.SetDisplayVisibility(False)
    return models.writePoints(_own(atlas, "landmarks", plate, POINTS), picked, GREEN, locked=False)


def showCorrespondences(
    found: Any, atlases: Mapping[str, Node], plate: str, tableNode: Node
) -> Node:
    """Fill the table, which refers to the reference atlas, and each atlas's nodes."""
    for name, atlas in atlases.items():
        if name not in found.surfaces:
            for kind in ("surface", "warp", "propagated"):
                models.removeReferenced(atlas, f"KneeAAM.{kind}.{plate}")
            continue
        surface = _own(atlas, "surface", plate, "vtkMRMLModelNode")
        models.colourBy(
            models.writeMesh(surface, found.surfaces[name], {"place": found.colours}), "place"
        )
        models.writeWarp(_own(atlas, "warp", plate, "vtkMRMLGridTransformNode"), found.warps[name])
        models.writePoints(
            _own(atlas, "propagated", plate, POINTS), found.propagated[name], YELLOW, locked=True
        )
    tableNode.SetNodeReferenceID(REFERENCE, atlases[found.reference].GetID())
    return writeTable(tableNode, found.columns, found.rows)


def showOnly(atlases: Sequence[Node], shown: Node, plate: str, plates: Sequence[str]) -> None:
    """Knees lie over each other, so one is seen at a time, or with `None` none."""
    for atlas in atlases:
        atlas.GetDisplayNode().SetVisibility(atlas is shown)
        for key in plates:
            for kind in SHOWN:
                if node := atlas.GetNodeReference(f"KneeAAM.{kind}.{key}"):
                    node.SetDisplayVisibility(atlas is shown and key == plate)
