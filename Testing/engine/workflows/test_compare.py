import csv
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from support import Page, run

import kneecart
from kneecart.image.volume import Volume
from kneecart.io.images import write_volume
from kneecart.io.json_files import read_json, write_json
from kneecart.io.scan import Scan
from kneecart.labels.structures import BONES_AND_PLATES, LTC, MTC, TIBIA
from kneecart.labels.verdicts import judge, started_reviews
from kneecart.morphometry.settings import MeasureSettings
from kneecart.progress import silent
from kneecart.shape.pose import motion_about
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.changes import KneeTask
from kneecart.workflows.batch.tables import write_changes
from kneecart.workflows.batch.tasks import CaseTask
from kneecart.workflows.batch.visit_times import read_visit
from kneecart.workflows.batch.visits import pair_visits
from kneecart.workflows.compare import comparing
from kneecart.workflows.compare.interval import years_between, years_of_dates
from kneecart.workflows.compare.protocols import compare_protocols, protocol_of
from kneecart.workflows.compare.visits import PreparedVisit, compare_visits
from kneecart.workflows.measure.labelled_knee import LabelledKnee
from kneecart.workflows.run.options import Options

SETTINGS = MeasureSettings()
MOTION = motion_about(np.zeros(3), np.array([0.08, -0.05, 0.1, 12, -7, 4]))


def automatic(labels):
    return kneecart.Segmentation(labels, BONES_AND_PLATES, "right", "given", "auto", {}, ())


def prepared(labels, scan=None):
    knee = LabelledKnee.read(labels, scan, None, None, "right", silent)
    return PreparedVisit.of(knee, {}, SETTINGS, silent)


def compared(*visits):
    return compare_visits(visits, SETTINGS, silent)


@pytest.fixture(scope="module")
def tibia(knee):
    """The scan, and the labels of only the tibia, which are quick to measure."""
    return knee[0], knee[1].with_array(knee[1].array * np.isin(knee[1].array, (TIBIA, MTC, LTC)))


@pytest.fixture(scope="module")
def rescan(tibia):
    """The same knee in another pose and noise. Its MTC is outlined one voxel too thin."""
    scan, labels = tibia
    noise = np.random.default_rng(0).normal(
        0, 0.03 * scan.array[labels.array == MTC].mean(), scan.array.shape
    )
    top = (labels.array == MTC) & (np.roll(labels.array, -1, 0) != MTC)
    top[:, ::2] = False
    return Volume(scan.array + noise, MOTION @ scan.affine), Volume(
        labels.array * ~top, MOTION @ labels.affine
    )


@pytest.fixture(scope="module")
def visits(tibia, rescan):
    return [prepared(automatic(labels), scan) for scan, labels in (tibia, rescan)]


@pytest.fixture(scope="module")
def together(visits):
    return compared(*visits)[0]


@pytest.fixture(scope="module")
def outlined(visits):
    return compared(*(replace(v, alone=replace(v.alone, scan=None)) for v in visits))[0]


def test_the_scans_overrule_a_change_that_only_the_automatic_outlines_have(together, outlined):
    assert (together.followed, outlined.followed) == (("MT", "LT"), ())
    assert outlined.changes["MT"]["ThCtAB"] < -0.25
    assert abs(together.changes["MT"]["ThCtAB"]) < 0.08
    assert abs(together.changes["MT"]["VC"]) < 0.4 * abs(outlined.changes["MT"]["VC"])


def test_swapping_the_visits_only_changes_the_sign(visits, together):
    (swapped,) = compared(*visits[::-1])
    assert swapped.baseline.values == together.followup.values
    assert swapped.changes == {
        region: {name: value and -value for name, value in values.items()}
        for region, values in together.changes.items()
    }


def test_a_corrected_plate_keeps_its_correction(tibia, rescan, visits, outlined):
    drawn = automatic(tibia[1].moved(MOTION)).label_map
    corrected = replace(drawn, volume=rescan[1], reviews=started_reviews(drawn))
    (result,) = compared(visits[0], prepared(corrected, rescan[0]))
    assert result.followed == ("LT",)
    assert result.changes["MT"] == pytest.approx(outlined.changes["MT"], rel=0.05, abs=0.01)


def test_another_origin_is_never_redrawn_and_a_rejected_plate_stays_empty(rescan, visits):
    manual = replace(automatic(rescan[1]).label_map, method=None, reviews={})
    manual = replace(manual, reviews=judge(manual, "accepted"))
    manual = replace(manual, reviews=judge(manual, "rejected", [LTC]))
    (result,) = compared(visits[0], prepared(manual, rescan[0]))
    assert (result.followed, result.changes["MT"]["ThCtAB"] < -0.25) == ((), True)
    assert (result.baseline.values["LT"]["ThCtAB"] > 1, result.changes["LT"]["VC"]) == (True, None)


def test_a_scan_that_does_not_belong_to_its_labels_is_not_used(visits, outlined):
    shifted = visits[1].alone.scan.moved(np.eye(4) + 4 * np.eye(4, k=3))
    (result,) = compared(
        visits[0], replace(visits[1], alone=replace(visits[1].alone, scan=shifted))
    )
    assert "scans-unlike-tibia" in [finding.code for finding in result.findings]
    assert result.changes == outlined.changes


