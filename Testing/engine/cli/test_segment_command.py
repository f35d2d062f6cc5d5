import json
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from support import REAL, dice_by_label, needs_shared, run, scorer

from kneecart.io.images import write_volume


def test_a_sample_is_segmented_into_a_named_segmentation_and_a_picture(tmp_path):
    assert run("sample", tmp_path).exit_code == 0
    scan, output = tmp_path / "images" / "sample01_right.nrrd", tmp_path / "out.seg.nrrd"
    result = run("segment", scan, "-o", output, "--picture", tmp_path / "out.png")
    assert "Side: right, by its anatomy." in result.output
    written, truth = sitk.ReadImage(output), sitk.ReadImage(next(tmp_path.glob("labels/*")))
    assert written.IsSameImageGeometryAs(sitk.ReadImage(scan))
    assert written.GetMetaData("Segment3_Name") == "medial tibial cartilage"
    assert dice_by_label(*map(sitk.GetArrayFromImage, (written, truth))).min() > 0.75
    assert (np.asarray(Image.open(tmp_path / "out.png")) == (0, 158, 230)).all(-1).sum() > 1000


def test_a_refusal_is_one_message_status_1_and_no_file(tmp_path, knee):
    write_volume(knee[0], tmp_path / "scan.nrrd")
    (tmp_path / "scan.nrrd").write_bytes((tmp_path / "scan.nrrd").read_bytes()[:9999])
    command = [sys.executable, "-m", "kneecart", "segment", "scan.nrrd", "-o", "out.nrrd"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert result.stderr == "Error: scan.nrrd is truncated or damaged: its voxels cannot be read.\n"
    assert [file.name for file in tmp_path.iterdir()] == ["scan.nrrd"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "out.png"], "must end in"),
        (["-o", "out.nrrd", "--picture", "out.jpg"], "must end in"),
        (["-o", "scan.nrrd"], "also an input"),
        (["-o", "out.nrrd", "--set", "nope=1"], "no setting 'nope'"),
        (["-o", "out.nrrd", "--set", "nope"], "NAME=VALUE"),
        (["-o", "out.nrrd", "--method", "nope"], "auto"),
    ],
)
def test_a_wrong_call_has_status_2(tmp_path, monkeypatch, knee, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_volume(knee[0], tmp_path / "scan.nrrd")
    result = run("segment", "scan.nrrd", *arguments)
    assert (result.exit_code, cause in result.output) == (2, True)


@needs_shared
def test_the_real_dess_is_segmented(tmp_path):
    summary = json.loads(
        run("segment", REAL / "dess", "-o", tmp_path / "out.nii.gz", "--json").stdout
    )
    assert summary["side"] == "right"
    assert [finding["code"] for finding in summary["findings"]] == ["first-echo"]
    assert min(scorer().probes(tmp_path / "out.nii.gz", REAL / "dess_probes.csv").values()) >= 0.95


@needs_shared
def test_the_real_thick_slice_scan_is_segmented(tmp_path):
    result = run("segment", REAL / "thick_pd.nii.gz", "-o", tmp_path / "out.nii.gz")
    assert "Side: left" in result.output
    assert "too thick" in result.output
    scores = scorer().dice(tmp_path / "out.nii.gz", REAL / "thick_pd_labels.nii.gz", True)
    assert min(scores["femur"], scores["tibia"]) >= 0.90


@needs_shared
def test_the_real_scan_without_fat_suppression_gives_only_bones(tmp_path):
    summary = json.loads(
        run("segment", REAL / "multiecho_t2", "-o", tmp_path / "a.nrrd", "--json").stdout
    )
    assert "not-fat-suppressed" in [finding["code"] for finding in summary["findings"]]
    assert list(summary["volumes_mm3"]) == ["femur", "tibia", "patella"]
    assert min(summary["volumes_mm3"].values()) > 8000
