"""What becomes of a correction. The segmenting and the measuring are stood in for."""

import csv
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from dicom_files import VALUES, write_series

import kneecart
from kneecart import KneeCartError
from kneecart.io.atomic import write_text
from kneecart.io.json_files import write_json
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.records import claim_folder, unused_corrections
from kneecart.workflows.batch.tables import write_study
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.batch.users_files import clear_the_way
from kneecart.workflows.run.options import Options


@dataclass
class Result:
    text: str
    extras: object = None

    def save(self, path):
        write_json(path, {"text": self.text})

    def save_extras(self, path):
        pass

    def summary(self):
        return {"side": "right", "findings": []}


@dataclass
class Measured:
    findings: tuple = ()
    overlays: tuple = ()
    slices = SimpleNamespace(reduce=lambda _: Result("picture"))

    def save(self, folder, meshes):
        row = {"region": "FC", "measure": "VC", "value": 7}
        write_json(folder / "measurements.json", {"measurements": [row]})
        write_text(folder / "report.html", "<p>report</p>")


def segment(scan, **_):
    return Result(f"automatic {np.sum(scan.volume.array)}")


def run(task):
    """The case's row after a batch."""
    failures = {}
    clear_the_way(task.folder.parents[1], [task], overwrite=False)
    try:
        if not task.is_done():
            task.run()
    except KneeCartError as error:
        task.forget()
        failures[task.name] = str(error)
    write_study(task.folder.parent, [task], failures)
    with (task.folder.parent / "study.csv").open() as file:
        return next(csv.DictReader(file))


@pytest.fixture
def task(tmp_path, monkeypatch):
    monkeypatch.setitem(vars(kneecart), "segment", segment)
    monkeypatch.setitem(vars(kneecart), "measure", lambda *_, **__: Measured())
    write_series(tmp_path / "scan")
    claim_folder(tmp_path)
    options = Options("auto", None, "", {}, {}, None, meshes=False, dicom_seg=False)
    task = CaseTask(Case("k", str(tmp_path / "scan")), tmp_path / "cases/k", options)
    assert run(task)["status"] == "ok"
    return task


def test_a_correction_gives_no_values_while_its_scan_is_another(task, tmp_path):
    task.labels.write_text("mine")
    write_series(tmp_path / "scan", VALUES + 1)
    for _ in range(2):
        row = run(task)
        assert (row["status"], row["findings"], row["FC_VC_mm3"]) == ("failed", "scan-changed", "")
    assert not (task.folder / "report.html").exists()
    write_series(tmp_path / "scan", PatientName="anonymised")
    row = run(task)
    assert (row["status"], row["FC_VC_mm3"], task.labels.read_text()) == ("corrected", "7", "mine")
    assert task.is_done()


def test_a_correction_is_not_measured_on_another_series(task, tmp_path):
    def of_series(series):
        case = Case("k", task.case.scan, series=series)
        return CaseTask(case, task.folder, task.options)

    write_series(
        tmp_path / "scan", VALUES + 1, 50, SeriesInstanceUID="1.9", SeriesNumber=9,
        SeriesDescription="other",
    )  # fmt: skip
    run(of_series("4"))
    task.labels.write_text("mine")
    assert [run(of_series(n))["status"] for n in "494"] == ["corrected", "failed", "corrected"]


def test_a_correction_belongs_to_the_scan_that_was_segmented_last(task, tmp_path):
    for values in (VALUES + 1, VALUES):
        write_series(tmp_path / "scan", values)
        run(task)
    task.labels.write_text("mine")
    assert run(task)["status"] == "corrected"


def test_a_correction_saved_while_a_new_scan_is_segmented_is_of_the_old(
    task, tmp_path, monkeypatch
):
    def interrupted(scan, **_):
        task.labels.write_text("mine")
        return segment(scan)

    monkeypatch.setitem(vars(kneecart), "segment", interrupted)
    write_series(tmp_path / "scan", VALUES + 1)
    assert "meanwhile" in run(task)["cause"]
    assert (run(task)["findings"], task.labels.read_text()) == ("scan-changed", "mine")


@pytest.mark.parametrize("text", ["", '{"writ', "{}", "[]", '{"written": {"a": 1}}', None])
def test_a_damaged_or_lost_record_is_reported_and_left_alone(task, text):
    record = task.folder / "record.json"
    record.unlink() if text is None else record.write_text(text)
    row = run(task)
    assert (row["status"], row["FC_VC_mm3"]) == ("failed", "")
    assert f"record.json is {'missing' if text is None else 'damaged'}" in row["cause"]
    assert task.labels.exists()
    assert text is None or record.read_text() == text


def test_damaged_measures_are_made_again(task):
    (task.folder / "measurements.json").write_text("{")
    assert run(task)["FC_VC_mm3"] == "7"
    assert (task.folder.parents[1] / "set_aside/cases/k/measurements.json").read_text() == "{"


def test_corrections_that_no_row_shows_are_named(task):
    assert unused_corrections(task.folder.parent, []) == []
    task.labels.write_text("mine")
    (task.folder / "segmentation_1.seg.nrrd").touch()
    unlisted, misnamed = unused_corrections(task.folder.parent, [])
    assert "none of these scans" in unlisted
    assert "segmentation_1.seg.nrrd" in misnamed
