"""DICOM as users bring it: the right image is read and the choice named, or it is refused."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicom_files import (
    GRID,
    ORIENTATION,
    VALUES,
    change_files,
    dataset,
    files_in_order,
    position,
    save_encoded,
    set_pixels,
    write_series,
)
from pydicom.uid import EnhancedMRImageStorage
from support import oblique_grid

import kneecart
from kneecart import KneeCartError
from kneecart.io.dicom_files import _coded_frames

OTHER = {"SeriesInstanceUID": "1.2.4", "SeriesNumber": 5, "first": 11}


def read(folder, values=VALUES, **options):
    """The findings' messages by their codes, once the voxels are known to be right."""
    scan = kneecart.read_scan(folder, **options)
    assert np.array_equal(scan.volume.array, values)
    return {finding.code: finding.message for finding in scan.findings}


@pytest.mark.parametrize("types", [("IP", "F", "W"), ("OUT_PHASE", "FAT", "WATER")])
def test_of_a_dixon_scan_the_water_image_is_read_whatever_its_echo_time(tmp_path, types):
    for n, kind in enumerate(types):
        fields = {"ImageType": ["DERIVED", "PRIMARY", "DIXON", kind], "EchoTime": n}
        write_series(tmp_path, VALUES // (3 - n), first=1 + 10 * n, **fields)
    findings = read(tmp_path)
    assert list(findings) == ["image-chosen"]
    assert "Used the water images" in findings["image-chosen"]


def test_phase_images_that_only_ges_private_tag_marks_are_passed_over(tmp_path):
    write_series(tmp_path, VALUES // 2)
    write_series(tmp_path, first=11)

    def mark(image):
        block = image.private_block(0x43, "GEMS_PARM_01", create=True)
        block.add_new(0x2F, "SS", int(image.InstanceNumber < 11))

    change_files(tmp_path, mark)
    assert "passed over these: phase" in read(tmp_path)["image-chosen"]


def test_phase_images_alone_are_refused_as_such(tmp_path):
    write_series(tmp_path, ImageType=["ORIGINAL", "PRIMARY", "P"])
    with pytest.raises(KneeCartError, match="only phase images"):
        kneecart.read_scan(tmp_path)


@pytest.mark.parametrize("description", ["", "anonymised"])
def test_the_series_that_is_asked_for_is_read_though_another_has_a_shorter_echo(
    tmp_path, description
):
    write_series(tmp_path, VALUES // 2, SeriesDescription=description)
    write_series(tmp_path, EchoTime=9, SeriesDescription=description, **OTHER)
    assert "Used series 5" in read(tmp_path, series="5")["image-chosen"]


def test_passing_over_a_localiser_is_said(tmp_path):
    write_series(tmp_path, SeriesDescription="DESS")
    write_series(tmp_path, VALUES[:3], **OTHER)
    assert "series 4 (DESS)" in read(tmp_path)["image-chosen"]


@pytest.mark.parametrize(
    ("both", "second"),
    [
        ({}, {"EchoTime": 9, **OTHER}),
        ({"SeriesDescription": "x"}, {"EchoTime": None, "EchoNumbers": None, **OTHER}),
        ({"SeriesDescription": "x"}, {"EchoTime": 9, "PatientID": "B", **OTHER}),
        ({"SeriesDescription": "x"}, {"EchoTime": 9, "RepetitionTime": 900, **OTHER}),
        ({"SeriesInstanceUID": None, "SeriesNumber": None}, {"first": 11}),
        ({}, {"first": 11, "StudyDate": "20200101"}),
        (
            {"SeriesNumber": 4},
            {
                "EchoTime": 9,
                "SeriesInstanceUID": "1.2.4",
                "grid": oblique_grid(GRID.shape, GRID.spacing, centre=(155, -60, 20)),
            },
        ),
    ],
)
def test_two_scans_are_not_taken_for_echoes_unless_their_headers_show_it(tmp_path, both, second):
    write_series(tmp_path / "a", **both)
    write_series(tmp_path / "b", VALUES // 2, **both | second)
    with pytest.raises(KneeCartError, match="several series"):
        kneecart.read_scan(tmp_path)


@pytest.mark.parametrize("kept", [0, 100, 140, 200, 330, 420, 560])
def test_an_end_slice_that_a_copy_broke_off_is_named(tmp_path, kept):
    write_series(tmp_path)
    last = files_in_order(tmp_path)[-1]
    last.write_bytes(last.read_bytes()[:kept])
    with pytest.raises(KneeCartError, match=f"{last.name} is truncated"):
        kneecart.read_scan(tmp_path)


def test_empty_files_that_are_not_named_like_slices_are_passed_over(tmp_path):
    write_series(tmp_path)
    for name in ("done", "LOCKFILE", ".keep", "notes1.txt"):
        (tmp_path / name).touch()
    assert not read(tmp_path)


@pytest.mark.parametrize(("count", "codes"), [(10, []), (20, []), (12, ["slices-missing"])])
def test_fewer_slices_than_the_header_counts_are_noticed(tmp_path, count, codes):
    write_series(tmp_path, ImagesInAcquisition=count)
    assert list(read(tmp_path)) == codes


@pytest.mark.parametrize(
    ("skip", "fields", "codes"),
    [
        (2, {"SliceThickness": 0.75}, ["slices-missing"]),
        (2, {"SliceThickness": 1.5, "SpacingBetweenSlices": 0.75}, ["slices-missing"]),
        (1, {"SliceThickness": 0.75, "SpacingBetweenSlices": 0.75}, ["slices-missing"]),
        (2, {"SliceThickness": 1.5}, []),  # one of two interleaved echoes
        (1, {"SliceThickness": 0.75, "SpacingBetweenSlices": 1.5}, []),  # a wide gap
        (1, {"SliceThickness": 1.2, "SpacingBetweenSlices": 0.3}, ["spacing-chosen"]),
    ],
)
def test_a_series_without_every_second_slice_is_noticed(tmp_path, skip, fields, codes):
    write_series(tmp_path, **fields)
    change_files(tmp_path, lambda own: setattr(own, "InstanceNumber", own.InstanceNumber * skip))
    assert list(read(tmp_path)) == codes


@pytest.mark.parametrize("implicit", [True, False])
def test_files_without_a_preamble_are_read(tmp_path, implicit):
    write_series(tmp_path)
    for file in tmp_path.iterdir():
        bare = pydicom.Dataset(pydicom.dcmread(file))
        save_encoded(bare, file, implicit)
        assert b"DICM" not in file.read_bytes()
    assert not read(tmp_path)


def test_inverted_values_are_turned_back(tmp_path):
    write_series(tmp_path, VALUES.max() - VALUES)
    change_files(tmp_path, lambda own: setattr(own, "PhotometricInterpretation", "MONOCHROME1"))
    read(tmp_path, VALUES - VALUES.min())


def test_each_frame_of_a_lossless_jpeg_has_its_own_slope(tmp_path):
    factors, file, frames = 1 + np.arange(len(VALUES)) % 2, tmp_path / "a.dcm", []
    stored = (VALUES * factors[:, None, None]).astype(np.uint16)
    for pixels in stored:
        sitk.WriteImage(sitk.GetImageFromArray(pixels), file, True, compressor="JPEG")
        coded = pydicom.dcmread(file)
        frames += _coded_frames(coded)
    image = dataset(
        SOPClassUID=EnhancedMRImageStorage,
        PerFrameFunctionalGroupsSequence=[
            dataset(
                PlanePositionSequence=[dataset(ImagePositionPatient=position(k))],
                PlaneOrientationSequence=[dataset(ImageOrientationPatient=ORIENTATION)],
                PixelMeasuresSequence=[dataset(PixelSpacing=[0.4, 0.3])],
                PixelValueTransformationSequence=[dataset(RescaleSlope=1 / factor)],
            )
            for k, factor in enumerate(factors)
        ],
    )
    set_pixels(image, stored)
    image.file_meta.TransferSyntaxUID = coded.file_meta.TransferSyntaxUID
    image.add_new("PixelData", "OB", pydicom.encaps.encapsulate(frames))
    image.save_as(file)
    read(file)
    file.write_bytes(file.read_bytes()[:-300])
    with pytest.raises(KneeCartError, match="truncated"):
        kneecart.read_scan(file)
