import csv

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage, stats
from scipy.spatial.distance import cdist
from support import dice, oblique_grid, run

import kneecart
from kneecart import KneeCartError, Volume
from kneecart.image.orientation import upright
from kneecart.io.images import write_volume
from kneecart.labels.structures import FC, FEMUR, LM, LTC, MM, MTC, PLATES, TIBIA
from kneecart.morphometry.agreement import compare_masks
from kneecart.morphometry.common_maps import in_regions

UNIONS = ("TC", "total")


@pytest.mark.parametrize("seed", range(4))
def test_the_metrics_agree_with_simpleitk(seed):
    rng, grid = np.random.default_rng(seed), oblique_grid((14, 22, 20), (1.2, 0.4, 0.55), seed)
    masks = [
        np.pad(ndimage.gaussian_filter(rng.normal(size=(12, 20, 18)), 2) > 0, 1) for _ in range(2)
    ]
    found, truth = (Volume(mask, grid.affine).to_sitk() for mask in masks)
    scores = compare_masks(*masks, grid)
    overlap, hausdorff = sitk.LabelOverlapMeasuresImageFilter(), sitk.HausdorffDistanceImageFilter()
    overlap.Execute(found, truth)
    assert scores["dice"] == pytest.approx(overlap.GetDiceCoefficient())
    assert scores["voe_percent"] == pytest.approx(100 * (1 - overlap.GetJaccardCoefficient()))
    assert scores["sensitivity"] == pytest.approx(1 - overlap.GetFalseNegativeError())
    assert scores["specificity"] == pytest.approx((~masks[0] & ~masks[1]).sum() / (~masks[1]).sum())
    assert scores["vd_percent"] == pytest.approx(100 * (masks[0].sum() / masks[1].sum() - 1))
    contours = [sitk.BinaryContour(image) for image in (found, truth)]
    hausdorff.Execute(*contours)
    assert scores["mssd_mm"] == pytest.approx(hausdorff.GetHausdorffDistance(), abs=1e-4)
    distances = cdist(*(Volume.from_sitk(contour).points_of(1) for contour in contours))
    assert scores["assd_mm"] == pytest.approx(np.r_[distances.min(0), distances.min(1)].mean())


def test_a_missed_plate_scores_0_and_what_was_not_looked_for_is_left_out(knee):
    truth = knee[1].crop(np.s_[:, :, ::3])  # too thick for thickness, which is slow
    labels = truth.array
    plates = truth.with_array(labels * np.isin(labels, (FC, LTC)))
    case = kneecart.evaluate(plates, truth).cases["result"]
    assert {key: scores["dice"] for key, scores in case.items() if key not in UNIONS} == {
        "FC": 1,
        "MTC": 0,
        "LTC": 1,
        "PC": 0,
    }
    assert case["MTC"]["assd_mm"] is None
    assert case["total"]["dice"] == pytest.approx(dice(plates.array > 0, np.isin(labels, PLATES)))
    merged = truth.with_array(np.array([0, 1, 2, 3, 4, 4, 0, 0, 0, 0], "u1")[labels])
    case = kneecart.evaluate(truth, merged, scheme="oai-zib").cases["result"]
    assert {key: scores["dice"] for key, scores in case.items()} == dict.fromkeys(
        ["femur", "FC", "tibia", "TC", "total"], 1
    )
    with pytest.raises(KneeCartError, match="not on the grid"):
        kneecart.evaluate(truth, Volume(labels, truth.affine * [1.05, 1, 1, 1]))


def test_menisci_are_scored_only_where_both_sides_have_them(knee):
    labels = knee[1].array * np.isin(knee[1].array, (FC, MM, LM))
    both, one, none = (knee[1].with_array(labels * (labels < last)) for last in (LM + 1, LM, MM))
    scores = kneecart.evaluate(one, both).cases["result"]
    assert (scores["MM"]["dice"], scores["LM"]["dice"]) == (1, 0)
    for result, reference in ((both, none), (none, both)):
        assert kneecart.evaluate(result, reference).structures == ["FC"]


