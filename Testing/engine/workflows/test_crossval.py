"""Cross-validation around a toy method: what each model sees, resuming, and failures."""

import csv
import shutil
from pathlib import Path

import pytest
from support import Page, run
from toy_method import toy_method, write_pair

import kneecart
from kneecart import Cancelled, KneeCartError, UsageError
from kneecart.io.model_file import read_model
from kneecart.workflows.evaluate import plot

LAYERS = {"<b>ann_00m": 3, "<b>ann_24m": 4, "bob_00m": 5, "cy_00m": 6}
CALL = ("crossval", "--method", "atlas", "--images", "images", "--labels", "labels", "-o", "out")


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plot, "_write_plot", lambda *_: None)  # it takes longer than all the rest
    for name, layers in LAYERS.items():
        write_pair(tmp_path, name, layers)
    with toy_method() as toy:
        yield toy


def crossval(method="atlas", **options):
    return kneecart.crossval(method, "images", "labels", "out", side="right", **options)


def work_of(toy, **options):
    """How many models a run trains, and how many scans it segments."""
    before = toy.train.call_count, toy.segment.call_count
    crossval(**options)
    return toy.train.call_count - before[0], toy.segment.call_count - before[1]


def table(name):
    with Path("out", name).open() as file:
        return list(csv.DictReader(file))


def test_each_scan_is_scored_by_a_model_that_saw_nothing_of_its_person(toy):
    outcome = run(*CALL, "--side", "right")
    assert outcome.exit_code == 0
    assert "4 scans are of 3 people (<b>ann_00m with <b>ann_24m)" in outcome.output
    rows = table("scores.csv")
    assert [(row["case"], row["structure"], row["fold"]) for row in rows] == [
        (name, "FC", fold) for name, fold in zip(LAYERS, "1123", strict=True)
    ]
    dice = [6 / (3 + layers) for layers in LAYERS.values()]
    assert [float(row["dice"]) for row in rows] == pytest.approx(dice, abs=1e-4)
    assert float(table("summary.csv")[2]["dice"]) == pytest.approx(sum(dice[1:3]) / 2, abs=1e-4)
    for row, call in zip(rows, toy.segment.call_args_list, strict=True):
        others = [name for name in LAYERS if name[:2] != row["case"][:2]]
        assert call.kwargs["model"].values["scans"] == others
        assert read_model(Path(f"out/models/fold{row['fold']}.kcmodel")).values["scans"] == others
    page = Page(Path("out/report.html"))
    assert "Leave-one-out in 3 folds" in page.text
    assert "<b>ann_00m" in page.text
    again = kneecart.evaluate("out/segmentations", "labels")
    assert again == crossval().evaluation


def test_a_list_and_copies_decide_over_the_names():
    Path("people.csv").write_text("scan,subject\n" + "".join(f"{n},{n[-3:]}\n" for n in LAYERS))
    folds = crossval(people="people.csv", folds=2).folds
    assert folds.held_out == (("<b>ann_00m", "bob_00m", "cy_00m"), ("<b>ann_24m",))
    shutil.copy("images/bob_00m.nrrd", "images/cy_00m.nrrd")
    result = crossval()
    assert result.folds.held_out[1] == ("bob_00m", "cy_00m")
    assert "copies" in result.notes[-1]


def test_a_run_goes_on_where_it_was_stopped(toy):
    def stop(_, message):
        if "Segmenting <b>ann_24m" in message:
            raise Cancelled

    with pytest.raises(Cancelled):
        crossval(progress=stop)
    (draft := Path("out/models/.kneecart-1.kcmodel")).touch()
    assert work_of(toy) == (2, 3)
    assert not draft.exists()
    scores = Path("out/scores.csv").read_bytes()
    shutil.rmtree("out/models")
    Path("images/bob_00m.nrrd").touch()
    assert work_of(toy, settings={"stiffness": "1"}) == (0, 0)
    assert Path("out/scores.csv").read_bytes() == scores
    Path("out/segmentations/bob_00m.seg.nrrd").unlink()
    assert work_of(toy) == (1, 1)


