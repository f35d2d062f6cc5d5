import json
from pathlib import Path

import pytest
from dicom_files import GRID, write_series
from support import oblique_grid

from kneecart import KneeCartError, read_scan
from kneecart.workflows.batch.listing import Case, list_cases
from kneecart.workflows.batch.pools import job_count
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.batch.visits import pair_visits


def test_a_tree_gives_files_and_dicom_folders_and_joins_echoes(tmp_path):
    for name in (
        "a/knee.nii.gz",
        "b/knee.nii.gz",
        "b/knee.seg.nrrd",
        ".old/x.nrrd",
        "out/y.nrrd",
        "out/batch.json",
        "notes.txt",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "out/batch.json").write_text('{"format": "kneecart-batch"}')
    write_series(tmp_path / "c" / "visit 1")
    write_series(tmp_path / "c" / "visit 2")
    write_series(tmp_path / "d" / "echo1")
    write_series(tmp_path / "d" / "echo2", EchoTime=30)
    write_series(tmp_path / ".elsewhere")
    (tmp_path / "e").symlink_to(tmp_path / ".elsewhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    cases = list_cases(tmp_path, label_maps=False)
    assert [case.name for case in cases] == [
        "a/knee.nii.gz",
        "b/knee.nii.gz",
        "c/visit 1",
        "c/visit 2",
        "d",
        "e",
    ]
    assert len({case.folder for case in cases}) == 6
    assert [case.scan for case in list_cases(tmp_path, label_maps=True)] == [""] * 3


@pytest.mark.parametrize(
    "text",
    [
        "scan,subject,visit,side\nsub/ä 1.nrrd,007,V00,left\n",
        (
            "\ufeffsep=;\r\nMy study;;\r\n Scan ;SUBJECT;Visit;Side;Notes\r\n;;;;\r\n"
            'sub\\ä 1.nrrd ;007;V00;L;"a;\r\nb"\r\n'
        ),
        "side\tvisit\tsubject\tpath\rLEFT\tV00\t007\tsub/ä 1.nrrd",
        "Scans\nPatient ID|Time point (x)|Knee|File_Name|Label\n007|V00|Left knee|sub/ä 1.nrrd|OA",
        'ID participant_id session laterality image mask\n1 007 V00 lt "sub/ä 1.nrrd" NA\n',
    ],
)
def test_a_list_is_read_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    (case,) = list_cases(tmp_path / "list.csv", label_maps=False)
    assert (case.scan, case.subject, case.visit, case.side) == (
        str(tmp_path / "sub/ä 1.nrrd"),
        "007",
        "V00",
        "left",
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("scan\nä".encode("cp1252"), "Save it as 'CSV UTF-8'"),
        (b"name\na", "no header with a column named scan or labels"),
        (b"scan,side\na,1", "Line 2 .* has the side '1'"),
        (b"scan\na\na", "Line 3 .* a second time"),
        (b"scan,side\na,b,left", "more cells than the header"),
        (b"scan,path\na,b", "two columns for the scan"),
        (b"scan\na\n./a", "Line 3 .* a second time"),
        (b'scan,notes\na,"thin\nb,\n', "Line 2 .* never closed"),
    ],
)
def test_a_faulty_list_is_refused_with_the_line(tmp_path, content, cause):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(KneeCartError, match=cause):
        list_cases(tmp_path / "list.csv", label_maps=False)


def test_a_later_echo_beside_other_folders_is_no_scan_of_its_own(tmp_path):
    write_series(tmp_path / "a", EchoTime=30)
    write_series(tmp_path / "b")
    write_series(tmp_path / "c", SeriesDescription="localiser")
    assert [case.name for case in list_cases(tmp_path, label_maps=False)] == ["b", "c"]


def test_a_failed_scan_of_unknown_side_does_not_block_the_other_knee(tmp_path):
    visits = {"failed": ("0m", ""), "first": ("0m", "left"), "later": ("12m", "left")}
    tasks = [
        CaseTask(Case(name, subject="1", visit=visit, side=side), tmp_path / name, None)
        for name, (visit, side) in visits.items()
    ]
    changes, refusals = pair_visits(tasks, {"failed": "No knee"}, tmp_path)
    assert ([change.name for change in changes], refusals) == (["first with later"], {})


