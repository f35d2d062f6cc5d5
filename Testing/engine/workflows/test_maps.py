"""Maps such as T2 in `measure`, `compare` and `batch`, on a knee with known times."""

import csv

import numpy as np
import pytest
from dicom_files import write_series
from scipy import ndimage
from support import Page, run

import kneecart
from kneecart.image.resample import resample
from kneecart.image.volume import Grid, mask_of
from kneecart.io.images import write_volume
from kneecart.io.segmentations import write_labels
from kneecart.labels.structures import BONES, FC, LTC, MTC, TIBIA
from kneecart.morphometry.measures import REGIONS
from kneecart.relaxometry import placing
from kneecart.shape.pose import motion_about
from kneecart.workflows.batch.cases import ListedMap
from kneecart.workflows.batch.listing import list_cases

TIMES = np.array([250, 60, 27, 60, 36, 42, 60, 31, 12, 15], np.float32)  # by label; 0 is fluid
MIRROR = np.diag([-1.0, 1, 1, 1])


def times_of(labels):
    return labels.with_array(TIMES[labels.array])


def codes(result, name):
    return {f.code: f for f in result.findings if f"map {name}" in f.message}


@pytest.fixture(scope="module")
def labels(knee):
    return knee[1].moved(MIRROR)  # a left knee, which is mirrored to be measured


@pytest.fixture(scope="module")
def measured(labels, tmp_path_factory):
    exact, own = times_of(labels), labels.grid
    blurred = exact.with_array(ndimage.gaussian_filter(exact.array, 0.45))
    turn = motion_about(own.corners.mean(0), np.array([0.03, -0.02, 0.03, 2, -2, 1.5]))
    oblique = Grid.covering(own.corners, (1.2, 0.5, 0.5), turn[:3, :3] @ own.axes)

    to_bone = ndimage.distance_transform_edt(~mask_of(labels.array, *BONES), own.spacing)
    to_joint = ndimage.distance_transform_edt(mask_of(labels.array, FC, *BONES), own.spacing)
    layers = np.where(to_bone < to_joint, 20, np.where(to_bone > to_joint, 40, 30))

    holes = np.random.default_rng(0).random(own.shape) < 0.3
    edge = int(np.median(own.indices(labels.points_of(MTC))[:, 2]))
    lateral = slice(edge) if edge > own.shape[2] / 2 else slice(edge, None)
    maps = {
        "T2": blurred,
        "T2moved": resample(exact.moved(turn), oblique, nearest=True),
        "T1rho": exact.with_array(np.where(holes, np.nan, exact.array)),
        "T2part": exact.crop((slice(None), slice(None), lateral)),
        "layers": labels.with_array(layers * (labels.array == FC)),
        "gag": labels.with_array(np.full(own.shape, -512.5)),
    }
    folder = tmp_path_factory.mktemp("maps")
    return kneecart.measure(labels, folder, maps=maps), folder


def test_voxels_that_are_partly_fluid_or_bone_do_not_pull_the_mean(labels, measured):
    plain = ndimage.gaussian_filter(TIMES[labels.array], 0.45)[labels.array == FC]
    assert plain[plain < 100].mean() > 34
    for region, truth in {"FC": 27, "cMF": 27, "LT": 42, "P": 31, "MM": 12, "LM": 15}.items():
        assert measured[0].values[region]["T2"] == pytest.approx(truth, abs=1), region