def test_nothing_is_kept_that_stems_from_other_data_settings_or_folds(toy):
    crossval()
    write_pair(Path(), "cy_00m", 7)
    assert work_of(toy) == (2, 4)  # the model that never saw it stays
    assert float(table("scores.csv")[3]["dice"]) == 0.6
    assert work_of(toy, settings={"stiffness": 2}) == (3, 4)
    assert work_of(toy, method="knn") == (3, 4)
    assert work_of(toy, method="knn", folds=2) == (1, 2)  # the first fold is the same
    assert not Path("out/models/fold3.kcmodel").exists()
    for file in Path().glob("[il]*/cy*"):
        file.unlink()
    crossval()
    assert len(table("scores.csv")) == len([*Path("out/segmentations").iterdir()]) == 3


def test_a_fold_or_scan_that_fails_is_named_stops_no_other_and_is_tried_again(toy):
    train, segment = toy.train.side_effect, toy.segment.side_effect

    def crash(cases, *rest):
        return train(cases, *rest) if "cy_00m" in [case.name for case in cases] else 1 / 0

    def refuse(scan, **options):
        if toy.segment.call_count == 1:
            raise KneeCartError("No knee was found.")
        return segment(scan, **options)

    toy.train.side_effect, toy.segment.side_effect = crash, refuse
    outcome = run(*CALL, "--side", "right")
    assert outcome.exit_code == 1
    assert "2 scored, 0 kept from an earlier run, 2 failed" in outcome.output
    rows = table("scores.csv")
    assert [bool(row["dice"]) for row in rows] == [False, True, True, False]
    assert "No knee was found" in rows[0]["failure"]
    assert "ZeroDivisionError" in rows[3]["failure"]
    assert "No knee was found" in Page(Path("out/report.html")).text
    toy.train.side_effect = train
    assert work_of(toy) == (1, 2)


def test_if_no_fold_can_be_trained_the_cause_is_told_once_and_no_old_scores_stay(toy):
    crossval()
    toy.train.side_effect = KneeCartError("It needs more scans.")
    with pytest.raises(KneeCartError, match="No scan was scored") as refusal:
        crossval("aam")
    assert str(refusal.value).count("It needs more scans.") == 1
    assert not Path("out/scores.csv").exists()


def test_no_fold_learns_from_a_reference_or_an_atlas_that_it_holds_out(toy):
    crossval(settings={"reference": "bob_00m"})
    used = [call.args[1].reference for call in toy.train.call_args_list]
    assert used == ["bob_00m", "", "bob_00m"]
    atlas = {"atlas_scan": "images/bob_00m.nrrd", "atlas_labels": "labels/bob_00m.seg.nrrd"}
    with pytest.raises(UsageError, match="for one scan"):
        crossval(settings=atlas)


def test_wrong_data_and_places_are_refused_before_any_training(toy):
    with pytest.raises(KneeCartError, match="learns from femur and tibia"):
        crossval("bci")
    with pytest.raises(UsageError, match="would count as a scan"):
        kneecart.crossval("knn", "images", "labels", "images/out")
    assert (toy.train.call_count, Path("out").exists()) == (0, False)


def test_an_edited_segmentation_is_neither_scored_nor_replaced_unasked(toy):
    crossval()
    with Path("out/segmentations/bob_00m.seg.nrrd").open("ab") as file:
        file.write(b"\n")
    with pytest.raises(KneeCartError, match="was edited"):
        crossval()
    assert work_of(toy, overwrite=True) == (0, 1)


def test_pairs_in_memory_resume_too_and_any_name_stays_inside_the_folder(toy):
    pairs = {
        f"../{name}": (kneecart.read_scan(f"images/{name}.nrrd").volume, f"labels/{name}.seg.nrrd")
        for name in LAYERS
    }
    assert [
        kneecart.crossval("knn", output="out", pairs=pairs, side="right").kept for _ in range(2)
    ] == [0, 4]
    assert len([*Path("out/segmentations").iterdir()]) == 4
