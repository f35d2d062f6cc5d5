"""The logic of the worklist: take a batch's knees into the scene one by one, and save them back.

The engine's side is slow to import and needs packages that Slicer may lack, so it is imported late.
"""
# ruff: noqa: PLC0415

import json
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer

from kneecart.errors import KneeCartError
from kneecart.workflows.child_process import Call
from KneeCartilageSegLib import staleness
from KneeCartilageSegLib.parts import partsOf
from KneeCartilageSegLib.places import placeFromJson, writePlaces
from KneeCartilageSegLib.relaxLogic import PLACED, RelaxLogic, addMapNode
from KneeCommon.jobs.actions import Steps, action, stepsOf
from KneeCommon.jobs.packages import BATCH_PACKAGES, ensurePackages
from KneeCommon.nodes import results, volumes
from KneeCommon.nodes.volumes import Node

if TYPE_CHECKING:
    from kneecart.workflows.batch.entries import Entry
    from kneecart.workflows.batch.running import BatchResult
    from kneecart.workflows.review.worklist import Worklist

CASE = "KneeCartilage.Case"
"""The attribute that ties a segmentation to its case, also in a scene that is saved half-way."""


class WorklistLogic(RelaxLogic):
    """Part of `KneeCartilageSegLogic`. `folder` is the output of a batch."""

    def worklist(self, folder: Path | str) -> "Worklist":
        """Where each knee stands, with those that need a look first. Nothing is written."""
        ensurePackages(BATCH_PACKAGES)
        from kneecart.workflows.review.worklist import read_worklist

        return read_worklist(folder)

    @action
    def openKnee(
        self, folder: Path | str, case: str | None = None, *, reader: str | None = None,
        skip: Collection[str] = (),
    ) -> Steps[Node]:  # fmt: skip
        """Load a case's scan, `maps` and segmentation with its `places`; return the segmentation.

        Without a `case`, it is the most doubtful knee that needs a look, is not open with another
        reader, and is not named in `skip`. If there is none, the result is `None`.
        """
        worklist = self.worklist(folder)
        entry = _entryNamed(worklist, case) if case else worklist.next_knee(reader, skip)
        if entry is None:
            return None
        from KneeCommon.jobs.childCalls import fetchCase

        with _workingCopy() as copy:
            scan, maps, checkout = yield Call(fetchCase, worklist.folder, entry, copy, reader)
            node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(copy))
        if node is None:
            raise KneeCartError(f"Slicer could not load the segmentation of {entry.name}.")
        slicer.mrmlScene.RemoveNode(node.GetStorageNode())  # it names the copy, which is gone
        node.SetName(slicer.mrmlScene.GenerateUniqueName(f"{entry.name} segmentation"))
        results.fillBonesFaintly(node)
        if scan:
            volumeNode = volumes.addNode("vtkMRMLScalarVolumeNode", entry.name)
            volumes.writeVolume(scan.volume, volumeNode)
            volumeNode.SetAttribute(CASE, entry.name)
            node.SetReferenceImageGeometryParameterFromVolumeNode(volumeNode)
            slicer.util.setSliceViewerLayers(background=volumeNode, fit=True)
        for name, values in maps.items():
            mapNode = addMapNode(name, values, node, None)
            mapNode.SetAttribute(CASE, entry.name)
            mapNode.SetAttribute(PLACED, "true")
            self.addMap(node, name, mapNode)
        writePlaces(node, map(placeFromJson, entry.places))
        folder = str(worklist.folder.resolve())
        _note(node, folder=folder, case=entry.name, side=entry.side, version=checkout.version)
        return node

    @action
    def saveKnee(
        self, segmentationNode: Node, *, replaceOthers: bool = False, overwrite: bool = False
    ) -> Steps["BatchResult"]:
        """Save a knee of `openKnee` back, measure it, and write the study's tables anew.

        If another reader has saved it meanwhile, `ReviewConflictError` is raised, unless
        `replaceOthers` is set. Either way the case's folder keeps both versions. Tables that were
        edited are replaced only with `overwrite`.
        """
        self._checkIn(segmentationNode, self.hasUnsavedWork(segmentationNode), replaceOthers)
        folder = self.caseOf(segmentationNode)["folder"]
        return (yield from stepsOf(self.updateStudy, folder, overwrite=overwrite))

    @action
    def updateStudy(self, folder: Path | str, *, overwrite: bool = False) -> Steps["BatchResult"]:
        """Measure the knees that were saved and not yet measured, and write the tables anew."""
        ensurePackages(BATCH_PACKAGES)
        from kneecart.workflows.review.checkout import update_study

        return (yield Call(update_study, folder, overwrite=overwrite))

    def closeKnee(self, segmentationNode: Node) -> None:
        """Free a knee of `openKnee` for other readers, and remove it and its maps from the scene.

        Nothing is saved.
        """
        try:
            self._checkIn(segmentationNode, changed=False)
        except KneeCartError:
            if not self.caseOf(segmentationNode):
                raise  # otherwise the folder is gone or read-only, which must not keep it open
        scan, tables = volumes.scanOf(segmentationNode), staleness.tablesOf(segmentationNode)
        results.forgetReview(segmentationNode)
        parts = [node for table in tables for node in partsOf(table).values()]
        images = (*self.maps(segmentationNode).values(), scan)
        loaded = [node for node in images if node and node.GetAttribute(CASE)]
        for node in [*parts, *tables, segmentationNode, *loaded]:
            slicer.mrmlScene.RemoveNode(node)

    def caseOf(self, labelNode: Node) -> dict[str, Any]:
        """The `folder`, `case` and `side` of a knee of `openKnee`. It is empty for other nodes."""
        return json.loads((labelNode and labelNode.GetAttribute(CASE)) or "{}")

    def hasUnsavedWork(self, segmentationNode: Node) -> bool:
        """Whether a knee of `openKnee` was edited or judged since it was opened or saved."""
        saved = self.caseOf(segmentationNode).get("fingerprint")
        return saved is not None and saved != staleness.fingerprint(segmentationNode)

    def _checkIn(self, node: Node, changed: bool, replaceOthers: bool = False) -> None:
        if not (case := self.caseOf(node)):
            raise KneeCartError("This segmentation was not opened from a worklist.")
        entry = _entryNamed(worklist := self.worklist(case["folder"]), case["case"])
        from kneecart.workflows.batch.records import file_digest
        from kneecart.workflows.review.checkout import Checkout, check_in

        with _workingCopy() as copy:
            storage = slicer.vtkMRMLSegmentationStorageNode()
            storage.SetFileName(str(copy))
            if not storage.WriteData(node):
                raise KneeCartError(f"Slicer could not write {copy}. Is the disk full?")
            saved = "" if changed else file_digest(copy)
            checkout = Checkout(worklist.folder, entry, copy, case["version"], saved)
            version = check_in(checkout, overwrite=replaceOthers).version
        if changed:
            _note(node, **case | {"version": version})


def _entryNamed(worklist: "Worklist", case: str) -> "Entry":
    if entry := next((entry for entry in worklist if entry.name == case), None):
        return entry
    raise KneeCartError(f"{worklist.folder} has no `case` '{case}'. Give its name as in study.csv.")


def _note(node: Node, **case: Any) -> None:
    node.SetAttribute(CASE, json.dumps(case | {"fingerprint": staleness.fingerprint(node)}))


@contextmanager
def _workingCopy() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="kneecart-", ignore_cleanup_errors=True) as folder:
        yield Path(folder, "copy.seg.nrrd")
