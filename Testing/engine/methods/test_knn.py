import json
import shutil
from functools import partial

import numpy as np
import pytest
from support import NETWORKS, REAL, dice, dice_by_label, needs_shared, run_without, scorer

import kneecart
from kneecart import KneeCartError, UsageError, Volume
from kneecart.io.images import write_volume
from kneecart.io.model_file import read_model
from kneecart.labels.structures import FC, LM, LTC, MENISCI, MM, MTC, PC, PLATES
from kneecart.localise.template import match_template
from kneecart.methods.knn.catalogue import THESIS_TABLE


def test_a_new_knee_with_other_voxels_is_segmented_the_same_way_twice(knn_model, knee):
    settings = {"probabilities": True, "before_alignment": True}
    result = kneecart.segment(knee[0], model=knn_model, settings=settings)
    assert (result.method, result.structures, result.settings["k"], result.side) == (
        "knn",
        PLATES,
        30,
        "right",
    )
    assert dice_by_label(result.labels.array, knee[1].array, PLATES).min() > 0.6
    assert dice(result.extras.probabilities["FC"].array >= 0.5, result.labels.array == FC) > 0.85
    unaligned = kneecart.segment(
        knee[0], model=knn_model, side="right", settings={"alignment": False}
    )
    assert np.array_equal(unaligned.labels.array, result.extras.before_alignment.array)


def test_the_template_finds_a_knee_that_lies_off_centre(knn_model, knee):
    image = knee[0].with_array(np.pad(knee[0].array.astype("f4"), ((50, 0), (0, 40), (20, 0))))
    matrix = match_template(image, read_model(knn_model).arrays["template"])
    middle = Volume(
        np.pad(knee[1].array, ((50, 0), (0, 40), (20, 0))), matrix @ image.affine
    ).points_of(*PLATES)
    assert np.abs(middle.mean(0)).max() < 3.5


def test_training_and_segmenting_need_neither_onnxruntime_nor_pytorch(study, knn_model, tmp_path):
    run = partial(run_without, NETWORKS)
    folders = ["--images", study / "images", "--labels", study / "labels"]
    assert (
        run(
            "train",
            "--method",
            "knn",
            *folders,
            "-o",
            tmp_path / "m",
            "--set",
            "k=30",
            "--set",
            "most_samples=60000",
        ).returncode
        == 0
    )
    assert (tmp_path / "m").read_bytes() == knn_model.read_bytes()
    segment = ["segment", study / "images" / "knee 1.nii.gz", "-o", tmp_path / "out.nrrd"]
    assert (
        json.loads(run(*segment, "--model", tmp_path / "m", "--side", "left", "--json").stdout)[
            "method"
        ]
        == "knn"
    )
    assert scores(tmp_path / "out.nrrd", study / "labels" / "knee 1_seg.nrrd").min() > 0.65
    assert "--side" in run(*segment, "--model", tmp_path / "m").stderr
    assert "needs onnxruntime" in run(*segment).stderr


def scores(result, reference):
    return dice_by_label(
        *(kneecart.read_scan(path).volume.array for path in (result, reference)), PLATES
    )


def test_the_thesis_preset_keeps_a_scaled_set_of_all_voxels_for_each_scan(study):
    model = kneecart.train("knn", study / "images", study / "labels", preset="thesis")
    image, labels = (
        kneecart.read_scan(study / name).volume
        for name in ("images/knee 2.nii.gz", "labels/knee 2_seg.nrrd")
    )
    samples = model.arrays["FC_2_samples"]
    assert samples.shape == (2 * np.count_nonzero(labels.array == FC), 18)
    assert model.values["plates"]["FC"]["features"] == THESIS_TABLE[FC].split()
    assert -0.1 < samples[:, :3].min() < samples[:, :3].max() < 4.1
    assert np.abs(samples[:, 3:]).max() <= 1
    result = kneecart.segment(image, model=model, side="right", settings={"k": 20})
    assert (result.settings["threshold"], result.settings["index"]) == (0.9, "kd-tree")
    assert dice_by_label(result.labels.array, labels.array, PLATES).min() > 0.6


def test_features_can_be_selected_afresh_for_the_one_plate_that_is_labelled(study, knee):
    settings = {"features": "select", "selection_samples": 200, "k": 30}
    pairs = {
        name: (study / f"images/knee {n}.nii.gz", study / f"labels/knee {n}_seg.nrrd")
        for n, name in enumerate(["a_right", "b_left"])
    }
    model = kneecart.train("knn", pairs=pairs, scheme="2=FC", settings=settings)
    assert len(model.values["plates"]["FC"]["features"]) == 18
    result = kneecart.segment(knee[0], model=model, side="right")
    assert result.structures == (FC,)
    assert dice(result.labels.array == FC, knee[1].array == FC) > 0.5


