"""The main verbs from DICOM to the tables. `.ci/check_lowest` runs this on old packages."""

import csv

import numpy as np
import pydicom
import pytest
import scipy
from dicom_files import write_series
from support import dice_by_label

import kneecart
from kneecart.io.label_files import read_labels


def test_these_are_the_versions_of_slicer_5_10_and_numpy_1():
    versions = [package.__version__ for package in (np, scipy, pydicom)]
    assert [version.rsplit(".", 1)[0] for version in versions] == ["1.26", "1.13", "2.4"]


def test_a_dicom_scan_is_segmented_and_measured_alone_and_in_a_batch(knee, tmp_path):
    scan, truth = knee
    write_series(
        tmp_path / "scans" / "knee", scan.array.astype(np.uint16), grid=scan.grid,
        StudyInstanceUID="1.2", FrameOfReferenceUID="1.4", Modality="MR",
    )  # fmt: skip
    result = kneecart.segment(tmp_path / "scans" / "knee", tmp_path / "knee.dcm")
    assert dice_by_label(result.labels.array, truth.array).min() > 0.7
    assert np.array_equal(read_labels(tmp_path / "knee.dcm").volume.array, result.labels.array)
    thickness = kneecart.measure(truth).values["MT"]["ThCtAB"]

    assert not kneecart.batch(tmp_path / "scans", tmp_path / "study").failures
    with (tmp_path / "study" / "study.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert float(row["MT_ThCtAB_mm"]) == pytest.approx(thickness, abs=0.4)