def test_folders_give_means_correlations_a_safe_csv_and_a_plot(study, tmp_path):
    volumes = []
    for file, name in zip(sorted(study.glob("labels/*")), ["=cmd()", "b", "c"], strict=True):
        truth = kneecart.read_scan(file).volume
        eroded = truth.with_array(truth.array * (np.roll(truth.array, 1, 0) > 0))
        write_volume(truth, tmp_path / "truth" / f"{name}.nrrd")
        write_volume(eroded, tmp_path / "found" / f"{name}.nii.gz")
        volumes.append([np.count_nonzero(v.array == MTC) for v in (eroded, truth)])
    result = run("evaluate", tmp_path / "found", tmp_path / "truth", "-o", tmp_path / "scores.csv")
    assert result.exit_code == 0
    with (tmp_path / "scores.csv").open() as file:
        rows = {(row["case"], row["structure"]): row for row in csv.DictReader(file)}
    assert len(rows) == 6 * (len(PLATES) + len(UNIONS))
    dices = [2 * found / (found + truth) for found, truth in volumes]
    assert float(rows["'=cmd()", "MTC"]["dice"]) == pytest.approx(dices[0], abs=0.01)
    assert float(rows["mean", "MTC"]["dice"]) == pytest.approx(np.mean(dices), abs=0.01)
    assert float(rows["SD", "MTC"]["volume_mm3"]) == pytest.approx(
        np.std(volumes, 0, ddof=1)[0] * 0.9 * 0.9 * 1.5, abs=0.1
    )
    assert float(rows["mean", "MTC"]["volume_correlation"]) == pytest.approx(
        stats.pearsonr(*np.transpose(volumes))[0], abs=1e-4
    )
    assert Image.open(tmp_path / "scores.png").width > 1000
    assert not (tmp_path / "scores_map.png").exists()


def test_absolute_errors_do_not_cancel_and_the_median_resists_a_failure():
    truth = np.zeros((30, 30, 30), np.uint8)
    truth[10:20, 5:25, 5:25] = FC
    cases = {}
    for layers in (9, 11, 10, 13, 7):
        found = np.zeros_like(truth)
        found[10 : 10 + layers, 5:25, 5:25] = FC
        pair = (Volume(labels, np.eye(4)) for labels in (found, truth))
        cases[str(layers)] = kneecart.evaluate(*pair, scheme="2=FC", result_scheme="2=FC").cases[
            "result"
        ]
    evaluation = kneecart.Evaluation(cases)
    assert evaluation.mean("FC")["vd_percent"] == pytest.approx(0)
    assert evaluation.mean("FC")["abs_vd_percent"] == pytest.approx(16)
    assert evaluation.median("FC")["abs_vd_percent"] == pytest.approx(10)
    assert [row[0] for row in evaluation.rows()[5:]] == ["mean", "SD", "median"]


def test_errors_are_found_in_their_own_regions_of_a_left_knee_with_merged_plates(knee, tmp_path):
    truth = upright(
        knee[1].with_array(knee[1].array * np.isin(knee[1].array, (FEMUR, TIBIA, MTC, LTC)))
    )
    labels, step = truth.array.copy(), truth.grid.spacing[0]
    labels[(np.roll(truth.array, 1, 0) == MTC) & (labels == 0)] = MTC  # its surface rises
    labels[(np.roll(truth.array, 1, 0) == TIBIA) & (labels == LTC)] = (
        TIBIA  # the bone under it does
    )
    found, truth = (upright(truth.with_array(a), "left") for a in (labels, truth.array))
    merged = truth.with_array(np.minimum(truth.array, MTC))
    evaluation = kneecart.evaluate(
        found, merged, tmp_path / "scores.csv", scheme="1=femur,3=tibia,4=TC"
    )
    scores, maps = evaluation.cases["result"], evaluation.maps["result"]
    assert list(scores) == ["femur", "tibia", "TC", "cMT", "cLT"]
    for region, bone, surface in (("cMT", 0, step), ("cLT", step, 0)):
        expected = pytest.approx([bone, surface, surface - bone], abs=0.12)
        names = ("bone_signed_mm", "surface_signed_mm", "thickness_error_mm")
        assert [scores[region][name] for name in names] == expected
        inside = in_regions(maps["region"], [region])
        assert [maps[name][inside].mean() for name in ("bone", "surface", "thickness")] == expected
    assert scores["cLT"]["abs_thickness_error_mm"] == -scores["cLT"]["thickness_error_mm"]
    assert (scores["cMT"]["sensitivity"], scores["cLT"]["specificity"]) == (1, 1)
    assert Image.open(tmp_path / "scores_map.png").width > 1000


def test_a_load_bearing_region_has_the_volume_that_measure_gives_it(knee, measured):
    plates = knee[1].with_array(knee[1].array * np.isin(knee[1].array, PLATES))
    scores = kneecart.evaluate(knee[1], plates).cases["result"]
    for region in ("cMF", "cLF", "cMT", "cLT"):
        assert scores[region]["volume_mm3"] == pytest.approx(measured.values[region]["VC"], 0.03)
        assert scores[region]["surface_unsigned_mm"] == 0
        assert "bone_signed_mm" not in scores[region]