def test_visits_that_were_not_scanned_alike_are_compared_only_if_asked(visits, together, outlined):
    def scanned(visit, timing, scale=1):
        volume = visit.knee.labels.moved(np.diag([scale, scale, scale, 1]))
        protocol = protocol_of(Scan(volume, timing=timing), None)
        return replace(visit, knee=replace(visit.knee, protocol=protocol))

    first = scanned(visits[0], (4.7, 16.3, 25))
    assert "protocols-differ" not in [finding.code for finding in together.findings]
    unlike = scanned(visits[1], (30, 0, 25), 2)
    (refusal,) = compared(first, unlike)
    assert isinstance(refusal, kneecart.KneeCartError)
    assert "across_protocols" in str(refusal)
    (result,) = compare_visits([first, unlike], MeasureSettings(across_protocols=True), silent)
    assert (result.followed, result.changes) == ((), outlined.changes)
    (message,) = (f.message for f in result.findings if f.code == "protocols-differ")
    assert ("voxel size" in message, "; echo time in ms 4.7 and 30. " in message) == (True, True)
    alike = scanned(visits[1], (4.9, 17, 25), 1.1)
    assert compare_protocols(first.knee.protocol, alike.knee.protocol) == []


def test_a_batch_measures_all_visits_on_one_area_and_leaves_out_another_person(
    tibia, rescan, tmp_path
):
    larger = tibia[1].moved(np.diag([1.12, 0.9, 1, 1]))
    rows = {"2020-01-01": tibia[1], "2021-01-01": larger, "2022-01-01": rescan[1], "V9": tibia[1]}
    options = Options("auto", None, "", {}, {}, None, meshes=False, dicom_seg=False)
    tasks = []
    for order, (visit, labels) in enumerate(rows.items()):
        write_volume(labels, file := tmp_path / f"{visit}.nrrd")
        case = Case(
            visit, labels=str(file), subject="p", visit=visit, side="right", order=str(order)
        )
        tasks.append(CaseTask(case, tmp_path / visit, options))
        write_json(tasks[-1].folder / "measurements.json", {"side": "right", "findings": []})
    (stranger, later, undated), _ = pair_visits(tasks, {}, tmp_path / "changes")
    (task,) = KneeTask.all_of([stranger, later, undated])
    task.run()
    assert ("not the same person" in stranger.refusal, later.refusal, task.is_done()) == (
        True,
        None,
        True,
    )
    assert not KneeTask((later, undated)).is_done()

    write_changes(tmp_path, task.changes, {stranger.name: stranger.refusal})
    with (tmp_path / "change.csv").open(encoding="utf-8") as file:
        failed, dated, same = csv.DictReader(file)
    assert (failed["status"], same["MT_ThCtAB_per_year_mm"], same["MT_ThCtAB_mm"]) == (
        "failed",
        "",
        "0.0",
    )
    assert float(dated["interval_years"]) == pytest.approx(731 / 365.25, abs=1e-4)
    rate = float(dated["MT_ThCtAB_mm"]) / 2
    assert float(dated["MT_ThCtAB_per_year_mm"]) == pytest.approx(rate, abs=0.001)
    assert (rate < -0.1, dated["FTJ_thinning_mm"]) == (True, "")  # there is no femur
    baselines = [
        [row["baseline"] for row in read_json(one.folder / "change.json")["measurements"]]
        for one in (later, undated)
    ]
    assert baselines[0] == baselines[1]


def test_the_command_segments_scans_and_gives_scores_and_rates(knee, tmp_path, monkeypatch):
    thinner = knee[1].array * ~((knee[1].array == MTC) & (np.roll(knee[1].array, -1, 0) != MTC))
    write_volume(knee[0], tmp_path / "scan.nrrd")
    write_volume(knee[1].with_array(thinner), tmp_path / "later.nrrd")
    monkeypatch.setattr(comparing, "segment", lambda *_, **__: automatic(knee[1]))
    dates = "--baseline-date", "2020-03-01", "--followup-date", "1 Sep 2020"
    result = run("compare", tmp_path / "scan.nrrd", tmp_path / "later.nrrd", "-o", tmp_path, *dates)
    assert (result.exit_code, "0.50 years apart" in result.output) == (0, True)
    with (tmp_path / "change.csv").open(encoding="utf-8") as file:
        rows = {(row["region"], row["measure"]): row for row in csv.DictReader(file)}
    losses = [float(rows[f"{part}MT", "ThCtAB"]["change"]) for part in "ceiap"]
    thinning = rows["FTJ", "thinning"]
    assert float(thinning["change"]) == pytest.approx(sum(losses), abs=0.01)
    assert float(thinning["per_year"]) == pytest.approx(sum(losses) * 365.25 / 184, abs=0.02)
    assert float(rows["FTJ", "OV1"]["change"]) == min(losses) < -0.5
    assert "Change per year" in Page(tmp_path / "change.html").text


@pytest.mark.parametrize(
    ("first", "later", "days"),
    [
        ("2019-12-31", "2021-01-15", 381), ("31/12/2019", "15/01/2021", 381),
        ("01/02/2020", "01/02/2022", 731), ("Jan 2020", "Jan 2022", 731), ("43831", "44197", 366),
        ("01/09/2020", "03/02/2021", None), ("Jan 2020", "Mar 2020", None), ("", "2021-01", None),
        ("2021-01-15", "2021-01-15", None), ("2021-01-15", "2020-01-15", None),
    ],
)  # fmt: skip
def test_an_interval_is_given_only_where_the_dates_tell_it(first, later, days):
    years = years_between(read_visit("BL", first), read_visit("24m", later))
    assert years == (days and pytest.approx(days / 365.25))


def test_compare_refuses_dates_that_give_no_interval():
    assert years_of_dates(date(2020, 1, 1), "2024-01-01") == 4
    for dates in (("2020-01-01", None), ("soon", "later"), ("2022-01-01", "2020-01-01")):
        with pytest.raises(kneecart.UsageError, match="like 2021-01-15"):
            years_of_dates(*dates)
