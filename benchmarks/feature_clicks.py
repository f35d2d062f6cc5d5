"""Time the features through the logic classes and the panels, on the test host; see features.py."""
# ruff: noqa: PLC0415 - the host must be started before the modules are imported

import json
import sys
import time
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil
from feature_inputs import TESTING, TRAINING, Inputs

import kneecart
from kneecart.io.label_files import read_labels
from kneecart.io.markups import read_points
from kneecart.labels.structures import STRUCTURES

STRETCH = 1.08  # of a second knee, since correspondences need two


def clocks() -> tuple[float, float]:
    """The wall time, and the CPU time so far of this process and of all that it has started."""
    processes = [psutil.Process(), *psutil.Process().children()]
    return time.perf_counter(), sum(sum(process.cpu_times()[:4]) for process in processes)


class Session:
    """Slicer with one size's scan and exact labels, and the panels, to time these `features`."""

    def __init__(self, inputs: Inputs, features: Collection[str]) -> None:
        sys.path.insert(0, str(TESTING))
        from host import application

        for name in ("KneeCartilageSeg", "KneeFeatureDetect", "KneeAAM"):
            application.loadModule(name)
        import slicer
        from host.desktop import qSlicerMainWindow

        from KneeCommon.nodes import models

        self.inputs, self.features, self.application = inputs, features, application
        self.times: dict[str, dict[str, list[float]]] = {"logic": {}, "panel": {}}
        self.scan, self.truth = self._add_knee(1)
        self.point = read_points(inputs.points)[0] * models.TO_RAS
        self.scene, self.window = slicer.mrmlScene, qSlicerMainWindow()
        self.detector = application.openPanel("KneeFeatureDetect")
        self.aam = application.openPanel("KneeAAM")
        self.panel = self.window.openPanel("KneeCartilageSeg")
        self.failures: list[Exception] = []
        for panel in self.panel, self.detector, self.aam:
            panel.showFailure = self.failures.append

    def _add_knee(self, stretch: float) -> tuple[Any, Any]:
        """The nodes of the scan and its labels, made longer from front to back by a factor."""
        from KneeCommon.nodes import results, segments, volumes

        scan = volumes.addNode("vtkMRMLScalarVolumeNode", "Scan")
        truth = volumes.addNode("vtkMRMLSegmentationNode", "Truth")
        styles, matrix = (
            segments.kneeSegments(list(STRUCTURES), "right"),
            np.diag([1, stretch, 1, 1]),
        )
        volumes.writeVolume(kneecart.read_scan(self.inputs.scan).volume.moved(matrix), scan)
        results.writeKnee(read_labels(self.inputs.truth).volume.moved(matrix), styles, truth, scan)
        return scan, truth

    def note(self, interface: str, feature: str, start: tuple[float, float]) -> None:
        """Keep the times since `start`. A failure must not pass for a quick result."""
        if self.failures:
            raise self.failures[0]
        self.times[interface][feature] = [b - a for a, b in zip(start, clocks(), strict=True)]

    def call(self, feature: str, action: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Time a method of a logic class."""
        if feature not in self.features:
            return None
        start, result = clocks(), action(*args, **kwargs)
        self.note("logic", feature, start)
        return result

    def click(self, feature: str, panel: Any, button: str, **choices: Any) -> None:
        """Set controls by their parameters' names, and time a button until the panel is idle."""
        if feature not in self.features:
            return
        for name, value in choices.items():
            panel.bindings.setValue(name, str(value))
        start = clocks()
        self.application.click(panel, getattr(panel.ui, button))
        self.note("panel", feature, start)

    def apply(self, feature: str) -> None:
        """Press Apply, and time the first outlines, the result, and its surfaces."""
        if feature not in self.features:
            return
        panel, wait = self.panel, self.application.waitUntil
        panel.ui.outputSelector.setCurrentNode(None)
        start = clocks()
        panel.ui.applyButton.click()
        wait(lambda: self.scene.GetFirstNodeByName("Preview") or self.failures)
        self.note("panel", f"{feature}: first outlines", start)
        wait(lambda: panel.ui.outputSelector.currentNode() or self.failures)
        self.note("panel", feature, start)
        segmentation = panel.ui.outputSelector.currentNode().GetSegmentation()
        wait(lambda: segmentation.ContainsRepresentation("Closed surface"))
        self.note("panel", f"{feature}: with 3-D surfaces", start)
        wait(lambda: not panel.runner.busy)  # the doubtful places follow

    def through_panels(self) -> None:
        """Press each feature's button."""
        ui, folder = self.panel.ui, self.inputs.folder / "panel"
        click, choose = partial(self.click, panel=self.panel), self.application.choose
        self.apply("segment")
        self.apply("segment again")
        click("measure", button="measureButton", ReportFolder=folder / "measure")
        choose(ui.baselineSelector, self.truth)
        click("compare", button="measureButton", ReportFolder=folder / "compare")
        choose(ui.referenceSelector, self.truth)
        click("evaluate", button="evaluateButton")
        if "correct" in self.features:
            self._place_point()
        click("review", button="acceptButton")
        click("relax", button="relaxButton", RelaxFolder=self.inputs.dicom)
        ui.removeMapButton.click()  # or the logic's turn would measure it too
        images, labels = self.inputs.scan.parent, self.inputs.truth.parent
        click("batch", button="batchButton", BatchFolder=images, BatchOutput=folder / "batch")
        click("summarise", button="summariseButton", GroupOutput=folder / "summary")
        click("sample", button="sampleButton")
        self.panel.bindings.setValue("TrainMethod", "knn")
        settings = {f"train.knn.{name}": value for name, value in TRAINING.items()}
        click(
            "train", button="trainButton", ImagesFolder=images, LabelsFolder=labels,
            TrainOutput=folder / "knn.kcmodel", **settings,
        )  # fmt: skip
        choose(self.detector.ui.volumeSelector, self.scan)
        self.click("edges", self.detector, "edgesButton")
        self.click("corners", self.detector, "cornersButton")
        for panel in self.panel, self.detector:
            panel.runner.close()

    def _place_point(self) -> None:
        from KneeCommon.nodes import views

        view, start = self.window.slices["Sagittal"], clocks()
        views.centreSlices(self.point)
        self.panel.ui.bareButton.click()
        self.window.clickInView(view, self.point)
        view.picture()
        self.note("panel", "correct", start)

    def through_logic(self) -> None:
        """Call each feature's method, as a script does."""
        logic, folder, call = self.panel.logic, self.inputs.folder / "logic", self.call
        knee = call("segment", logic.segment, self.scan)
        call("measure", logic.measure, knee, folder=folder / "measure")
        call("compare", logic.compare, self.truth, knee, folder=folder / "compare")
        call("evaluate", logic.evaluate, knee, self.truth)
        call("correct", logic.addPoint, knee, "bare", self.point)
        call("review", logic.accept, knee)
        call("relax", logic.relax, self.inputs.dicom, knee)
        images, labels = self.inputs.scan.parent, self.inputs.truth.parent
        call("batch", logic.batch, images, folder / "batch")
        call("summarise", logic.summarise, folder / "batch", output=folder / "summary")
        call("sample", logic.loadSample)
        model = folder / "knn.kcmodel"
        call("train", logic.train, "knn", model, images=images, labels=labels, settings=TRAINING)
        call("edges", self.detector.logic.findEdges, self.scan)
        call("corners", self.detector.logic.findCorners, self.scan)

    def through_knee_aam(self) -> None:
        """Its panel and then its logic, on the knee and a stretched copy, and for the FC."""
        panel, ui, logic, call = self.aam, self.aam.ui, self.aam.logic, self.call
        click, choose = partial(self.click, panel=panel), self.application.choose
        pairs = [(self.scan, self.truth), self._add_knee(STRETCH)]
        panel.training.pairList.store(pairs)
        click("KneeAAM atlases", button="atlasesButton")
        click("KneeAAM landmarks", button="landmarksButton")
        click("KneeAAM correspondences", button="correspondButton")
        choose(ui.inputSelector, self.scan)
        click("KneeAAM k-NN", button="knnButton")
        click("KneeAAM fit", button="fitButton")
        click("KneeAAM fuse", button="fuseButton")
        choose(ui.resultSelector, fitted := ui.fittedSelector.currentNode())
        choose(ui.truthSelector, self.truth)
        click("KneeAAM errors", button="errorsButton")
        panel.runner.close()

        for _, truth in pairs:  # or their landmarks would be picked anew as well
            truth.RemoveNodeReferenceIDs("KneeAAM.atlas")
        atlases = call("KneeAAM atlases", logic.buildAtlases, pairs)
        call("KneeAAM landmarks", logic.findLandmarks, atlases)
        call("KneeAAM correspondences", logic.findCorrespondences, atlases)
        call("KneeAAM k-NN", logic.classify, self.scan)
        call("KneeAAM fit", logic.fit, self.scan)
        call("KneeAAM fuse", logic.fuse, self.scan)
        call("KneeAAM errors", logic.showErrorMaps, [(fitted, self.truth)])


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.argument("times_file", type=Path)
@click.argument("features", nargs=-1)
def main(folder: Path, times_file: Path, features: tuple[str, ...]) -> None:
    """Write the wall and CPU times as JSON, by interface and feature."""
    session = Session(Inputs(folder), features)
    session.through_panels()
    session.through_logic()
    session.through_knee_aam()
    times_file.write_text(json.dumps(session.times), "utf-8")
    session.window.shut()


if __name__ == "__main__":
    main()
