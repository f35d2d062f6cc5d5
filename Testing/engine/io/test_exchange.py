import os
import resource
import subprocess
import sys
import zipfile

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import GRID, VALUES, write_series
from pydicom.fileset import FileSet
from scipy import io
from support import REAL, needs_shared, run

import kneecart
from kneecart import KneeCartError
from kneecart.image.volume import Volume
from kneecart.io.dicom_seg import write_dicom_seg
from kneecart.io.images import write_volume
from kneecart.io.imorphics import read_contours
from kneecart.io.label_files import read_labels
from kneecart.io.model_file import Model, read_model
from kneecart.labels.structures import FC, PC, STRUCTURES

STUDY = {
    "StudyInstanceUID": "1.2",
    "FrameOfReferenceUID": "1.2.9",
    "Modality": "MR",
    "SliceThickness": 1.5,
}


def labels_in_seg(path, grid):
    """By pydicom alone, from each frame's own position and segment."""
    dataset, labels = pydicom.dcmread(path), np.zeros(grid.shape, np.uint8)
    names = {s.name: label for label, s in STRUCTURES.items()}
    numbers = {s.SegmentNumber: names[s.SegmentLabel] for s in dataset.SegmentSequence}
    for frame, pixels in zip(
        dataset.PerFrameFunctionalGroupsSequence, dataset.pixel_array, strict=True
    ):
        k, *corner = grid.indices(
            np.array(frame.PlanePositionSequence[0].ImagePositionPatient, float)
        )
        assert np.allclose([k - round(k), *corner], 0, atol=0.01)
        labels[round(k)][pixels > 0] = numbers[
            frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        ]
    return labels


def test_a_seg_holds_each_structure_in_its_place_and_refers_to_the_images(tmp_path):
    write_series(tmp_path / "in", **STUDY)
    scan = kneecart.read_scan(tmp_path / "in")
    labels = np.random.default_rng(0).choice([0, *STRUCTURES], GRID.shape).astype(np.uint8)
    write_dicom_seg(
        scan.volume.with_array(labels),
        list(STRUCTURES),
        "left",
        scan.sources,
        tmp_path / "a.dcm",
        "knn",
    )
    assert np.array_equal(labels_in_seg(tmp_path / "a.dcm", GRID), labels)
    dataset = pydicom.dcmread(tmp_path / "a.dcm")
    assert (dataset.Modality, dataset.ReferencedSeriesSequence[0].SeriesInstanceUID) == (
        "SEG",
        "1.2.3",
    )
    assert (
        dataset.SegmentSequence[0]
        .AnatomicRegionSequence[0]
        .AnatomicRegionModifierSequence[0]
        .CodeMeaning
        == "Left"
    )
    assert sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "a.dcm")).astype(
        bool
    ).sum() == np.count_nonzero(labels)


@needs_shared
def test_the_real_dess_becomes_a_seg(tmp_path):
    assert run("batch", REAL / "dess", "-o", tmp_path, "--dicom-seg").exit_code == 0
    (case,) = tmp_path.glob("cases/*")
    labels = kneecart.read_scan(case / "segmentation.seg.nrrd").volume
    assert np.array_equal(labels_in_seg(case / "segmentation.dcm", labels.grid), labels.array)


def test_a_seg_needs_dicom_and_never_replaces_a_slice(tmp_path, knee):
    write_volume(knee[0], tmp_path / "a.nrrd")
    assert (
        "the scan is none" in run("segment", tmp_path / "a.nrrd", "-o", tmp_path / "a.dcm").output
    )
    write_series(tmp_path / "in")
    (tmp_path / "in/IM1").rename(tmp_path / "in/1.dcm")
    assert "also an input" in run("segment", tmp_path / "in", "-o", tmp_path / "in/1.dcm").output


def test_a_disc_with_a_dicomdir_is_read_and_a_series_is_chosen_by_its_description(tmp_path):
    details = {
        "PatientID": "1",
        "StudyDate": "20200101",
        "StudyTime": "10",
        "StudyID": "1",
        **STUDY,
    }
    write_series(tmp_path / "a", SeriesDescription="SAG_3D_DESS", **details)
    write_series(
        tmp_path / "b",
        VALUES // 2,
        SeriesInstanceUID="1.2.4",
        SeriesNumber=5,
        SeriesDescription="COR",
        **details,
    )
    disc = FileSet()
    for file in tmp_path.glob("?/IM*"):
        disc.add(file)
    disc.write(tmp_path / "disc")
    assert np.array_equal(kneecart.read_scan(tmp_path / "disc", "dess").volume.array, VALUES)


