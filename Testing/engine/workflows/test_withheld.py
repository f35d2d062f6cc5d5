"""Doubts travel in a saved segmentation, and come out as empty cells with one finding each."""

import json

import numpy as np
import pytest
from support import read_table

import kneecart
from kneecart.io.json_files import write_json
from kneecart.io.segmentations import write_labels
from kneecart.labels.doubt import PlateDoubt, plate_signature
from kneecart.labels.structures import BONES_AND_PLATES, LTC, MTC, PATELLA, PC
from kneecart.quality.plausibility import suspected_holes
from kneecart.workflows.batch.changes import Change, KneeTask
from kneecart.workflows.batch.listing import Case
from kneecart.workflows.batch.tables import write_changes, write_study
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.run.options import Options


def doubt(labels, plate, error=0.0, holes=()):
    points = labels.points_of(plate)[::20]
    errors = np.tile([0, error, 0, 0], (len(points), 1))
    holes = np.reshape(holes, (-1, 5))
    return PlateDoubt(points, np.ones(len(points)), errors, holes, *plate_signature(labels, plate))


@pytest.fixture(scope="module")
def doubtful(knee):
    """A result whose MTC is 1 mm in doubt, and whose LTC may have a hole."""
    labels = knee[1].with_array(knee[1].array * ~np.isin(knee[1].array, (PATELLA, PC)))
    hole = [*labels.points_of(LTC).mean(0), 3, 0.2]
    doubts = {MTC: doubt(labels, MTC, error=1), LTC: doubt(labels, LTC, holes=[hole])}
    findings = tuple(suspected_holes(doubts))
    return kneecart.Segmentation(
        labels, BONES_AND_PLATES, "right", "given", "auto", {}, findings, doubts=doubts
    )


def codes(path):
    return [finding["code"] for finding in json.loads(path.read_bytes())["findings"]]


def test_a_batch_leaves_doubtful_cells_empty_and_tells_each_reason_once(
    knee, doubtful, tmp_path, monkeypatch
):
    monkeypatch.setattr(kneecart, "segment", lambda *_, **__: doubtful, raising=False)
    monkeypatch.setattr(kneecart, "read_scan", lambda *_: kneecart.Scan(knee[0]), raising=False)
    (tmp_path / "scan").write_text("stands for the scan")
    options = Options("auto", None, "", {}, {}, None, meshes=False, dicom_seg=False)
    later = CaseTask(Case("later", str(tmp_path / "scan")), tmp_path / "later", options)
    later.run()
    write_study(tmp_path, [later], {})
    (row,) = read_table(tmp_path / "study.csv")
    empty = ["MT_VC_mm3", "cMT_ThCtAB_mm", "MFTC_ThCtAB_mm", "cLT_dABp_percent"]
    assert [row[column] for column in empty] == [""] * 4
    assert float(row["LT_ThCtAB_mm"]) > 1
    found = codes(later.folder / "measurements.json")
    assert (found.count("withheld-MTC"), found.count("suspected-hole-LTC")) == (1, 1)

    # The baseline has the same outlines, and no doubts.
    write_labels(doubtful.labels, tmp_path / "a.seg.nrrd", "right")
    first = CaseTask(Case("first", labels=str(tmp_path / "a.seg.nrrd")), tmp_path / "a", options)
    write_json(first.folder / "measurements.json", {"side": "right", "findings": []})
    change = Change(first, later, tmp_path / "change")
    KneeTask((change,)).run()
    write_changes(tmp_path, [change], {})
    (row,) = read_table(tmp_path / "change.csv")
    assert [row[column] for column in empty] == [""] * 4
    assert float(row["LT_ThCtAB_mm"]) == pytest.approx(0, abs=0.01)
    cells = {(r["region"], r["measure"]): r for r in read_table(change.folder / "change.csv")}
    thickness = cells["MT", "ThCtAB"]
    assert (float(thickness["baseline"]) > 1, thickness["followup"]) == (True, "")
    found = codes(change.folder / "change.json")
    assert (found.count("withheld-MTC"), found.count("suspected-hole-LTC")) == (1, 1)


def test_an_edited_plate_is_measured_and_the_others_stay_in_doubt(doubtful, tmp_path):
    labels = doubtful.labels.with_array(doubtful.labels.array.copy())
    labels.array[tuple(np.argwhere(labels.array == MTC)[0])] = 0
    write_labels(labels, tmp_path / "a.nii.gz", "right", doubts=doubtful.doubts)
    result = kneecart.measure(tmp_path / "a.nii.gz")
    assert (result.values["MT"]["ThCtAB"] > 1, result.values["cLT"]["dABp"]) == (True, None)
    assert "withheld-MTC" not in [finding.code for finding in result.findings]
