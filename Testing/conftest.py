"""Simulated knees, and models trained on them, that many tests share. Each is made once."""

import numpy as np
import pytest

import kneecart
from kneecart.anatomy.mean_knee import mean_knee
from kneecart.io.images import write_volume
from kneecart.io.segmentations import write_labels
from kneecart.labels.structures import PLATES
from kneecart.simulate.scans import Protocol, simulate_scan


@pytest.fixture(scope="session")
def knee():
    """A small simulated right knee: its scan and its exact labels."""
    protocol = Protocol(
        voxel=(0.7, 0.7, 1.2), field_of_view=(110, 115, 100), wear=0, oddities=False
    )
    return simulate_scan(mean_knee(), 7, protocol)


@pytest.fixture(scope="session")
def segmented(knee):
    return kneecart.segment(knee[0])


@pytest.fixture(scope="session")
def measured(knee):
    return kneecart.measure(knee[1])


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """`images` and cartilage-only `labels` of three coarse knees, one of them left."""
    folder = tmp_path_factory.mktemp("study")
    protocol = Protocol(
        voxel=(0.9, 0.9, 1.5), field_of_view=(100, 110, 100), wear=0, oddities=False
    )
    for seed, side in enumerate(["right", "left", "right"]):
        image, labels = simulate_scan(mean_knee(), seed, protocol, side)
        write_volume(image, folder / "images" / f"knee {seed}.nii.gz")
        plates = labels.with_array(labels.array * np.isin(labels.array, PLATES))
        write_labels(plates, folder / "labels" / f"knee {seed}_seg.nrrd", side)
    return folder


@pytest.fixture(scope="session")
def knn_model(study):
    kneecart.train(
        "knn",
        study / "images",
        study / "labels",
        study / "knn.kcmodel",
        settings={"k": 30, "most_samples": 60_000},
    )
    return study / "knn.kcmodel"


@pytest.fixture(scope="session")
def hybrid_model(study):
    settings = {"k": 30, "most_samples": 40_000, "reference": "knee 0"}
    kneecart.train(
        "hybrid", study / "images", study / "labels", study / "hybrid.kcmodel", settings=settings
    )
    return study / "hybrid.kcmodel"
