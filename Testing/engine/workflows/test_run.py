import json

import pytest
from support import run

import kneecart
from kneecart.io.images import write_volume
from kneecart.io.json_files import read_json
from kneecart.workflows.run import running


@pytest.fixture(scope="module")
def ran(knee, segmented, tmp_path_factory):
    """The command's outcome and folder, and the files that it read as scans."""
    folder, read = tmp_path_factory.mktemp("run"), []
    write_volume(knee[0], folder / "knee 7.nrrd")

    def read_scan(source, series):
        read.append(source)
        return kneecart.Scan(knee[0])

    def segment(scan, settings, **_):
        assert (type(scan), settings) == (kneecart.Scan, {"smallest_piece": "20"})
        return segmented

    settings = ["--set", "femoral_cut=75", "--set", "smallest_piece=20"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "read_scan", read_scan)
        patch.setattr(running, "segment", segment)
        outcome = run("run", folder / "knee 7.nrrd", "-o", folder / "out", "--json", *settings)
    return outcome, folder / "out", read


def test_run_reads_the_scan_once_and_writes_the_files_of_a_batchs_case(ran):
    outcome, folder, read = ran
    assert (outcome.exit_code, len(read)) == (0, 1)
    assert {path.name for path in folder.glob("[!.]*")} == {
        "segmentation.seg.nrrd", "measurements.csv", "measurements.json", "report.html",
        "preview.jpg", "record.json", "common_mesh",
    }  # fmt: skip
    assert "Knee cartilage: knee 7" in (folder / "report.html").read_text("utf-8")


def test_run_gives_what_measure_gives_for_its_segmentation_and_both_print_only_json(ran):
    outcome, folder, _ = ran
    files = sorted(folder.iterdir())
    again = run("measure", folder / "segmentation.seg.nrrd", "--json", "--set", "femoral_cut=75")
    printed, measured = json.loads(outcome.stdout), json.loads(again.stdout)
    assert printed | {"meshes": []} == read_json(folder / "measurements.json")
    assert printed["settings"]["femoral_cut"] == 75
    assert [row["value"] for row in printed["measurements"]] == pytest.approx(
        [row["value"] for row in measured["measurements"]], abs=0.011
    )
    assert sorted(folder.iterdir()) == files


def test_a_wrong_call_is_refused_before_the_work_starts(knee, tmp_path):
    with pytest.raises(kneecart.UsageError, match=r"no setting 'cut'.*femoral_cut"):
        kneecart.run("none.nrrd", tmp_path, settings={"cut": 75})
    with pytest.raises(kneecart.UsageError, match="the scan is none"):
        kneecart.run(knee[0], tmp_path, dicom_seg=True)
    assert run("measure", "none.nrrd").exit_code == 2