def test_every_region_and_meniscus_gets_all_six_measures(measured):
    result, folder = measured
    with (folder / "measurements.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["region"], row["measure"]): row for row in csv.DictReader(file)}
    for region in (*REGIONS, "MM", "LM"):
        endings = "", "_median", "_sd", "_deep", "_superficial", "_valid"
        cells = [float(rows[region, f"gag{ending}"]["value"]) for ending in endings]
        assert cells == [-512.5, -512.5, 0, -512.5, -512.5, 100]
    units = [rows["FC", name]["unit"] for name in ("T2", "T1rho_sd", "T2_valid", "gag")]
    assert units == ["ms", "ms", "%", ""]
    assert 27 < result.values["MFTC"]["T1rho"] < 36
    assert list(codes(result, "gag")) == ["map-unmatched"]


def test_invalid_voxels_are_counted_and_left_out(measured):
    values = measured[0].values["FC"]
    assert (values["T1rho"], values["T1rho_valid"]) == (
        pytest.approx(27),
        pytest.approx(70, abs=1.5),
    )


def test_the_layers_are_the_halves_of_the_depth(measured):
    values = measured[0].values["FC"]
    assert values["layers_deep"] < 25
    assert values["layers_superficial"] > 35
    assert measured[0].values["P"]["layers"] is None
    assert "P" in codes(measured[0], "layers")["map-invalid"].regions


def test_a_map_of_a_knee_that_had_moved_is_registered_and_no_other_is(measured):
    result = measured[0]
    moved = [f.message for f in result.findings if f.code == "map-moved"]
    assert len(moved) == 1
    assert "T2moved" in moved[0]
    assert result.values["cMF"]["T2moved"] == pytest.approx(27, abs=0.5)
    assert result.values["FC"]["T2moved_valid"] > 90


@pytest.mark.parametrize(
    ("shifts", "moved"), [((2.7, 2.3), 2.7), ((2.7, -2.3), 0), ((2.7, 0.3), 0), ((0.8, 0.8), 0)]
)
def test_a_small_gain_moves_a_map_only_if_all_registrations_agree(
    labels, monkeypatch, shifts, moved
):
    answers = (placing.Motion(np.eye(4) + mm * np.eye(4, k=3), abs(mm)) for mm in shifts)
    monkeypatch.setattr(placing.Motion, "between", lambda *_: next(answers))
    monkeypatch.setattr(placing, "_matches", lambda *_: (0.104, 0.114))  # of a real T1rho map
    coarse = labels.downsample(2)
    back, findings = placing.register_map("T2", times_of(coarse), coarse, None)
    assert (back[0, 3], len(findings)) == (moved, bool(moved))


def test_a_region_that_a_map_covers_in_part_says_so(measured):
    values, partial = measured[0].values, codes(measured[0], "T2part")["map-partial"]
    assert {"MT", "eMT", "FC"} <= set(partial.regions)
    assert "LT" not in partial.regions
    assert (values["MT"]["T2part"], values["eMT"]["T2part"]) == (pytest.approx(36), None)
    assert values["MT"]["T2part_valid"] == pytest.approx(50, abs=8)


def test_the_report_and_the_meshes_show_a_map(measured):
    result, folder = measured
    page = Page(folder / "report.html")
    pictures = [attributes.get("alt") for tag, attributes in page.tags if tag == "img"]
    assert pictures.count("Tibia, from above") == len(result.overlays) == 6
    assert "T1rho_superficial" in page.text
    assert (folder / "report.html").stat().st_size < 5e6
    assert np.nanmedian(result.surfaces()["LT"][1]["T1rho_deep"]) == pytest.approx(42)
    assert np.nanmedian(result.common_surfaces()["femur"][1]["T1rho"]) == pytest.approx(27)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t2: t2.moved(motion_about(np.zeros(3), np.array([0, 0, 0, 200, 0, 0]))), "cover"),
        (lambda t2: t2.with_array(t2.array * 0), "no valid value"),
        (lambda t2: t2.with_array(t2.array / 1000), "another unit"),
        (lambda t2: t2.with_array(t2.array * 10), "another unit"),
    ],
)
def test_a_map_that_misses_the_knee_or_is_not_in_ms_is_refused(labels, change, cause):
    with pytest.raises(kneecart.KneeCartError, match=cause):
        kneecart.measure(labels, maps={"T2": change(times_of(labels).downsample(3))})


@pytest.mark.parametrize("given", ["T2", "T2=", "=a", "VC=a", "T2_sd=a", "../x=a", "<b>=a"])
def test_a_map_needs_a_plain_name_of_its_own(tmp_path, given):
    assert run("measure", "labels.nrrd", "-o", tmp_path, "--map", given).exit_code == 2


def test_a_list_names_further_series_but_a_column_of_numbers_is_none(tmp_path):
    (tmp_path / "list.csv").write_text(
        "scan,T1rho path,T1rho times,T2 series,map: gag,T2*\n"
        "a,x/1; x/2,1;10,7.0,g.nii,31.5\n"
        "b,NA,,,,n/a\n"
    )
    first, second = list_cases(tmp_path / "list.csv", label_maps=False)
    assert first.maps == (
        ListedMap("T1rho", (str(tmp_path / "x/1"), str(tmp_path / "x/2")), "", "1,10"),
        ListedMap("T2", (first.scan,), "7"),
        ListedMap("gag", (str(tmp_path / "g.nii"),)),
    )
    assert (first.extras, second.maps) == ((("T2*", "31.5"),), ())


def test_a_batch_adds_a_desss_t2_and_listed_maps_and_compares_them(knee, tmp_path):
    scan, labels = (volume.downsample(1.4) for volume in knee)
    labels = labels.with_array(labels.array * mask_of(labels.array, TIBIA, MTC, LTC))  # for speed
    write_labels(labels, tmp_path / "0.seg.nrrd", "right")
    write_labels(labels, tmp_path / "12.seg.nrrd", "right")
    write_volume(times_of(labels), tmp_path / "t1rho.nrrd")
    first = scan.array * (20_000 / scan.array.max())
    for visit, ratio in {"0": 0.3, "12": 0.36}.items():
        for n, (values, time) in enumerate([(first, 7.48), (ratio * first, 42.52)], 1):
            write_series(
                tmp_path / visit, values.round().astype(np.uint16), 1000 * n, grid=scan.grid,
                EchoTime=time, EchoNumbers=n, RepetitionTime=25, FlipAngle=30,
            )  # fmt: skip
    (tmp_path / "list.csv").write_text(
        "scan,labels,subject,visit,T1rho\n"
        "0,0.seg.nrrd,a,0,t1rho.nrrd\n"
        "12,12.seg.nrrd,a,12,lost.nrrd\n"
    )
    spoiler = {"spoiler_area": 3132, "spoiler_time": 1760}

    kneecart.batch(tmp_path / "list.csv", tmp_path / "out", settings=spoiler, jobs=1)

    (baseline, followup), (change,) = (
        csv.DictReader((tmp_path / "out" / name).read_text("utf-8-sig").splitlines())
        for name in ("study.csv", "change.csv")
    )
    later = 1 / (1 / 33.27 - np.log(0.36 / 0.3) / 35.04)
    assert float(baseline["cMT_T2_ms"]) == pytest.approx(33.27, abs=0.02)
    assert float(change["cMT_T2_ms"]) == pytest.approx(later - 33.27, abs=0.03)
    assert float(baseline["LT_T1rho_ms"]) == 42
    assert (followup["status"], followup["LT_T1rho_ms"]) == ("ok", "")
    assert "no-map" in followup["findings"]