def test_imorphics_contours_fill_their_pixels_in_the_slices_of_the_files_order(tmp_path):
    write_series(tmp_path / "in")
    scan = kneecart.read_scan(tmp_path / "in")
    slices = np.zeros((1, 10), [("FemoralCartilage", object), ("PatellarCartilage", object)])
    for fields in slices[0]:
        fields[0] = fields[1] = np.empty((0, 0))
    for number, field, (left, bottom) in ((0, 0, (1, 0)), (9, 1, (4, 3))):
        slices[0, number][field] = cell = np.empty((1, 1), object)
        cell[0, 0] = np.array([[0, 0, 7], [3, 0, 7], [3, 2, 7], [0, 2, 7]]) + [left, bottom, 0.0]
    io.savemat(tmp_path / "a.mat", {"datastruct": slices})
    expected, names = np.zeros(GRID.shape, np.uint8), [file.name for file in scan.sources]
    expected[names.index("IM1"), 4:6, 1:4], expected[names.index("IM10"), 1:3, 4:7] = FC, PC
    assert np.array_equal(read_contours(tmp_path / "a.mat", scan).array, expected)
    with pytest.raises(KneeCartError, match="Give their scan's DICOM folder"):
        read_labels(tmp_path / "a.mat")


@pytest.mark.parametrize(("skew", "accepted"), [(0.003, True), (0.1, False)])
def test_a_nifti_file_may_be_skewed_a_little(tmp_path, skew, accepted):
    write_volume(Volume(VALUES, GRID.affine), tmp_path / "a.nii")
    content = bytearray((tmp_path / "a.nii").read_bytes())
    rows = np.frombuffer(content, "<f4", 12, 280).reshape(3, 4)
    rows[:, 0] += skew * rows[:, 1]
    content[252:254] = b"\0\0"  # no quaternion to fall back on
    (tmp_path / "a.nii").write_bytes(content)
    if accepted:
        assert np.allclose(
            kneecart.read_scan(tmp_path / "a.nii").volume.affine, GRID.affine, atol=0.01
        )
    else:
        with pytest.raises(KneeCartError, match="skewed"):
            kneecart.read_scan(tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["ä ö/膝 1".encode(), b"\xe4/\xf6"])
def test_any_path_works_under_a_locale_that_is_not_utf8(knee, tmp_path, name):
    write_volume(knee[1].crop(np.s_[:, :, ::2]), tmp_path / "plain.nii.gz")
    file = bytes(tmp_path) + b"/" + name + b".nii.gz"
    os.renames(bytes(tmp_path / "plain.nii.gz"), file)
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(
        [sys.executable, "-m", "kneecart", "measure", file, "-o", file + b" out"],
        env=environment,
        check=True,
    )
    assert {b"report.html", b"FC.stl"} <= set(os.listdir(file + b" out"))  # noqa: PTH208


FULL_DISK = """
import signal, sys, numpy as np
from pathlib import Path
from kneecart import KneeCartError, Volume
from kneecart.io.images import write_volume
from kneecart.io.meshes import write_mesh
from kneecart.shape.mesh import Mesh
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
rng = np.random.default_rng(0)
for ending in ("nrrd", "nii", "nii.gz", "mha", "vtp", "stl"):
    for count in (13, 60):
        try:
            if ending in ("vtp", "stl"):
                mesh = Mesh(rng.random((20 * count, 3)), rng.integers(0, 99, (5 * count, 3)))
                write_mesh(mesh, Path(f"a.{ending}"))
            else:
                voxels = rng.integers(0, 255, (count,) * 3, np.uint8)
                write_volume(Volume(voxels, np.eye(4)), Path(f"a.{ending}"))
            sys.exit(f"{ending} {count} was taken for written")
        except KneeCartError as error:
            assert "Cannot write" in str(error)
"""


def test_a_full_disk_is_noticed_in_every_format_and_leaves_nothing(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    ended = subprocess.run(
        [sys.executable, "-c", FULL_DISK],
        cwd=tmp_path,
        preexec_fn=limit,
        capture_output=True,
        check=False,
    )
    assert ended.returncode == 0, ended.stderr[-300:]
    assert not list(tmp_path.iterdir())


def test_a_huge_header_is_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "a.nrrd").write_text(
        "NRRD0004\ntype: float\ndimension: 3\nsizes: 4000 4000 4000\nendian: little\nencoding: "
        "gzip\n\n"
    )

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

    command = [sys.executable, "-m", "kneecart", "segment", "a.nrrd", "-o", "b.nrrd"]
    ended = subprocess.run(
        command, cwd=tmp_path, preexec_fn=limit, capture_output=True, check=False, timeout=30
    )
    assert (ended.returncode, b"the limit is 500,000,000" in ended.stderr) == (1, True)


def test_a_model_that_is_mostly_air_or_lacks_a_part_is_refused(tmp_path, knee):
    Model("atlas").save(tmp_path / "a.kcmodel")
    with pytest.raises(KneeCartError, match="damaged: it lacks 'scan'"):
        kneecart.segment(knee[0], model=tmp_path / "a.kcmodel", side="right")
    with zipfile.ZipFile(tmp_path / "a.kcmodel", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("networks/a.onnx", bytes(2**27))
    with pytest.raises(KneeCartError, match="unpacks to over 50 times its size"):
        read_model(tmp_path / "a.kcmodel")
