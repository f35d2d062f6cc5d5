"""`correct` on files as users bring them. The correction itself is tested on a phantom."""

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_files import write_series
from support import is_as_drawn, positions, run

import kneecart
from kneecart import KneeCartError, UsageError
from kneecart.image.volume import Volume, bounding_box
from kneecart.io.images import write_volume
from kneecart.io.label_files import read_labels
from kneecart.io.markups import write_points
from kneecart.io.segmentations import write_labels, write_segments
from kneecart.io.stored_labels import read_label_file
from kneecart.labels.numbering import LabelMap
from kneecart.labels.structures import FC, FEMUR, LTC, MTC, PC, PLATES, STRUCTURES
from kneecart.labels.verdicts import judge, plate_standings


@pytest.fixture(scope="module")
def dented(knee):
    """The knee without the rearmost cap of its femoral cartilage, the cap, and a point on it."""
    labels = knee[1]
    plate = labels.points_of(FC)
    point = plate[plate[:, 1] > plate[:, 1].max() - 0.1]
    point = point[np.linalg.norm(point - np.median(point, 0), axis=1).argmin()] + [0, 0.3, 0]
    dent = (np.linalg.norm(positions(labels.grid) - point, axis=-1) < 4) & (labels.array == FC)
    return labels.with_array(labels.array * ~dent), dent, point


def test_the_command_mends_a_dent_and_keeps_the_files_records(knee, dented, tmp_path):
    labels, dent, point = dented
    reviews = judge(LabelMap(labels, frozenset(STRUCTURES), "bci"), "rejected", [PC], "blurred")
    write_labels(labels, tmp_path / "a.seg.nrrd", "right", method="bci", reviews=reviews)
    write_volume(knee[0], tmp_path / "scan.nrrd")
    write_points(point[None], {}, tmp_path / "p.mrk.json")
    words = "correct", tmp_path / "a.seg.nrrd", "--image", tmp_path / "scan.nrrd"
    for name in ("b.seg.nrrd", "b.nii.gz"):
        done = run(*words, "--surface", tmp_path / "p.mrk.json", "-o", tmp_path / name)
        assert (done.exit_code, "Changed, in mm3: FC +" in done.output) == (0, True)
        back = read_labels(tmp_path / name)
        assert (back.volume.array[dent] == FC).mean() > 0.75
        standings = plate_standings(back)
        assert [standings[p].status for p in PLATES] == [
            "corrected", "automatic", "automatic", "rejected",
        ]  # fmt: skip
    before, after = (read_label_file(tmp_path / f"{n}.seg.nrrd").header for n in "ab")
    assert all(after[key] == text for key, text in before.items() if key.startswith("Segment"))
    assert "--surface" in run(*words, "-o", tmp_path / "c.nrrd").output
    again = run(*words, "--bare", tmp_path / "p.mrk.json", "-o", tmp_path / "a.seg.nrrd")
    assert "also an input" in again.output


@pytest.mark.parametrize(
    ("scheme", "table"),
    [
        ("oai-zib", [0, 1, 2, 3, 4, 4, 0, 0, 0, 0]),
        ("300=FC,7=TC", [0, 0, 300, 9, 7, 7, 0, 0, 0, 0]),
    ],
)
def test_another_numbering_is_kept_with_its_unknown_values(knee, dented, tmp_path, scheme, table):
    labels, dent, point = dented
    values = labels.with_array(np.array(table, np.uint16)[labels.array])
    result = kneecart.correct(
        values, tmp_path / "a.nii.gz", image=knee[0], surface=[point], scheme=scheme
    )
    back = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "a.nii.gz"))
    assert (back[dent] == table[FC]).mean() > 0.75
    assert set(back[back != values.array]) == {table[FC]}
    assert plate_standings(read_labels(tmp_path / "a.nii.gz", scheme))[FC].status == "corrected"
    result.save(tmp_path / "a.seg.nrrd")
    assert np.array_equal(read_labels(tmp_path / "a.seg.nrrd").volume.array, result.labels.array)


def test_a_mask_of_bones_alone_can_be_read_again_in_a_format_without_tags(knee, dented, tmp_path):
    labels, _, point = dented
    femur = labels.with_array((labels.array == FEMUR).astype(np.uint8))
    output, options = tmp_path / "a.nii.gz", {"scheme": "1=femur", "bone": [point]}
    result = kneecart.correct(femur, output, image=knee[0], **options)
    assert np.array_equal(read_labels(output, "1=femur").volume.array, result.labels.array)


