import csv

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage, stats
from scipy.spatial.distance import cdist
from support import oblique_grid, run

import kneecart
from kneecart import KneeCartError, Volume
from kneecart.io.images import write_volume
from kneecart.labels.structures import FC, LM, LTC, MM, MTC, PLATES
from kneecart.morphometry.agreement import compare_masks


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
    assert {key: scores["dice"] for key, scores in case.items() if key != "TC"} == {
        "FC": 1,
        "MTC": 0,
        "LTC": 1,
        "PC": 0,
    }
    assert case["MTC"]["assd_mm"] is None
    merged = truth.with_array(np.array([0, 1, 2, 3, 4, 4, 0, 0, 0, 0], "u1")[labels])
    case = kneecart.evaluate(truth, merged, scheme="oai-zib").cases["result"]
    assert {key: scores["dice"] for key, scores in case.items()} == dict.fromkeys(
        ["femur", "FC", "tibia", "TC"], 1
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
    assert len(rows) == 5 * (len(PLATES) + 1)
    dice = [2 * found / (found + truth) for found, truth in volumes]
    assert float(rows["'=cmd()", "MTC"]["dice"]) == pytest.approx(dice[0], abs=0.01)
    assert float(rows["mean", "MTC"]["dice"]) == pytest.approx(np.mean(dice), abs=0.01)
    assert float(rows["SD", "MTC"]["volume_mm3"]) == pytest.approx(
        np.std(volumes, 0, ddof=1)[0] * 0.9 * 0.9 * 1.5, abs=0.1
    )
    assert float(rows["mean", "MTC"]["volume_correlation"]) == pytest.approx(
        stats.pearsonr(*np.transpose(volumes))[0], abs=1e-4
    )
    assert Image.open(tmp_path / "scores.png").width > 1000
