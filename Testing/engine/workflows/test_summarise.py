"""`kneecart summarise`, on made-up studies and on a batch of release 0.1.0."""

import csv
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from calls import contents
from scipy import stats
from support import ROOT, Page, read_table, run

import kneecart
from benchmarks.made_up_study import WORN, Maker, write_study
from kneecart import KneeCartError
from kneecart.morphometry.regions import region_number
from kneecart.workflows.batch import tables
from kneecart.workflows.batch.changes import Change
from kneecart.workflows.batch.listing import list_cases
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.summarise import figures
from kneecart.workflows.summarise.visit_names import unify_spellings

LOSS, ODD_ARM = 0.4, "=<b>$5 & $6</b>"
QUICK = {"permutations": 99}


def rewrite(path, change, **dialect):
    """Call `change` on each row of a table, and save it as a spreadsheet would."""
    rows = read_table(path)
    for row in rows:
        change(row)
    with path.open("w", encoding="utf-8-sig" if dialect else "utf-8", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(k for row in rows for k in row), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def row_of(rows, group, visit, region="MFTC", measure="ThCtAB"):
    key = {"group": group, "visit": visit, "region": region, "measure": measure}
    (row,) = (row for row in rows if key.items() <= row.items())
    return row


@pytest.fixture(scope="module")
def maker(measured):
    return Maker(measured.common_maps(), np.random.default_rng(0))


@pytest.fixture(scope="module")
def trial(maker, tmp_path_factory):
    """16 people with one knee each. Those on placebo, with even numbers, lose `LOSS` in `WORN`."""
    folder = tmp_path_factory.mktemp("trial")
    write_study(folder, maker, 16, loss=LOSS)
    return folder


@pytest.fixture
def batch(trial, tmp_path):
    return Path(shutil.copytree(trial, tmp_path / "my batch #1"))


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of the time, and one test does it."""
    for name in ("draw_maps", "draw_courses", "draw_region_means"):
        monkeypatch.setattr(figures, name, lambda *_, **__: "<svg/>")


def test_the_command_finds_a_known_loss_and_writes_tables_maps_and_figures(batch, maker, tmp_path):
    def rename(row):
        row["arm"] = row["arm"].replace("drug", f"'{ODD_ARM}")
        if row["case"] == "3_24m":
            row["LT_ThCtAB_mm"] = "9"

    rewrite(batch / "study.csv", rename)
    out, before = tmp_path / "out", contents(batch)
    assert (
        run("summarise", batch, "-o", out, "--group", "Arm", "--set", "effect=0.1").exit_code == 0
    )
    assert contents(batch) == before

    groups, changes = read_table(out / "groups.csv"), read_table(out / "group_change.csv")
    assert ",".join(groups[0]).startswith("group,visit,region,measure,n,mean,sd,mean_low,mean_high")
    assert ",".join(changes[0]).startswith("group,visit,region,measure,n,mean,sd,srm,mean_low,")
    assert {row["group"] for row in groups} == {"placebo", f"'{ODD_ARM}"}
    lost = np.array([float(row[f"{WORN}_ThCtAB_mm"]) for row in read_table(batch / "change.csv")])
    row, sd = row_of(changes, "placebo", "24m", WORN), lost[::2].std(ddof=1)
    assert [
        float(row[n]) for n in ("n", "mean", "sd", "srm", "mean_low", "mean_high")
    ] == pytest.approx(
        [
            8,
            lost[::2].mean(),
            sd,
            lost[::2].mean() / sd,
            *stats.ttest_1samp(lost[::2], 0).confidence_interval(),
        ],
        rel=1e-5,
    )
    rows = [row for row in read_table(out / "differences.csv") if row["of"] == "change"]
    row = row_of(rows, f"'{ODD_ARM}", "24m", WORN)
    assert float(row["difference_low"]) < LOSS < float(row["difference_high"])
    size = row_of(read_table(out / "sample_size.csv"), "placebo", "24m", WORN)["knees_for_effect"]
    assert int(size) == pytest.approx(15.7 * (sd / 0.1) ** 2 + 1.5, abs=1)  # Lehr's rule

    with np.load(out / "maps/maps.npz") as maps:
        found = maps["femur_thickness_change_24m_b_5_6_b_less_placebo_p"] <= 0.05
    worn = maker.regions[WORN][: len(found)]
    assert found[worn].mean() > 0.6
    assert found[~worn].sum() < 5

    page = Page(out / "summary.html")
    assert ODD_ARM in page.text
    assert "KneeCartilage 0.1.0 (femoral_cut = 60.0)" in page.text.rpartition("Methods")[2]
    links = [attributes["href"] for tag, attributes in page.tags if tag == "a"]
    assert "../my%20batch%20%231/cases/3_24m/report.html" in links
    drawn = [link for link in links if link.endswith(".svg")]
    assert len(drawn) == len(list(out.glob("figures/*.svg"))) == 9
    for link in drawn:
        assert ODD_ARM in "".join(ElementTree.parse(out / link).getroot().itertext())  # noqa: S314


def test_withheld_rejected_and_failed_values_are_left_out_and_counted(batch, maker, undrawn):
    def spoil(row):
        if row["case"] == "0_0m":
            row["findings"] = "withheld-MTC"
            row.update({key: "" for key in row if key.startswith(("cMT_", "MFTC_"))})
        row["MT_status"] = "rejected" if row["case"] == "2_0m" else "automatic"
        row["status"] = "failed" if row["case"] == "4_0m" else "ok"

    rewrite(batch / "study.csv", spoil)
    summary = kneecart.summarise(batch, group="arm", settings=QUICK)
    counts = {
        region: [row[name] for name in ("n", "withheld", "rejected", "missing")]
        for region in ("MFTC", "aMT", "LT")
        for row in [row_of(summary.groups, "placebo", "0m", region)]
    }
    assert counts == {"MFTC": [5, 1, 1, 1], "aMT": [6, 0, 1, 1], "LT": [7, 0, 0, 1]}
    (mean,) = (one for one in summary.maps if one.title == "thickness, 0m, placebo")
    for region, n in {"cMT": 5, "aMT": 6, "cLT": 7}.items():
        assert set(mean.values["n"][maker.template["region"] == region_number(region)]) == {n}
    mesh, values = mean.surfaces()["tibia"]
    assert len(mesh.vertices) == len(values["mean"])


def test_a_table_that_a_spreadsheet_saved_with_new_columns_gives_the_same(batch, undrawn):
    before = kneecart.summarise(batch, group="arm", settings=QUICK)

    def resave(row):
        row.update({key: cell.replace(".", ",") for key, cell in row.items()})
        row["arm_as_given"] = row.pop("arm") if row["visit"] == "0m" else row.pop("arm") and "NA"
        row["MM_T2_deep_ms"], row["subject"] = "12,5", int(row["subject"])

    rewrite(batch / "study.csv", resave, delimiter=";")
    after = kneecart.summarise(batch, group="arm_as_given", settings=QUICK)
    assert [row for row in after.groups if row["region"] != "MM"] == before.groups
    assert after.group_change == before.group_change
    assert row_of(after.groups, "drug", "24m", "MM", "T2_deep")["mean"] == 12.5


def test_a_users_column_of_numbers_gives_groups_and_is_no_measure(batch, undrawn):
    rewrite(batch / "study.csv", lambda row: row.update(KL_at_start=int(row["subject"]) % 2))
    summary = kneecart.summarise(batch, group="KL_at_start", settings=QUICK)
    assert {row["group"] for row in summary.groups} == {"0", "1"}
    assert "KL" not in {row["region"] for row in summary.groups}


@pytest.mark.parametrize("cell", ["12,345", "12,345.6", "12 345.6"])
def test_a_mark_between_the_thousands_neither_changes_a_measure_nor_drops_it(batch, cell):
    rewrite(batch / "study.csv", lambda row: row.update(FC_VC_mm3=cell))
    with pytest.raises(KneeCartError, match=f"'{cell}' .* between the thousands"):
        kneecart.summarise(batch)


def test_a_row_of_totals_is_no_knee(batch):
    with (batch / "study.csv").open("a") as file:
        file.write("Mean" + "," * 10 + "2.1\n")
    with pytest.raises(KneeCartError, match=r"Line 34 .* totals"):
        kneecart.summarise(batch)


def test_a_measure_that_was_moved_to_the_front_is_still_one(batch, undrawn):
    def move(row):
        for heading in [heading for heading in row if heading != "MFTC_ThCtAB_mm"]:
            row[heading] = row.pop(heading)

    rewrite(batch / "study.csv", move)
    assert row_of(kneecart.summarise(batch).groups, "all", "0m")["n"] == 16


def test_changes_from_another_baseline_and_damaged_maps_are_set_apart(batch, undrawn):
    for table, column in (("study.csv", "visit"), ("change.csv", "baseline")):
        rewrite(
            batch / table,
            lambda row, c=column: row.update(
                {c: "12m"} if (row["subject"], row[c]) == ("0000", "0m") else {}
            ),
        )
    (batch / "cases/1_0m/common_mesh/maps.npz").write_bytes(b"PK")
    summary = kneecart.summarise(batch)
    assert [row_of(summary.group_change, "all", v)["n"] for v in ("24m", "24m (from 12m)")] == [
        15,
        1,
    ]
    assert list(dict.fromkeys(row["visit"] for row in summary.groups)) == ["0m", "12m", "24m"]
    assert summary.maps[0].knees == 14
    assert "maps.npz is damaged" in summary.notes[-1]
    numbered = kneecart.summarise(batch, settings={"numbered_visits": True})
    assert row_of(numbered.group_change, "all", "2")["n"] == 16


def test_a_visit_that_was_typed_in_several_ways_is_one(batch, undrawn):
    clean = kneecart.summarise(batch, group="arm", settings=QUICK)
    typed = {"0000": {"0m": "Baseline", "24m": "2 years"}, "0001": {"0m": "M0", "24m": "24M"}}

    def retype(row):
        for column in row.keys() & {"visit", "baseline", "followup"}:
            row[column] = typed.get(row["subject"], {}).get(row[column], row[column])

    rewrite(batch / "study.csv", retype)
    rewrite(batch / "change.csv", retype)
    summary = kneecart.summarise(batch, group="arm", settings=QUICK)
    assert (summary.groups, summary.group_change) == (clean.groups, clean.group_change)
    assert "The visit '2 years' counts as '24m'." in summary.notes


@pytest.mark.parametrize(
    ("one", "other", "subject"),
    [("BL", "0m", "1"), ("6m", "6m rescan", "2"), ("T-1", "T1", "2"), ("M-3", "M3", "2"),
     ("-3m", "3m", "2"), ("1.5y", "15y", "2"), ("V2", "2m", "2"), ("pre", "baseline", "2"),
     ("4 weeks", "1 month", "2"), ("2021-01-15", "2021-01-16", "2"), ("", "0m", "2")],
)  # fmt: skip
def test_visits_that_only_look_alike_or_are_both_of_one_knee_stay_apart(one, other, subject):
    scans = [
        {"subject": "1", "side": "left", "visit": one},
        {"subject": subject, "side": "left", "visit": other},
    ]
    unify_spellings(scans, [], notes := [])
    assert ([row["visit"] for row in scans], notes) == ([one, other], [])


def test_a_note_says_that_scans_without_a_subject_count_as_people(batch, undrawn):
    (batch / "change.csv").unlink()
    rewrite(batch / "study.csv", lambda row: row.update(subject=""))
    assert "Scans with no subject: 32." in " ".join(kneecart.summarise(batch).notes)


def test_a_second_summary_drops_its_old_figures_and_keeps_an_edited_table(trial, tmp_path, undrawn):
    kneecart.summarise(trial, tmp_path, group="arm", settings=QUICK)
    summary = kneecart.summarise(trial, tmp_path)
    assert not list(tmp_path.glob("figures/*difference*"))
    (tmp_path / "groups.csv").write_text("mine")
    with pytest.raises(KneeCartError, match=r"groups\.csv was edited"):
        summary.save(tmp_path)
    summary.save(tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--group", "sex"], 1, "no column 'sex'"),
        (["--group", "subject"], 1, "16 different values"),
        (["--group", "arm", "--set", "reference=sham"], 2, "There are: placebo, drug"),
        (["--list", "list.csv"], 2, "--group"),
    ],
)
def test_a_wrong_group_is_refused_before_anything_is_written(
    trial, tmp_path, arguments, status, cause
):
    result = run("summarise", trial, "-o", tmp_path / "out", *arguments)
    assert (result.exit_code, cause in result.output) == (status, True)
    assert not list(tmp_path.iterdir())


def test_what_is_no_whole_batch_is_refused_with_the_cause(batch, tmp_path):
    rewrite(batch / "change.csv", lambda row: row["subject"] == "0001" and row.update(P_VC_mm3="?"))
    causes = {tmp_path: "holds no study", tmp_path / "x": "not exist", batch: r"Line 3 .* '\?'"}
    for folder, cause in causes.items():
        with pytest.raises(KneeCartError, match=cause):
            kneecart.summarise(folder)


def test_a_batch_of_0_1_0_gets_maps_and_groups_and_stays_as_it_is(tmp_path, undrawn, monkeypatch):
    batch = Path(shutil.copytree(ROOT / "Testing/releases/0.1.0/batch", tmp_path / "batch"))
    (tmp_path / "list.csv").write_text("scan,KL grade\nknee.nrrd,2\n")
    before, options = contents(batch), {"group": "KL grade", "scan_list": tmp_path / "list.csv"}
    summary = kneecart.summarise(batch, tmp_path / "out", **options)

    assert contents(batch) == before
    assert row_of(summary.groups, "2", "", "MT", "dABp")["mean"] == 10.21
    assert "method 'auto' (model c61c2242477c; smallest_piece = 10.0" in summary.methods
    assert (summary.maps[0].surfaces()["tibia"][1]["mean"] == 0).sum() > 20  # the correction's hole
    monkeypatch.setattr(kneecart, "measure", None)
    assert kneecart.summarise(batch, tmp_path / "out").maps
    assert "remeasure=1" in kneecart.summarise(batch, settings={"remeasure": 0}).notes[0]
    (record,) = batch.glob("cases/*/record.json")
    record.write_text(record.read_text().replace("kneecart-0.1.0", "no such folder"))
    record.with_name("segmentation.seg.nrrd").write_text("edited since")
    edited = kneecart.summarise(batch)
    assert (edited.maps, "changed or moved" in edited.notes[0]) == ([], True)


def test_a_lists_other_columns_reach_both_tables(tmp_path):
    (tmp_path / "list.csv").write_text(
        "scan,subject,visit,Arm,status,=x,grade\na,1,0m,drug,ill,-1+1,\nb,1,24m,drug,well,,-3.5\n"
    )
    cases = list_cases(tmp_path / "list.csv", label_maps=False)
    tasks = [CaseTask(case, tmp_path / case.folder, None) for case in cases]
    tables.write_study(tmp_path, tasks, {})
    tables.write_changes(tmp_path, [Change(*tasks, tmp_path / "change")], {})
    rows = read_table(tmp_path / "study.csv") + read_table(tmp_path / "change.csv")
    assert [[row[name] for name in ("Arm", "list_status", "'=x", "grade")] for row in rows] == [
        ["drug", "ill", "'-1+1", ""], ["drug", "well", "", "-3.5"],
        ["drug", "ill", "'-1+1", "-3.5"],
    ]  # fmt: skip
