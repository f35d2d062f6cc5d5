"""The logic's steps from training knees to a model file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import slicer

from KneeAAMLib import atlasNodes, landmarkNodes
from KneeAAMLib.atlasNodes import derivedNode
from kneecart.errors import KneeCartError
from kneecart.image.volume import Array
from kneecart.methods.aam.settings import AamTraining
from kneecart.workflows.appearance.steps import build_atlases, find_correspondences, find_landmarks
from kneecart.workflows.child_process import Call
from KneeCommon.jobs.actions import Steps, action, stepsOf
from KneeCommon.kneeLogic import SAMPLE_LABELS, KneeLogic
from KneeCommon.nodes import models, volumes
from KneeCommon.nodes.inputs import NodePairs, pairName, pairsFromNodes
from KneeCommon.nodes.volumes import Node
from KneeCommon.plates import PLATE_LABELS, plateLabel


class AtlasLogic(KneeLogic):
    """Atlases, landmarks, correspondences and training."""

    @action
    def loadSamples(self, count: int = 4) -> Steps[list[tuple[Node, Node]]]:
        """Simulate different knees, and return each one's volume and segmentation node."""
        pairs = []
        for _ in range(count):
            volumeNode = yield from stepsOf(self.loadSample, seed=None, withLabels=True)
            labelNode = volumeNode.GetNodeReference(SAMPLE_LABELS)
            labelNode.GetDisplayNode().SetVisibility(False)
            pairs.append((volumeNode, labelNode))
        return pairs

    @action
    def buildAtlases(
        self, pairs: NodePairs, plate: str | None = None, *, closing: float = AamTraining().closing,
        scheme: str | None = None,
    ) -> Steps[list[Node]]:  # fmt: skip
        """Make an atlas of each knee by closing its plates, and return their segmentation nodes.

        `closing` is the radius in mm. Each atlas refers to its intensity atlas, the scan inside
        `plate` or inside all plates, as `KneeAAM.intensity`. An atlas that is built again loses its
        correspondences. Its landmarks are picked anew, unless the user has edited them.
        """
        built = yield Call(
            build_atlases,
            pairs=pairsFromNodes(pairs, scheme),
            plate=plateLabel(plate) if plate else None,
            closing=closing,
        )
        earlier = [labelNode.GetNodeReference(atlasNodes.ATLAS) for _, labelNode in pairs]
        renewed = {}
        for key, label in PLATE_LABELS.items():
            for atlas, (binary, _, side) in zip(earlier, built, strict=True):
                if atlas and self.hasLandmarks([atlas], key):
                    mask = binary.with_array(binary.array == label)
                    masks = {atlas.GetName(): (mask, side)} if mask.array.any() else {}
                    renewed[atlas, key] = yield Call(find_landmarks, masks, label)
        atlases = [atlasNodes.showAtlas(*pair, *a) for pair, a in zip(pairs, built, strict=True)]
        for (atlas, key), picked in renewed.items():
            landmarkNodes.renew(atlas, key, picked)
        return atlases

    def atlasesOf(self, pairs: NodePairs) -> list[Node]:
        """The atlases that `buildAtlases` made of these knees, as far as they have one."""
        atlases = (labelNode.GetNodeReference(atlasNodes.ATLAS) for _, labelNode in pairs)
        return [atlas for atlas in atlases if atlas]

    def showAtlas(
        self, atlases: Sequence[Node], shown: Node, plate: str = "FC", *, candidates: bool = False
    ) -> None:
        """Show one of the atlases over its intensity atlas, and hide the others; `None` hides all.

        Of its landmarks and matched surfaces, those of `plate` are shown. With `candidates`, so are
        the Harris corners that landmarks snap to.
        """
        atlasNodes.showOnly(atlases, shown, plate, candidates)
        if shown:
            intensityNode = shown.GetNodeReference(atlasNodes.INTENSITY)
            slicer.util.setSliceViewerLayers(background=intensityNode, fit=True)

    def hasLandmarks(self, atlases: Sequence[Node], plate: str = "FC") -> bool:
        """Whether `findLandmarks` would replace a point list, which the user may have edited."""
        return any(derivedNode(atlas, "landmarks", plate) for atlas in atlases)

    @action
    def findLandmarks(self, atlases: Sequence[Node], plate: str = "FC") -> Steps[list[Node]]:
        """Pick landmarks on each atlas that has the plate, and return their editable point lists.

        An atlas refers to them as `KneeAAM.landmarks.<plate>`, and to the Harris corners among
        which they were picked as `KneeAAM.candidates.<plate>`.
        """
        label = plateLabel(plate)
        named, masks = atlasNodes.readMasks(atlases, plate)
        picked = yield Call(find_landmarks, masks, label)
        lists = []
        for atlas, (candidates, landmarks) in zip(named.values(), picked, strict=True):
            landmarkNodes.showCandidates(atlas, plate, candidates)
            lists.append(landmarkNodes.showLandmarks(atlas, plate, landmarks))
        return lists

    def snapLandmarks(self, atlas: Node, plate: str = "FC") -> None:
        """Move each landmark that is within 2 mm of a candidate onto it, where it would count."""
        landmarkNodes.snap(atlas, plate)

    @action
    def findCorrespondences(
        self, atlases: Sequence[Node], plate: str = "FC", reference: Node = None,
        tableNode: Node = None,
    ) -> Steps[Node]:  # fmt: skip
        """Match a reference, by default the most typical atlas, with all; return a table.

        Each atlas then refers to its coloured `KneeAAM.surface.<plate>`, the grid transform
        `KneeAAM.warp.<plate>` from the reference, and `KneeAAM.propagated.<plate>`. One whose plate
        is empty or too worn gets none of these, and no row.
        """
        label = plateLabel(plate)
        named, masks = atlasNodes.readMasks(atlases, plate)
        if reference and reference not in named.values():
            fault = f"has no {plate}" if reference in atlases else "is not one of the atlases"
            raise KneeCartError(f"The reference '{reference.GetName()}' {fault}.")
        lists = {name: derivedNode(node, "landmarks", plate) for name, node in named.items()}
        matches = yield Call(
            find_correspondences, masks, label,
            reference=next((name for name, node in named.items() if node is reference), None),
            landmarks={name: models.pointsFromNode(node) for name, node in lists.items() if node},
        )  # fmt: skip
        tableNode = volumes.existingOrNew(tableNode, "vtkMRMLTableNode", f"{plate} correspondences")
        return atlasNodes.showCorrespondences(matches, atlases, named, plate, tableNode)

    def referenceOf(self, tableNode: Node) -> Node:
        """The atlas that was the reference in a table of `findCorrespondences`."""
        return tableNode.GetNodeReference(atlasNodes.REFERENCE)

    def editedLandmarks(self, atlas: Node) -> dict[str, Array]:
        """By plate, the landmarks `(n, 3)` in LPS mm of an atlas's lists that a user has edited."""
        edits = {plate: landmarkNodes.editedLandmarks(atlas, plate) for plate in PLATE_LABELS}
        return {plate: points for plate, points in edits.items() if points is not None}

    @action
    def trainWithReference(
        self, /, method: str, output: Path | str, pairs: NodePairs, reference: Node = None, *,
        settings: Mapping[str, Any] | None = None, **options: Any,
    ) -> Steps[Path]:  # fmt: skip
        """`train` an `aam` or `hybrid` model with the reference and the landmarks in the scene.

        `reference` is the atlas, or the label node, of one of the `pairs`; by default, each plate's
        most typical atlas. A plate takes its landmarks from the reference if they were edited
        there, or else from the first atlas on which they were, or else gets automatic ones.
        """
        chosen: dict[str, Any] = {}
        for index, (volumeNode, labelNode) in enumerate(pairs):
            name, atlas = pairName(index, volumeNode), labelNode.GetNodeReference(atlasNodes.ATLAS)
            if reference and reference in (labelNode, atlas):
                chosen["reference"] = name
            if atlas and (edits := self.editedLandmarks(atlas)):
                byLabel = {plateLabel(plate): points for plate, points in edits.items()}
                chosen.setdefault("landmarks", {})[name] = byLabel
        if reference and "reference" not in chosen:
            raise KneeCartError(f"The reference '{reference.GetName()}' is no training knee's.")
        settings = {**chosen, **(settings or {})}
        return (yield from stepsOf(self.train, method, output, pairs, settings=settings, **options))