def test_named_segments_keep_their_layers_parts_and_strangers(knee, dented, tmp_path):
    labels, dent, point = dented
    x = positions(labels.grid)[..., 0]
    parts = (labels.array == FC) * np.where(x > 0, 5, 6)
    layers = np.stack([labels.array == FEMUR, parts, np.ones_like(parts)], -1).astype(np.uint8)
    segments = [
        {"ID": f"s{n}", "Name": name, "Layer": layer, "LabelValue": value, "Tags": "mine:yes|"}
        for n, (name, layer, value) in enumerate([
            ("Femur", "0", "1"), ("medial femoral cartilage", "1", "5"),
            ("lateral femoral cartilage", "1", "6"), ("field of view", "2", "1"),
        ])
    ]  # fmt: skip
    write_segments(labels.with_array(layers), tmp_path / "a.seg.nrrd", segments)
    result = kneecart.correct(
        tmp_path / "a.seg.nrrd", tmp_path / "b.seg.nrrd", image=knee[0], surface=[point]
    )
    before, after = (read_label_file(tmp_path / f"{n}.seg.nrrd") for n in "ab")
    assert after.segments == before.segments
    assert after.header["Segment1_Tags"].startswith("mine:yes|")
    assert (after.layers[1].array[dent] == (5 if point[0] > 0 else 6)).mean() > 0.75
    assert all(np.array_equal(after.layers[n].array, layers[..., n]) for n in (0, 2))
    with pytest.raises(KneeCartError, match="several layers"):
        result.save(tmp_path / "b.nii.gz")


def test_a_mask_that_is_cropped_to_its_voxels_grows_beyond_its_array(knee, dented):
    point = dented[2] + [0, 1.5, 0]
    whole = knee[1].with_array(knee[1].array * np.isin(knee[1].array, PLATES))
    cropped = whole.crop(bounding_box(whole.array > 0))
    first, second = (kneecart.correct(m, image=knee[0], surface=[point]) for m in (whole, cropped))
    assert first.labels.grid.matches(whole.grid)
    assert second.labels.points_of(FC)[:, 1].max() > cropped.grid.corners[:, 1].max() + 0.5
    assert second.changes["FC"] == pytest.approx(first.changes["FC"], 0.1)


def test_a_mask_without_a_position_comes_back_on_the_scans_grid(knee, dented, tmp_path):
    labels, dent, point = dented
    sitk.WriteImage(sitk.GetImageFromArray(labels.array.transpose(2, 0, 1)), tmp_path / "a.mha")
    kneecart.correct(tmp_path / "a.mha", tmp_path / "b.mha", image=knee[0], surface=[point])
    back = Volume.from_sitk(sitk.ReadImage(tmp_path / "b.mha"))
    assert back.grid.matches(labels.grid)
    assert (back.array[dent] == FC).mean() > 0.75


def test_a_result_of_segment_loses_the_doubt_of_the_corrected_plate_only(knee, segmented, dented):
    result = kneecart.correct(segmented, image=knee[0], bare=[dented[2]])
    result = kneecart.correct(result, image=knee[0], bare=[dented[2] + [0, -1, 6]])
    described = [is_as_drawn(result, p) for p in (FC, MTC, LTC)]
    assert described == [False, True, True]
    assert plate_standings(result)[FC].status == "corrected"


def test_wrong_calls_are_refused_by_their_cause(knee, dented, tmp_path):
    labels, _, point = dented
    for error, cause, arguments in (
        (UsageError, "no point", {"surface": []}),
        (UsageError, "`bone` takes", {"bone": [[1, 2], [1, 2, 3]]}),
        (KneeCartError, "limit is 500", {"bare": [point] * 501}),
        (
            KneeCartError,
            "Surface point 2 is out of reach",
            {"surface": [point, point + [0, 15, 0]]},
        ),
        (UsageError, "DICOM", {"bare": [point], "output": tmp_path / "a.dcm"}),
    ):
        with pytest.raises(error, match=cause):
            kneecart.correct(labels, image=knee[0], **arguments)


def test_a_dicom_seg_is_written_and_corrected_again(knee, dented, tmp_path):
    labels, dent, point = dented
    values = np.clip(knee[0].array / knee[0].array.max() * 4000, 0, None).astype(np.uint16)
    write_series(
        tmp_path / "scan",
        values,
        grid=labels.grid,
        Modality="MR",
        StudyInstanceUID="1.2",
        FrameOfReferenceUID="1.3",
    )
    kneecart.correct(labels, tmp_path / "a.dcm", image=tmp_path / "scan", surface=[point])
    first = read_labels(tmp_path / "a.dcm")
    assert (first.volume.array[dent] == FC).mean() > 0.75
    assert plate_standings(first)[FC].status == "corrected"
    kneecart.correct(
        tmp_path / "a.dcm", tmp_path / "b.seg.nrrd", image=tmp_path / "scan", bare=[point]
    )
    second = read_labels(tmp_path / "b.seg.nrrd")
    assert (second.volume.array[dent] == FC).mean() < 0.5
    assert np.array_equal(second.volume.array == LTC, labels.array == LTC)
