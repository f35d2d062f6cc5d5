"""Time a reader's clicks in KneeCartilageSeg's panel, on the test host.

A click goes through a real slice view, and is timed until that view is drawn anew. The knee is
measured before, so that marking its table as stale counts too. Times are CPU seconds; those of
Apply are the child process's.
"""
# ruff: noqa: PLC0415 - the host must be started before the modules are imported

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil

import kneecart

CLICKS = 20


def seconds(act: Callable[..., Any], *arguments: Any) -> float:
    """The CPU time of this process."""
    start = time.process_time()
    act(*arguments)
    return time.process_time() - start


def children_seconds() -> float:
    """The CPU time so far of the children that are still alive."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


@click.command(help=__doc__)
@click.argument("scan_path", metavar="SCAN", type=click.Path(exists=True, path_type=Path))
def main(scan_path: Path) -> None:
    """Print the times."""
    scan = kneecart.read_scan(scan_path)
    sys.path.insert(0, str(Path(__file__).parents[1] / "Testing"))
    from host import application

    application.loadModule("KneeCartilageSeg")
    from host.desktop import qSlicerMainWindow

    from KneeCommon.nodes import labels, models, views, volumes

    volumes.writeVolume(scan.volume, volumes.addNode("vtkMRMLScalarVolumeNode", "Scan"))
    window = qSlicerMainWindow()
    panel, view = window.openPanel("KneeCartilageSeg"), window.slices["Sagittal"]
    ui = panel.ui
    for name in ("First", "Second"):
        before = children_seconds()
        application.click(panel, ui.applyButton)
        print(f"{name} Apply, with the places: {children_seconds() - before:.1f} s")
    application.click(panel, ui.measureButton)

    def place(position: Any) -> None:
        window.clickInView(view, position)
        view.picture()

    cartilage = labels.segmentMask(ui.outputSelector.currentNode(), "FC")
    points = cartilage.points_of(True) * models.TO_RAS if cartilage else np.empty((0, 3))
    times, buttons = [], [ui.surfaceButton, ui.boneButton, ui.bareButton]
    for number, position in enumerate(np.random.default_rng(0).choice(points, CLICKS)):
        views.centreSlices(position)
        view.picture()
        pressing = seconds(buttons[number % 3].click)
        times.append((pressing, seconds(place, position)))
    applied = panel.logic.pointCount(ui.outputSelector.currentNode())
    pressing, clicking = np.transpose(times)
    print(
        f"{applied} of {CLICKS} points were applied. Choosing a kind: at most {max(pressing):.2f} s"
    )
    print(f"Click to outline: median {np.median(clicking):.2f} s, at most {max(clicking):.2f} s")
    print(f"Undo: at most {max(seconds(ui.undoButton.click) for _ in range(applied)):.2f} s")
    print(f"Accept: {seconds(ui.acceptButton.click):.2f} s")
    window.shut()


if __name__ == "__main__":
    main()
