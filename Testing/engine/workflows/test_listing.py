import pytest
from dicom_files import write_series

from kneecart import KneeCartError
from kneecart.workflows.batch.listing import Case, list_cases
from kneecart.workflows.batch.pools import job_count
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.batch.visits import order_visits, pair_visits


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
    ],
)
def test_a_faulty_list_is_refused_with_the_line(tmp_path, content, cause):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(KneeCartError, match=cause):
        list_cases(tmp_path / "list.csv", label_maps=False)


@pytest.mark.parametrize(
    ("visits", "order"),
    [
        (["V10", "V9", "V00"], [2, 1, 0]),
        (["2021-01-05", "2020-11-30"], [1, 0]),
        (["pre", "post"], [0, 1]),
        (["6 months", "1 year"], [0, 1]),
    ],
)
def test_visits_are_ordered_by_their_numbers_or_else_as_listed(visits, order):
    assert order_visits(visits) == order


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
