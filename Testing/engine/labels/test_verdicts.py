"""Verdicts, edits, and the files that keep them."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from support import run

import kneecart
from kneecart import KneeCartError, UsageError
from kneecart.image.orientation import upright
from kneecart.image.volume import bounding_box
from kneecart.io.label_files import read_labels
from kneecart.io.overwriting import is_users
from kneecart.io.segmentations import write_labels
from kneecart.labels.numbering import LabelMap
from kneecart.labels.schemes import TC
from kneecart.labels.structures import BONES_AND_PLATES, FC, LTC, MTC, PC, STRUCTURES
from kneecart.labels.verdicts import judge, knee_status, plate_standings, started_reviews

NOTE = '=a|b:"c"\\n 50%\n<é膝>'


@pytest.fixture
def labels(knee):
    drawn = LabelMap(knee[1].downsample(1.4), frozenset(STRUCTURES), "knn")
    return replace(drawn, reviews=started_reviews(drawn))


def judged(labels, *arguments, **options):
    return replace(labels, reviews=judge(labels, *arguments, **options))


def edited(labels, plate):
    array = labels.volume.array.copy()
    array[tuple(np.argwhere(array == plate)[0])] = 0
    return replace(labels, volume=labels.volume.with_array(array))


def statuses(labels):
    return " ".join(standing.status for standing in plate_standings(labels).values())


def test_an_edit_ends_an_acceptance_but_not_a_rejection(labels):
    assert statuses(labels) == "automatic automatic automatic automatic"
    labels = judged(judged(labels, "accepted", [FC, MTC]), "rejected", ["PC"])
    assert statuses(labels) == "accepted accepted automatic rejected"
    assert statuses(judged(labels, "accepted")) == "accepted accepted accepted rejected"
    changed = edited(edited(edited(labels, MTC), LTC), PC)
    assert statuses(changed) == "accepted corrected corrected rejected"
    assert [s.needs_a_look for s in plate_standings(changed).values()] == [0, 0, 0, 1]
    again = judged(changed, "accepted")
    assert statuses(again) == "accepted corrected corrected corrected"
    # Undone, the outlines are the method's again, and not those that were accepted.
    undone = replace(again, volume=labels.volume)
    assert statuses(undone) == "accepted automatic automatic automatic"
    assert statuses(judged(labels, None)) == "automatic automatic automatic automatic"


def test_a_knee_is_rejected_only_as_a_whole_and_can_be_accepted_again(labels):
    assert knee_status(plate_standings(judged(labels, "rejected", [PC]))) == "automatic"
    rejected = judged(labels, "rejected")
    assert knee_status(plate_standings(rejected)) == "rejected"
    assert knee_status(plate_standings(judged(rejected, "accepted"))) == "accepted"


def test_cropping_and_reordering_the_axes_is_no_edit(labels):
    volume = labels.volume.crop(bounding_box(labels.volume.array > 0)).crop(np.s_[::-1, :, ::-1])
    for same in (volume, upright(volume)):
        assert (
            statuses(replace(judged(labels, "accepted"), volume=same))
            == "accepted " * 3 + "accepted"
        )


def test_an_edit_shows_in_someone_elses_mask_with_merged_plates(labels):
    array = labels.volume.array
    merged = np.where(np.isin(array, (MTC, LTC)), TC, array * (array <= 3))
    mask = LabelMap(labels.volume.with_array(merged), frozenset((1, 2, 3, TC)))
    assert statuses(mask) == "external external external"
    assert statuses(edited(judged(mask, "accepted"), TC)) == "accepted corrected corrected"
    with pytest.raises(UsageError, match="FC, MTC, LTC"):
        judge(mask, "rejected", ["PC"])


@pytest.mark.parametrize("ending", [".seg.nrrd", ".nrrd", ".nii.gz"])
def test_a_verdict_is_stored_without_touching_the_voxels(labels, tmp_path, ending):
    path = tmp_path / f"knee{ending}"
    write_labels(labels.volume, path, "right", reviews=labels.reviews)
    before = sitk.ReadImage(path)
    kneecart.review(path, "rejected", plates="LT", note=NOTE, reader="Zoë|2")
    shown = run("review", path, "--verdict", "accepted", "--reader", "Al")
    assert (shown.exit_code, "LTC  rejected   Rejected by Zoë|2" in shown.output) == (0, True)
    read = read_labels(path)
    assert statuses(read) == "accepted accepted rejected accepted"
    assert read.reviews[LTC].verdict.note == NOTE
    after = sitk.ReadImage(path)
    assert np.array_equal(sitk.GetArrayFromImage(after), sitk.GetArrayFromImage(before))
    others = [key for key in before.GetMetaDataKeys() if not key.endswith("_Tags")]
    assert all(after.GetMetaData(key) == before.GetMetaData(key) for key in others)
    assert any(map(is_users, tmp_path.iterdir()))  # so no later run replaces the reader's work

    with pytest.raises(KneeCartError, match=r"rejected by Zoë\|2. Give `overwrite`"):
        kneecart.review(path, "withdrawn", plates=["LTC"], reader="Al")
    kneecart.review(path, "withdrawn", plates=["LTC"], reader="Al", overwrite=True)
    assert read_labels(path).reviews[LTC].verdict is None


@pytest.mark.parametrize("ending", [".mha", ".nhdr"])
def test_a_verdict_counts_in_a_converted_file_whose_header_has_older_tags(labels, tmp_path, ending):
    write_labels(labels.volume, tmp_path / "knee.seg.nrrd", "right", reviews=labels.reviews)
    sitk.WriteImage(sitk.ReadImage(tmp_path / "knee.seg.nrrd"), path := tmp_path / f"knee{ending}")
    kneecart.review(path, "rejected", plates="FC")
    assert statuses(read_labels(path)) == "rejected automatic automatic automatic"


def test_new_labels_do_not_inherit_the_verdict_on_those_that_they_replace(labels, tmp_path):
    result = kneecart.Segmentation(labels.volume, BONES_AND_PLATES, "right", "given", "bci", {}, ())
    result.save(path := tmp_path / "knee.nii.gz")
    kneecart.review(path, "rejected")
    with pytest.raises(KneeCartError, match=r"doubt\.json was edited"):
        result.save(path)
    result.save(path, overwrite=True)
    assert "rejected" not in statuses(read_labels(path))


def test_a_format_without_tags_keeps_the_method_with_its_records(labels, tmp_path):
    reviews = judge(labels, "accepted")
    write_labels(labels.volume, path := tmp_path / "knee.nii.gz", "right", reviews=reviews)
    assert read_labels(path).method == "knn"


def test_any_methods_result_knows_its_own_outline_and_a_damaged_record_is_refused(labels, tmp_path):
    path = tmp_path / "knee.seg.nrrd"
    kneecart.Segmentation(labels.volume, BONES_AND_PLATES, "right", "given", "bci", {}, ()).save(
        path
    )
    assert statuses(edited(read_labels(path), FC)) == "corrected automatic automatic automatic"
    path.write_bytes(path.read_bytes().replace(b'"drawn"', b'"drown"'))
    with pytest.raises(KneeCartError, match=r"record of the review in .* is damaged"):
        read_labels(path)


@pytest.mark.parametrize(
    "arguments",
    [("--note", "alone"), ("--verdict", "accepted", "--note", "x" * 1001), ("--case", "a")],
)
def test_a_wrong_call_changes_nothing(labels, tmp_path, arguments):
    write_labels(labels.volume, path := tmp_path / "knee.seg.nrrd", "right")
    before = path.read_bytes()
    assert (run("review", path, *arguments).exit_code, path.read_bytes()) == (2, before)
