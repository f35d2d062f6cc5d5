import highdicom
import numpy as np
import pydicom
import pytest
from dicom_files import (
    GRID,
    ORIENTATION,
    VALUES,
    dataset,
    position,
    set_pixels,
    write_series,
)
from pydicom.sr.codedict import codes
from pydicom.uid import EnhancedMRImageStorage
from support import is_as_drawn

import kneecart
from kneecart import KneeCartError
from kneecart.io.dicom_seg import MAY_BE_EMPTY, write_dicom_seg
from kneecart.io.label_files import on_grid, read_labels
from kneecart.io.pairing import pair_files
from kneecart.io.stored_labels import read_label_file
from kneecart.labels.doubt import PlateDoubt, plate_signature
from kneecart.labels.structures import FC, PC

STUDY = {"StudyInstanceUID": "1.2", "FrameOfReferenceUID": "1.2.9", "Modality": "MR"}
LABELS = np.zeros(GRID.shape, np.uint8)
LABELS[[2, 3, 4, 7], 1:4, 2:7] = FC


def export(folder, doubts=None):
    scan = kneecart.read_scan(folder / "in")
    labels = scan.volume.with_array(LABELS)
    doubts = doubts and {FC: PlateDoubt(*doubts, *plate_signature(labels, FC))}
    write_dicom_seg(labels, [FC, PC], "right", scan.sources, folder / "a.dcm", "auto", doubts)
    return folder / "a.dcm"


def test_our_seg_keeps_grid_method_and_doubt_or_says_that_they_are_lost(tmp_path):
    write_series(tmp_path / "in", **STUDY)
    file = export(tmp_path, (np.ones((1, 3)), np.ones(1), np.ones((1, 4)), np.zeros((0, 5))))
    read = read_labels(file)
    assert np.array_equal(read.volume.array, LABELS)
    assert read.volume.grid.matches(GRID)
    assert (read.expressible, read.method, read.findings) == ({FC, PC}, "auto", ())
    assert is_as_drawn(read, FC)
    seg = pydicom.dcmread(file)
    seg.remove_private_tags()
    seg.save_as(file)
    read = read_labels(file)
    assert np.array_equal(on_grid(read.volume, GRID, "", "").array, LABELS)
    assert [finding.code for finding in read.findings] == ["doubt-lost"]
    (tmp_path / "scans/a").mkdir(parents=True)
    (tmp_path / "labels").mkdir()
    file.rename(tmp_path / "labels/a_seg.dcm")
    assert list(pair_files(tmp_path / "scans", tmp_path / "labels")) == ["a"]


def test_a_seg_states_the_geometry_of_the_positions_whatever_the_tags(tmp_path):
    write_series(tmp_path / "in", SpacingBetweenSlices=0.3, SliceThickness=1.2, **STUDY)
    image = pydicom.dcmread(tmp_path / "in/IM3")
    image.ImageOrientationPatient = np.round(np.add(ORIENTATION, 1e-7), 8).tolist()
    image.save_as(tmp_path / "in/IM3")
    seg = pydicom.dcmread(export(tmp_path))
    assert (
        seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices == 1.5
    )
    assert all(f.DerivationImageSequence for f in seg.PerFrameFunctionalGroupsSequence)


def test_an_enhanced_scan_with_its_geometry_in_every_frame_becomes_a_seg(tmp_path):
    frames = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=position(k))],
            PlaneOrientationSequence=[dataset(ImageOrientationPatient=ORIENTATION)],
            PixelMeasuresSequence=[dataset(PixelSpacing=[0.4, 0.3], SliceThickness=1.5)],
        )
        for k in reversed(range(len(VALUES)))
    ]
    image = dataset(
        SOPClassUID=EnhancedMRImageStorage, SeriesInstanceUID="1.2.3",
        PerFrameFunctionalGroupsSequence=frames, **STUDY,
    )  # fmt: skip
    set_pixels(image, VALUES)
    (tmp_path / "in").mkdir()
    image.save_as(tmp_path / "in/1")
    assert np.array_equal(read_labels(export(tmp_path)).volume.array, LABELS)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_another_tools_seg_is_read_by_its_labels_or_codes(tmp_path, kind):
    write_series(tmp_path / "in", SliceThickness=1.5, **STUDY, **dict.fromkeys(MAY_BE_EMPTY))
    scan = kneecart.read_scan(tmp_path / "in")
    masks = np.stack([LABELS > 0, np.roll(LABELS, 3 if kind == "LABELMAP" else 1, 1) > 0], -1)
    tissue = codes.SCT.Tissue
    descriptions = [
        highdicom.seg.SegmentDescription(
            1, "Segment 1", tissue, codes.SCT.Cartilage, "MANUAL",
            anatomic_regions=[codes.SCT.Femur],
        ),
        highdicom.seg.SegmentDescription(2, "cyst", tissue, tissue, "MANUAL"),
    ]  # fmt: skip
    highdicom.seg.Segmentation(
        [pydicom.dcmread(file) for file in scan.sources], masks.astype("u1"), kind, descriptions,
        "1.5", 9, "1.6", 1, "other", "other", "0", "0",
    ).save_as(tmp_path / "SEG1")  # fmt: skip
    read = read_labels(tmp_path / "SEG1", scan=scan)
    assert np.array_equal(read.volume.array, LABELS)
    assert "passed over: 'cyst'." in read.findings[0].message
    alone = read_label_file(tmp_path / "SEG1")
    assert [(alone.layers[n].array == value).sum() for _, n, value in alone.segments] == [60, 60]
    assert not alone.layers[0].array[[0, -1]].any()


def test_a_truncated_seg_and_an_image_are_refused_as_what_they_are(tmp_path):
    write_series(tmp_path / "in", **STUDY)
    content = export(tmp_path).read_bytes()
    for length in (len(content) // 2, len(content) - 4):
        (tmp_path / "a.dcm").write_bytes(content[:length])
        with pytest.raises(KneeCartError, match="damaged"):
            read_labels(tmp_path / "a.dcm")
    with pytest.raises(KneeCartError, match="modality is MR"):
        read_labels(tmp_path / "in/IM1")
