"""Time the features through the logic classes and the panels, on the test host; see features.py."""
# ruff: noqa: PLC0415 - the host must be started before the modules are imported

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import psutil
from feature_inputs import TESTING, Inputs

import kneecart
from kneecart.io.label_files import read_labels
from kneecart.io.markups import read_points
from kneecart.labels.structures import STRUCTURES


def clocks() -> tuple[float, float]:
    """The wall time, and the CPU time so far of this process and of all that it has started."""
    processes = [psutil.Process(), *psutil.Process().children()]
    return time.perf_counter(), sum(sum(process.cpu_times()[:4]) for process in processes)


class Session:
    """Slicer with one size's scan and exact labels, and the panels open."""

    def __init__(self, inputs: Inputs) -> None:
        sys.path.insert(0, str(TESTING))
        from host import application

        for name in ("KneeCartilageSeg", "KneeFeatureDetect"):
            application.loadModule(name)
        import slicer
        from host.desktop import qSlicerMainWindow

        from KneeCommon.nodes import models, results, segments, volumes

        self.inputs, self.application = inputs, application
        self.times: dict[str, dict[str, list[float]]] = {"logic": {}, "panel": {}}
        self.scan = volumes.addNode("vtkMRMLScalarVolumeNode", "Scan")
        volumes.writeVolume(kneecart.read_scan(inputs.scan).volume, self.scan)
        self.truth = volumes.addNode("vtkMRMLSegmentationNode", "Truth")
        styles = segments.kneeSegments(list(STRUCTURES), "right")
        results.writeKnee(read_labels(inputs.truth).volume, styles, self.truth, self.scan)
        self.point = read_points(inputs.points)[0] * models.TO_RAS
        self.scene, self.window = slicer.mrmlScene, qSlicerMainWindow()
        self.detector = application.openPanel("KneeFeatureDetect")
        self.panel = self.window.openPanel("KneeCartilageSeg")
        self.failures: list[Exception] = []
        self.panel.showFailure = self.detector.showFailure = self.failures.append

    def note(self, interface: str, feature: str, start: tuple[float, float]) -> None:
        """Keep the times since `start`. A failure must not pass for a quick result."""
        if self.failures:
            raise self.failures[0]
        self.times[interface][feature] = [b - a for a, b in zip(start, clocks(), strict=True)]

    def call(self, feature: str, action: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Time a method of a logic class."""
        start, result = clocks(), action(*args, **kwargs)
        self.note("logic", feature, start)
        return result

    def click(self, feature: str, panel: Any, button: str, **choices: Any) -> None:
        """Set controls by their parameters' names, and time a button until the panel is idle."""
        for name, value in choices.items():
            panel.bindings.setValue(name, str(value))
        start = clocks()
        self.application.click(panel, getattr(panel.ui, button))
        self.note("panel", feature, start)

    def apply(self, feature: str) -> None:
        """Press Apply, and time the first outlines and the result."""
        panel, wait = self.panel, self.application.waitUntil
        panel.ui.outputSelector.setCurrentNode(None)
        start = clocks()
        panel.ui.applyButton.click()
        wait(lambda: self.scene.GetFirstNodeByName("Preview") or self.failures)
        self.note("panel", f"{feature}: first outlines", start)
        wait(lambda: panel.ui.outputSelector.currentNode() or self.failures)
        self.note("panel", feature, start)
        wait(lambda: not panel.runner.busy)  # the doubtful places follow

    def through_panels(self, *, small: bool) -> None:
        """Press each feature's button."""
        ui, folder = self.panel.ui, self.inputs.folder / "panel"
        click, choose = partial(self.click, panel=self.panel), self.application.choose
        self.apply("segment")
        if small:
            self.apply("segment again")
        click("measure", button="measureButton", ReportFolder=folder / "measure")
        choose(ui.baselineSelector, self.truth)
        click("compare", button="measureButton", ReportFolder=folder / "compare")
        choose(ui.referenceSelector, self.truth)
        click("evaluate", button="evaluateButton")
        self._place_point()
        click("review", button="acceptButton")
        click("relax", button="relaxButton", RelaxFolder=self.inputs.dicom)
        ui.removeMapButton.click()  # or the logic's turn would measure it too
        if small:
            study = self.inputs.scan.parent
            click("batch", button="batchButton", BatchFolder=study, BatchOutput=folder / "batch")
            click("summarise", button="summariseButton", GroupOutput=folder / "summary")
            click("sample", button="sampleButton")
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

    def through_logic(self, *, small: bool) -> None:
        """Call each feature's method, as a script does."""
        logic, folder, call = self.panel.logic, self.inputs.folder / "logic", self.call
        knee = call("segment", logic.segment, self.scan)
        call("measure", logic.measure, knee, folder=folder / "measure")
        call("compare", logic.compare, self.truth, knee, folder=folder / "compare")
        call("evaluate", logic.evaluate, knee, self.truth)
        call("correct", logic.addPoint, knee, "bare", self.point)
        call("review", logic.accept, knee)
        call("relax", logic.relax, self.inputs.dicom, knee)
        if small:
            call("batch", logic.batch, self.inputs.scan.parent, folder / "batch")
            call("summarise", logic.summarise, folder / "batch", output=folder / "summary")
            call("sample", logic.loadSample)
        call("edges", self.detector.logic.findEdges, self.scan)
        call("corners", self.detector.logic.findCorners, self.scan)


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.argument("times_file", type=Path)
def main(folder: Path, times_file: Path) -> None:
    """Write the wall and CPU times as JSON, by interface and feature."""
    session, small = Session(Inputs(folder)), folder.name == "small"
    session.through_panels(small=small)
    session.through_logic(small=small)
    times_file.write_text(json.dumps(session.times), "utf-8")
    session.window.shut()


if __name__ == "__main__":
    main()
