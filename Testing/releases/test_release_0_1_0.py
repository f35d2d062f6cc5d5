"""Files that release 0.1.0 wrote still open, and give what they gave. See `write_0_1_0.py`."""

import csv
import json
import shutil
import subprocess
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from support import ROOT, dice_by_label

import kneecart
from kneecart.labels.structures import BONES_AND_PLATES, PLATES

KEPT = Path(__file__).parent / "0.1.0"
SCAN = KEPT / "scans" / "knee.nrrd"
COMMIT = "f729ffb"
LIMITS = {"ThCtAB": {"abs": 0.02}, "ThCcAB": {"abs": 0.02}, "dABp": {"abs": 1}}


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def rows_of(path):
    with path.open(encoding="utf-8-sig") as table:
        return list(csv.DictReader(table))


def assert_same_measures(folder, kept_folder):
    """The mean knee has been rebuilt since, which moves the borders of regions by a voxel."""
    now, then = (
        {(row["region"], row["measure"]): float(row["value"] or "nan") for row in rows_of(file)}
        for file in (folder / "measurements.csv", kept_folder / "measurements.csv")
    )
    for (region, measure), value in then.items():
        limits = LIMITS.get(measure, {"rel": 0.03})
        assert now[region, measure] == pytest.approx(value, **limits), (region, measure)


def test_a_users_model_gives_the_same_labels():
    result = kneecart.segment(SCAN, model=KEPT / "lab.kcmodel", side="left")
    assert (result.method, result.settings["k"]) == ("knn", 10)
    assert dice_by_label(result.labels.array, voxels(KEPT / "lab.seg.nrrd"), PLATES).min() > 0.99


def test_a_segmentation_gives_the_same_measures(tmp_path):
    result = kneecart.measure(KEPT / "auto.seg.nrrd")
    result.save(tmp_path, meshes=False)
    assert (result.side, result.method, result.findings) == ("left", "auto", ())
    assert_same_measures(tmp_path, KEPT / "measured")


@pytest.mark.parametrize("measure_again", [False, True])
def test_a_batch_goes_on_and_keeps_its_correction(tmp_path, measure_again):
    """The built-in model has changed since, so only a correction saves a case from a new run."""
    for name in ("scans", "batch"):
        shutil.copytree(KEPT / name, tmp_path / name)
    (kept,) = KEPT.glob("batch/cases/*")
    if measure_again:
        (tmp_path / "batch/cases" / kept.name / "report.html").unlink()

    result = kneecart.batch(tmp_path / "scans", tmp_path / "batch", jobs=1)

    assert not result.failures
    assert result.done >= measure_again
    (row,) = rows_of(tmp_path / "batch/study.csv")
    assert (row["status"], row["findings"], row["side"]) == ("corrected", "corrected", "left")
    case, name = tmp_path / "batch" / row["folder"], "segmentation.seg.nrrd"
    assert (case / name).read_bytes() == (kept / name).read_bytes()
    assert_same_measures(case, kept)
    assert float(row["MT_dABp_percent"]) > 5  # the hole that the correction cut


@pytest.fixture
def tuned_auto_model(tmp_path):
    """That release's built-in model, with the settings that its `train` stored in a tuned one."""
    command = ["git", "-C", ROOT, "show", f"{COMMIT}:kneecart/builtin/auto.kcmodel"]
    try:
        shipped = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"needs git and the commit {COMMIT}")
    path = tmp_path / "tuned.kcmodel"
    with zipfile.ZipFile(BytesIO(shipped)) as archive, zipfile.ZipFile(path, "w") as tuned:
        members = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(members["model.json"])
        assert manifest["format_version"] == 1
        manifest["settings"] = {
            "steps": 2400, "learning_rate": 0.001, "held_back": 0.2,
            "smallest_piece": 10.0, "probabilities": False, "refinement": True,
        }  # fmt: skip
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            tuned.writestr(name, content)
    return path


def test_an_auto_model_of_format_1_segments_with_its_networks_alone(tuned_auto_model):
    result = kneecart.segment(SCAN, model=tuned_auto_model)
    assert (result.side, result.structures) == ("left", BONES_AND_PLATES)
    assert "refinement" not in result.settings
    assert not result.doubts
    assert np.all(dice_by_label(result.labels.array, voxels(KEPT / "auto.seg.nrrd")) > 0.97)
