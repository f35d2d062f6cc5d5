"""Calls of any command on tiny inputs, made from its table of parameters.

A new command joins the tests on overwriting and on failures by itself. If it has an input or an
output of a new kind, name that in `INPUTS` or `OUTPUTS`.
"""

import json
import os
from contextlib import contextmanager
from unittest import mock

import click
import numpy as np
from dicom_files import write_series
from hypothesis import HealthCheck, settings

import kneecart
from kneecart.cli.main import main
from kneecart.image.volume import Volume
from kneecart.io.images import write_volume
from kneecart.io.markups import write_points
from kneecart.io.model_file import Model
from kneecart.io.segmentations import write_labels
from kneecart.labels.structures import FC
from kneecart.workflows import sample
from kneecart.workflows.batch import worker

CONTEXT = click.Context(main)
COMMANDS = {name: main.get_command(CONTEXT, name) for name in main.list_commands(CONTEXT)}
INPUTS = {
    **dict.fromkeys(("labels", "baseline", "followup", "result", "reference"), "knee.seg.nrrd"),
    **dict.fromkeys(("surface", "bone", "bare"), "points.mrk.json"),
    "mask": "knee.seg.nrrd", "roi": "roi.mrk.json", "model": "lab.kcmodel", "images": "images",
    "source": "list.csv", "review source": "batch", "scan_list": "list.csv", "batch": "batch",
    "people": "list.csv",
}  # fmt: skip
"""A good file for each parameter. Any other that takes a path gets a scan."""
OUTPUTS = {
    "output": "out.nrrd", "folder": "out", "picture": "picture.png", "plot": "plot.png",
    "response": "response.nrrd", "corners output": "out.csv", "evaluate output": "out.csv",
    "train output": "out.kcmodel",
}  # fmt: skip
ROI = {
    "type": "ROI",
    "center": [9, 9, 9],
    "orientation": np.eye(3).ravel().tolist(),
    "size": [9] * 3,
}


def seeded(examples):
    """Hypothesis's settings. The variable `EXAMPLES` multiplies the count, for a longer search."""
    return settings(
        max_examples=examples * int(os.environ.get("EXAMPLES", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def tiny_knee(*_):
    """A scan that is too small to segment, and one flat plate that is quick to measure."""
    labels = np.zeros((20, 20, 20), np.uint8)
    labels[8:11, 4:16, 4:16] = FC
    noise = np.random.default_rng(0).integers(0, 99, labels.shape, np.int16)
    return Volume(noise + np.int16(200) * labels, np.eye(4)), Volume(labels, np.eye(4))


def write_inputs(folder):
    scan, labels = tiny_knee()
    for name in ("scan.nrrd", "scan.nii.gz", "scan.mha", "images/knee.nrrd"):
        write_volume(scan, folder / name)
    for name in ("knee.seg.nrrd", "labels/knee.seg.nrrd"):
        write_labels(labels, folder / name, "right")
    write_series(folder / "dicom")
    write_points(np.full((1, 3), 9.0), {}, folder / "points.mrk.json")
    (folder / "roi.mrk.json").write_text(json.dumps({"markups": [ROI]}))
    (folder / "list.csv").write_text("scan,subject,visit\nscan.nrrd,1,0m\nscan.mha,1,12m\n")
    Model("atlas").save(folder / "lab.kcmodel")
    with quick_work():
        kneecart.batch(folder / "list.csv", folder / "batch")


def is_output(parameter):
    return parameter.name in OUTPUTS


def good_path(command, parameter):
    if not parameter.type.file_okay and is_output(parameter):
        return "out"
    if parameter.name == "labels" and any(other.name == "images" for other in command.params):
        return "labels"
    paths = INPUTS | OUTPUTS
    return paths.get(f"{command.name} {parameter.name}", paths.get(parameter.name, "scan.nrrd"))


def good_values(command):
    """What the command cannot do without, and all its outputs, by the parameters' names."""
    needed = (p for p in command.params if p.required or is_output(p) or p.name == "surface")
    return {
        p.name: good_path(command, p) if isinstance(p.type, click.Path) else p.type.choices[0]
        for p in needed
    }


def arguments(command, values):
    """The command line. A value may be a list, for an option that is repeated."""
    options, positional = [], []
    for parameter in (p for p in command.params if p.name in values):
        given = values[parameter.name]
        for value in given if isinstance(given, list) else [given]:
            if isinstance(parameter, click.Argument):
                positional.append(value)
            else:
                flag = parameter.opts[-1]
                options.append(flag if parameter.is_flag else f"{flag}={value}")
    return [command.name, *options, "--", *positional]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@contextmanager
def quick_work():
    """Sample knees are tiny, and a batch's cases run in this process, where a fault would show."""

    def run_here(_worker, task):
        task.run()
        return worker.DONE

    with (
        mock.patch.object(sample, "sample_knee", tiny_knee),
        mock.patch.object(worker.Worker, "_hand_over", run_here),
    ):
        yield