def test_jobs_never_outnumber_cores_or_scans(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert [job_count(64, 100), job_count(3, 100), job_count(64, 2)] == [4, 3, 2]


def listed(source):
    notes = []
    names = [case.name for case in list_cases(source, label_maps=False, notes=notes)]
    return names, "\n".join(notes)


def test_unused_columns_and_unpaired_rows_are_named(tmp_path):
    rows = (
        "scan,Subject,Patient ID,Exam occasion,visit,Age\na,07,x,1,0m,5\nb,7,x,2,1m,6\nc,,x,3,2m,7"
    )
    (tmp_path / "list.csv").write_text(rows)
    _, notes = listed(tmp_path / "list.csv")
    for part in ("'Patient ID' is not used", "'Exam occasion'", "c has no subject", "'07' and '7'"):
        assert part in notes
    assert "Age" not in notes


def test_every_file_that_is_passed_over_is_named(tmp_path):
    write_series(tmp_path / "a")
    others = ("a/more.zip", "c.tar.gz", "d.hdr", "e.h5", "f.seg.nrrd", "g.xyz", ".h.nii")
    for name in (*others, "i.nii", "i.json", "batch.json"):
        (tmp_path / name).touch()
    names, notes = listed(tmp_path)
    assert names == ["i.nii", "a"]
    assert [name for name in others if name not in notes] == []
    assert "i.json" not in notes


FRAME = {"FrameOfReferenceUID": "1.5", "SeriesDescription": "DESS"}
OTHER_KNEE = oblique_grid(GRID.shape, (1.5, 0.4, 0.3), centre=(155, -60, 20))
HALF_A_SLICE_ON = oblique_grid(GRID.shape, (1.5, 0.4, 0.3), centre=(5.5, -60, 20))


@pytest.mark.parametrize(
    ("both", "second", "count"),
    [
        (FRAME, {}, 1),
        ({}, {}, 2),
        (FRAME, {"grid": OTHER_KNEE}, 2),
        (FRAME, {"PatientID": "other"}, 2),
        (FRAME, {"EchoTime": None, "EchoNumbers": None}, 2),
        (FRAME | {"SeriesDescription": ""}, {"SeriesNumber": 9}, 2),
        (FRAME | {"SeriesDescription": ""}, {"SeriesNumber": 9, "EchoNumbers": 2}, 1),
        (FRAME, {"StudyInstanceUID": "1.7"}, 1),
        (FRAME, {"EchoTime": None}, 2),
        (FRAME, {"grid": HALF_A_SLICE_ON}, 2),
    ],
)
def test_two_folders_are_one_scan_only_if_their_tags_show_it(tmp_path, both, second, count):
    write_series(tmp_path / "a", **both)
    write_series(tmp_path / "b", **both | {"SeriesInstanceUID": "1.9", "EchoTime": 30} | second)
    assert len(listed(tmp_path)[0]) == count
    if count == 1:
        assert [finding.code for finding in read_scan(tmp_path).findings] == ["first-echo"]
    elif both:
        with pytest.raises(KneeCartError, match="several series"):
            read_scan(tmp_path)


def test_folders_that_hold_both_echoes_are_two_scans(tmp_path):
    for name, times in (("a", (5, 30)), ("b", (30, 5))):
        for first, time in zip((10, 50), times, strict=True):
            write_series(tmp_path / name, first=first, EchoTime=time, **FRAME)
    assert listed(tmp_path)[0] == ["a", "b"]


def test_converted_echoes_are_one_scan_only_by_their_sidecars(tmp_path):
    for number in (1, 2):
        (tmp_path / f"k_e{number}.nii.gz").touch()
    names, notes = listed(tmp_path)
    assert (len(names), "k_e2.nii.gz is named like a later echo" in notes) == (2, True)
    for number in (1, 2):
        sidecar = {"SeriesNumber": 5, "EchoNumber": number}
        (tmp_path / f"k_e{number}.json").write_text(json.dumps(sidecar))
    names, notes = listed(tmp_path)
    assert (names, "Passed over k_e2.nii.gz" in notes) == (["k_e1.nii.gz"], True)


def test_a_list_from_pandas_on_a_mac_finds_its_file_and_series(tmp_path):
    (tmp_path / "\u00e4.nrrd").touch()
    (tmp_path / "list.csv").write_text(",scan,series\n0,a\u0308.nrrd,5.0", "utf-8")
    (case,) = list_cases(tmp_path / "list.csv", label_maps=False)
    assert (Path(case.scan).exists(), case.series) == (True, "5")
