"""Readers work through a batch's folder. Cases run in this process, and have thick slices."""

import shutil

import numpy as np
import pytest
from support import ROOT, read_table, run

import kneecart
from kneecart import Finding, FindingKind, KneeCartError, Segmentation
from kneecart.io.images import write_volume
from kneecart.io.label_files import read_labels
from kneecart.io.segmentations import write_labels
from kneecart.labels.structures import BONES_AND_PLATES, MTC, PC
from kneecart.workflows.batch import running, worker
from kneecart.workflows.review.checkout import (
    ReviewConflictError,
    check_in,
    check_out,
    update_study,
)
from kneecart.workflows.review.worklist import read_worklist

PLATES = ("FC", "MT", "LT", "P")


def statuses(row, visit=""):
    return " ".join(row[f"{plate}_{visit}status"] for plate in PLATES)


def erase_a_voxel(path, plate):
    labels = read_labels(path)
    labels.volume.array[tuple(np.argwhere(labels.volume.array == plate)[0])] = 0
    write_labels(labels.volume, path, "right", doubts=labels.doubts, reviews=labels.reviews)


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    def outcome(task):
        try:
            return worker.KEPT if task.is_done() else task.run() or worker.DONE
        except KneeCartError as error:
            task.forget()
            return str(error)

    monkeypatch.setattr(running, "run_locally", lambda tasks, _: ((t, outcome(t)) for t in tasks))


@pytest.fixture
def thick(knee):
    return knee[1].crop(np.s_[::2, ::2, ::2])


@pytest.fixture
def results(knee, thick, tmp_path, monkeypatch):
    """Two visits of a knee, a knee that lacks a plate, and a file that is no scan."""

    def segment(scan, **_):
        worn = scan.volume.array[0, 0, 0] == 2
        labels = thick.with_array(thick.array * (thick.array <= PC) * (thick.array != MTC * worn))
        found = (Finding(FindingKind.MISSING, "Worn.", MTC),) if worn else ()
        return Segmentation(labels, BONES_AND_PLATES, "right", "given", "knn", {}, found)

    monkeypatch.setitem(vars(kneecart), "segment", segment)
    scan = thick.with_array(knee[0].array[::2, ::2, ::2].copy())
    for number, name in enumerate(("a", "b", "worn")):
        scan.array[0, 0, 0] = number
        write_volume(scan, tmp_path / "study" / f"{name}.nrrd")
    (tmp_path / "study/bad.nrrd").write_text("no scan")
    rows = "scan,subject,visit\na.nrrd,1,0m\nb.nrrd,1,12m\nworn.nrrd,2,0m\nbad.nrrd,3,0m\n"
    (tmp_path / "study/list.csv").write_text(rows)
    kneecart.batch(tmp_path / "study/list.csv", tmp_path / "study/results", jobs=1)
    return tmp_path / "study/results"


def test_two_readers_share_a_study_that_was_moved_and_its_tables_follow(results, tmp_path):
    results = (tmp_path / "study").rename(tmp_path / "moved") / "results"
    worklist = read_worklist(results)
    assert [entry.name for entry in worklist][:2] == ["bad.nrrd", "worn.nrrd"]
    assert worklist.next_knee().scan == tmp_path / "moved/worn.nrrd"

    ann = check_out(results, "worn.nrrd", tmp_path / "ann.seg.nrrd", reader="Ann")
    assert read_worklist(results).next_knee("Ann").name == "worn.nrrd"
    assert read_worklist(results).next_knee("Bo").name in ("a.nrrd", "b.nrrd")
    bo = check_out(results, "worn.nrrd", tmp_path / "bo.seg.nrrd", reader="Bo")
    kneecart.review(ann.copy, "rejected", note="=moved", reader="Ann")
    erase_a_voxel(bo.copy, PC)
    automatic = ann.entry.segmentation.read_bytes()
    check_in(ann)
    with pytest.raises(ReviewConflictError, match="changed since you opened it"):
        check_in(bo)
    kept = {path.read_bytes() for path in ann.entry.folder.glob("earlier/*")}
    assert kept == {automatic, bo.copy.read_bytes()}
    *_, last = read_worklist(results)  # before it is measured again
    assert (last.name, last.state, last.readers, last.opened_by) == (
        "worn.nrrd",
        "done",
        "Ann",
        None,
    )

    first = check_out(results, "a.nrrd", tmp_path / "a.seg.nrrd")
    erase_a_voxel(first.copy, MTC)
    kneecart.review(first.copy, "rejected", plates=["PC"])
    check_in(first)
    update = update_study(results)
    assert (update.done, update.kept, list(update.failures)) == (2, 1, ["bad.nrrd"])
    a, b, worn, bad = read_table(results / "study.csv")
    assert (a["status"], statuses(a)) == ("corrected", "automatic corrected automatic rejected")
    assert (a["P_VC_mm3"], float(b["P_VC_mm3"]) > 0, bad["status"]) == ("", True, "failed")
    assert (worn["status"], worn["reader"], worn["note"]) == ("ok", "Ann", "'=moved")
    assert not any(cell for name, cell in worn.items() if name.endswith("_mm3"))
    (change,) = read_table(results / "change.csv")
    assert statuses(change, "baseline_") == statuses(a)
    assert (change["P_VC_mm3"], float(change["MT_VC_mm3"]) > 0) == ("", True)
    assert [e.state for e in read_worklist(results)] == ["failed", "to do", "begun", "done"]

    before = (results / "study.csv").read_text().splitlines()[:-1]
    assert kneecart.batch(tmp_path / "moved/list.csv", results, jobs=1).kept == 3
    assert (results / "study.csv").read_text().splitlines()[:-1] == before

    write_volume(read_labels(first.copy).volume, tmp_path / "moved/b.nrrd")
    with pytest.raises(KneeCartError, match=r"scan of b\.nrrd has changed"):
        check_out(results, "b.nrrd", tmp_path / "b.seg.nrrd")


