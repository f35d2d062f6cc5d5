import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import (
    GRID,
    ORIENTATION,
    VALUES,
    dataset,
    position,
    save_encoded,
    set_pixels,
    write_series,
)
from pydicom.uid import EnhancedMRImageStorage, generate_uid
from support import REAL, needs_shared

import kneecart
from kneecart import KneeCartError


def assert_reads(folder, values=VALUES, **options):
    scan = kneecart.read_scan(folder, **options)
    assert np.array_equal(scan.volume.array, values)
    assert np.allclose(scan.volume.affine, GRID.affine, atol=1e-4)
    return scan


@pytest.mark.parametrize("compress", [False, True])
def test_shuffled_nested_files_among_strays_and_copies_are_read_and_rescaled(tmp_path, compress):
    write_series(tmp_path / "a" / "b", compress=compress, RescaleSlope=2, RescaleIntercept=-3)
    shutil.copy(tmp_path / "a" / "b" / "IM1", tmp_path / "IM1 copy")
    (tmp_path / "notes.txt").write_text("hello")
    assert not assert_reads(tmp_path, VALUES * 2.0 - 3).findings


@pytest.mark.parametrize(
    "second",
    [
        {"EchoTime": 30, "EchoNumbers": 2},
        {"EchoTime": 30},
        {"EchoNumbers": 2},
        {},
        {"EchoTime": 30, "SeriesInstanceUID": "1.2.4", "SeriesNumber": 5},
    ],
)
def test_the_first_echo_is_used_and_that_is_said(tmp_path, second):
    write_series(tmp_path / "z", SeriesDescription="DESS")
    write_series(tmp_path / "a", VALUES // 2, first=11, SeriesDescription="DESS", **second)
    assert "first of 2 echoes" in assert_reads(tmp_path).findings[0].message


def test_lossless_jpeg_is_read(tmp_path):
    write_series(tmp_path)
    for file in tmp_path.iterdir():
        image = pydicom.dcmread(file)
        writer = sitk.ImageFileWriter()
        writer.SetImageIO("GDCMImageIO")
        writer.SetCompressor("JPEG")
        writer.Execute(sitk.GetImageFromArray(image.pixel_array), str(file), True, -1)
        packed = pydicom.dcmread(file)
        assert "JPEG Lossless" in packed.file_meta.TransferSyntaxUID.name
        image.file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID
        image["PixelData"] = packed["PixelData"]
        save_encoded(image, file)
    assert_reads(tmp_path)


def test_phase_images_are_passed_over(tmp_path):
    write_series(tmp_path, VALUES // 2, ImageType=["ORIGINAL", "PRIMARY", "P"])
    write_series(tmp_path, first=11, ImageType=["ORIGINAL", "PRIMARY", "M"])
    assert_reads(tmp_path)


def test_a_segmentation_beside_the_images_is_passed_over(tmp_path):
    write_series(tmp_path)
    write_series(tmp_path / "seg", Modality="SEG", SeriesDescription="labels")
    assert_reads(tmp_path)


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path):
    write_series(tmp_path, VALUES // 2, SeriesDescription="T2")
    write_series(
        tmp_path, first=11, SeriesInstanceUID="1.2.4", SeriesNumber=9, SeriesDescription="DESS"
    )
    with pytest.raises(KneeCartError, match=r"(?s)several series.*4: T2.*9: DESS"):
        kneecart.read_scan(tmp_path)
    assert_reads(tmp_path, series="9")


def test_an_enhanced_multi_frame_file_is_read(tmp_path):
    order = np.random.default_rng(0).permutation(len(VALUES))
    image = dataset(
        SOPClassUID=EnhancedMRImageStorage,
        SeriesInstanceUID=generate_uid(),
        SharedFunctionalGroupsSequence=[
            dataset(
                PlaneOrientationSequence=[dataset(ImageOrientationPatient=ORIENTATION)],
                PixelMeasuresSequence=[dataset(PixelSpacing=[0.4, 0.3])],
                FrameAnatomySequence=[dataset(FrameLaterality="L")],
            )
        ],
        PerFrameFunctionalGroupsSequence=[
            dataset(PlanePositionSequence=[dataset(ImagePositionPatient=position(i))])
            for i in order
        ],
    )
    set_pixels(image, VALUES[order])
    image.save_as(tmp_path / "volume.dcm")
    assert assert_reads(tmp_path / "volume.dcm").header_side == "left"


def test_a_missing_slice_is_never_closed_up(tmp_path):
    write_series(tmp_path)
    next(f for f in tmp_path.iterdir() if pydicom.dcmread(f).InstanceNumber == 5).unlink()
    with pytest.raises(KneeCartError, match="slice is missing"):
        kneecart.read_scan(tmp_path)


def test_a_repeated_slice_is_refused(tmp_path):
    write_series(tmp_path)
    write_series(tmp_path, VALUES[:1], first=11)
    with pytest.raises(KneeCartError, match="repeated"):
        kneecart.read_scan(tmp_path)


def test_a_truncated_slice_is_named(tmp_path):
    write_series(tmp_path)
    (tmp_path / "IM3").write_bytes((tmp_path / "IM3").read_bytes()[:-20])
    with pytest.raises(KneeCartError, match="IM3 is truncated"):
        kneecart.read_scan(tmp_path)


@pytest.mark.parametrize(
    ("fields", "side"),
    [
        ({"Laterality": "L"}, "left"),
        ({"ImageLaterality": "R", "SeriesDescription": "left"}, "right"),
        ({"SeriesDescription": "SAG_3D_DESS_RIGHT"}, "right"),
        ({"SeriesDescription": "bright fluid"}, None),
        ({"SeriesDescription": "left and right"}, None),
    ],
)
def test_the_side_is_read_from_the_header(tmp_path, fields, side):
    write_series(tmp_path, **fields)
    assert kneecart.read_scan(tmp_path).header_side == side


@needs_shared
def test_the_real_dess_is_read_as_simpleitk_reads_its_first_echo():
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(REAL / "dess" / "echo1"))
    expected = kneecart.Volume.from_sitk(sitk.ReadImage(files))
    scan = kneecart.read_scan(REAL / "dess")
    assert [finding.code for finding in scan.findings] == ["first-echo"]
    assert not kneecart.read_scan(REAL / "dess" / "echo1").findings
    read = scan.volume
    assert np.array_equal(read.array, expected.array)
    assert np.allclose(read.affine, expected.affine, atol=1e-4)
