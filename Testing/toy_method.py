"""A method that takes no time, and tiny scans for it, for tests of what is around the methods."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np

import kneecart
from kneecart import Volume
from kneecart.io.images import write_volume
from kneecart.io.segmentations import write_labels
from kneecart.labels.structures import FC
from kneecart.methods.table import Method
from kneecart.workflows.crossval import trial


def write_pair(folder, name, layers):
    """The labelled plate has three layers, and the bright one in the scan has `layers`."""
    labels = Volume(np.zeros((40, 40, 40), np.uint8), np.diag([2.0, 2, 2, 1]))
    scan = labels.with_array(np.indices(labels.array.shape).sum(0).astype(np.int16))
    labels.array[8:11, 4:16, 4:16] = FC
    scan.array[8 : 8 + layers, 4:16, 4:16] += 200
    write_volume(scan, folder / "images" / f"{name}.nrrd")
    write_labels(labels, folder / "labels" / f"{name}.seg.nrrd", "right", [FC])


@contextmanager
def toy_method():
    """Every method outlines what is bright, and its model lists the scans that it learned from."""

    def train(cases, settings, *_, **__):
        return kneecart.Model("atlas", values={"scans": [case.name for case in cases]})

    def segment(scan, model, side, **_):
        labels = scan.volume.with_array(np.uint8(FC) * (scan.volume.array > 150))
        return kneecart.Segmentation(labels, (FC,), side, "given", model.method, {}, ())

    toy = SimpleNamespace(
        train=mock.Mock(side_effect=train), segment=mock.Mock(side_effect=segment)
    )
    with (
        mock.patch.object(Method, "functions", toy),
        mock.patch.object(trial, "segment", toy.segment),
        mock.patch.object(trial, "add_missing_bones", lambda labels, *_: (labels, ())),
    ):
        yield toy