def test_listed_labels_are_reviewed_in_a_copy_that_holds_while_they_do(thick, tmp_path):
    mine, results = tmp_path / "in/knee.nii.gz", tmp_path / "results"
    write_volume(
        thick.with_array(np.array([0, 1, 2, 3, 4, 4, 0, 0, 0, 0], "u1")[thick.array]), mine
    )
    options = {"label_maps": True, "scheme": "oai-zib", "side": "right", "jobs": 1}
    kneecart.batch(mine.parent, results, **options)
    (before,), original = read_table(results / "study.csv"), mine.read_bytes()
    assert statuses(before) == "external external external "
    shown = run("review", results, "--case", "knee.nii.gz", "--verdict", "accepted")
    assert "1 done, 0 begun, 0 to do, 0 failed." in shown.output
    (after,) = read_table(results / "study.csv")
    assert (statuses(after), after["LT_VC_mm3"]) == ("accepted " * 3, before["LT_VC_mm3"])
    assert (list(mine.parent.iterdir()), mine.read_bytes()) == ([mine], original)
    again = kneecart.batch(mine.parent, results, **options)
    assert (again.kept, again.notes) == (1, ())

    write_volume(read_labels(mine, "1=femur,2=FC,3=tibia").volume, mine)
    failures = kneecart.batch(mine.parent, results, **options).failures
    assert "changed since they were reviewed" in failures["knee.nii.gz"]


def test_a_folder_of_release_0_1_0_is_reviewed_and_shows_which_plate_was_corrected(tmp_path):
    for name in ("scans", "batch"):
        shutil.copytree(ROOT / "Testing/releases/0.1.0" / name, tmp_path / name)
    (before,), (entry,) = (
        read_table(tmp_path / "batch/study.csv"),
        read_worklist(tmp_path / "batch"),
    )
    assert (entry.state, entry.scan.exists(), entry.side) == ("begun", True, "left")
    with pytest.raises(KneeCartError, match=r"no case 'knee'.* such as 'knee.nrrd'"):
        kneecart.review(tmp_path / "batch", "accepted", case="knee")
    (entry,) = kneecart.review(tmp_path / "batch", "accepted", case="knee.nrrd")
    assert (entry.state, entry.statuses) == ("done", "FC, LTC, PC accepted; MTC corrected")
    (row,) = read_table(tmp_path / "batch/study.csv")
    assert (row["status"], row["MT_VC_mm3"]) == ("corrected", before["MT_VC_mm3"])


def test_another_folder_is_refused_and_left_alone(tmp_path):
    assert "no folder that a batch wrote" in run("review", tmp_path).output
    with pytest.raises(KneeCartError):
        update_study(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_folder_of_one_knee_is_answered_with_its_file(tmp_path):
    (tmp_path / "segmentation.seg.nrrd").touch()
    assert "segmentation.seg.nrrd" in run("review", tmp_path, "--verdict", "accepted").output