def test_menisci_in_the_labels_do_not_change_the_model(knee):
    def train(*kept):
        labels = knee[1].with_array(knee[1].array * np.isin(knee[1].array, kept))
        settings = {"features": "table", "scaling": "per-image", "most_samples": 2000}
        return kneecart.train(
            "knn", pairs={"a": (knee[0], labels)}, side="right", settings=settings
        )

    assert np.isin(MENISCI, knee[1].array).all()
    plain, with_menisci = train(MTC, LTC), train(MTC, LTC, *MENISCI)
    assert list(with_menisci.values["plates"]) == ["MTC", "LTC"]
    assert with_menisci.values == plain.values
    np.testing.assert_equal(with_menisci.arrays, plain.arrays)


def test_every_fault_is_named_before_training_starts(study, tmp_path, knee):
    shutil.copytree(study, tmp_path, dirs_exist_ok=True)
    paths = sorted(tmp_path.glob("labels/*"))
    first, second, third = (kneecart.read_scan(path).volume for path in paths)
    write_volume(first.with_array(first.array * (first.array != PC)), paths[0])
    write_volume(Volume(second.array, second.affine * [1.1, 1, 1, 1]), paths[1])
    write_volume(third.with_array(np.array([0, 0, 2, 0, 3, 4, 0, 1], "u1")[third.array]), paths[2])
    pairs = {
        "whole": knee,
        "swapped": (
            knee[0],
            knee[1].with_array(np.array([0, 1, 2, 3, LTC, MTC, 6, 7, MM, LM], "u1")[knee[1].array]),
        ),
    }
    pairs |= {
        f"knee {n}": (tmp_path / "images" / f"knee {n}.nii.gz", path)
        for n, path in enumerate(paths)
    }
    steps = []
    with pytest.raises(KneeCartError) as refusal:
        kneecart.train("knn", pairs=pairs, progress=lambda share, message: steps.append(message))
    lines = dict(line.strip().split(": ", 1) for line in str(refusal.value).splitlines()[1:])
    assert "no patellar cartilage" in lines["knee 0"]
    assert "not on the grid" in lines["knee 1"]
    assert "fits `scheme` skm-tea" in lines["knee 2"]
    assert "swapped" in lines["swapped"]
    assert all(step.startswith("Checking") for step in steps)
    paths[0].unlink()
    with pytest.raises(KneeCartError, match=r"(?s)no partner.*knee 0\.nii"):
        kneecart.train("knn", tmp_path / "images", tmp_path / "labels")


def test_wrong_calls_are_named(study, knn_model, knee):
    with pytest.raises(KneeCartError, match="for 'knn', not for 'auto'"):
        kneecart.segment(knee[0], method="auto", model=knn_model)
    with pytest.raises(UsageError, match="no preset"):
        kneecart.train("knn", study / "images", study / "labels", preset="nope")
    with pytest.raises(UsageError, match="side"):
        kneecart.train("knn", study / "images", study / "labels", side="L")
    with pytest.raises(KneeCartError, match="Cannot write"):
        kneecart.train("knn", study / "images", study / "labels", knn_model / "model")


def test_what_is_no_knee_is_refused(knn_model, knee):
    with pytest.raises(KneeCartError, match="Hardly any cartilage"):
        kneecart.segment(
            knee[0].with_array(np.indices(knee[0].array.shape)[0]), model=knn_model, side="left"
        )


@needs_shared
def test_the_built_in_model_segments_the_real_dess(tmp_path):
    kneecart.segment(REAL / "dess", method="knn").save(tmp_path / "out.nii.gz")
    probes = scorer().probes(tmp_path / "out.nii.gz", REAL / "dess_probes.csv")
    assert probes["cartilage"] >= 0.75
    assert probes["other"] >= 0.90


def test_condensing_keeps_more_of_the_plate_in_no_more_samples(knee):
    pairs = {"a": (knee[0], knee[1].with_array(knee[1].array * (knee[1].array == MTC)))}
    quick = {"most_samples": 8000, "features": "table", "scaling": "per-image"}
    plain, condensed = (
        kneecart.train(
            "knn", pairs=pairs, side="right", settings=quick | {"condensing": times}
        ).arrays["MTC_0_labels"]
        for times in (1, 4)
    )
    assert len(condensed) <= 8000
    assert condensed.sum() == pytest.approx(4 * plain.sum(), rel=0.25)
