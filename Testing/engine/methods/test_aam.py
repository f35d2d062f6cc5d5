from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from support import (
    NETWORKS,
    REAL,
    dice,
    dice_by_label,
    needs_shared,
    positions,
    run,
    run_without,
    scorer,
)

import kneecart
from kneecart import KneeCartError, UsageError
from kneecart.image.masks import distance_to, main_components
from kneecart.image.volume import Grid, Volume
from kneecart.io.model_file import read_model
from kneecart.labels.structures import FC, LTC, MTC, PC, PLATES
from kneecart.methods.aam import search
from kneecart.methods.aam.atlases import Atlas, close_mask, combine_atlases, make_plate_atlases
from kneecart.methods.aam.landmarks import (
    find_candidates,
    pick_landmarks,
    snap_to_candidates,
    sort_landmarks,
)
from kneecart.methods.aam.method import unpack_appearance_models
from kneecart.methods.aam.registration import register
from kneecart.shape.surfaces import voxelise
from kneecart.workflows.appearance.error_maps import compute_error_maps
from kneecart.workflows.models import load_model

GRID = Grid.around([0, 0, 0], (40, 80, 60), (0.5, 0.5, 0.7))


def disc(radius, hole=0.0):
    points = positions(GRID)
    away = np.hypot(points[..., 0], points[..., 1] / 1.2)
    return Volume((away < radius) & (away >= hole) & (np.abs(points[..., 2]) < 1.6), GRID.affine)


def atlas(mask):
    return Atlas.of(mask.with_array(np.ones(GRID.shape, np.float32)), mask.array)


def test_closing_is_scipys_and_fills_a_small_hole_but_not_a_large_one():
    ball = (
        np.linalg.norm(
            np.moveaxis(np.indices((17, 17, 13)), 0, -1) * GRID.spacing - [4, 4, 4.2], axis=-1
        )
        <= 3.65
    )
    for hole, filled in ((1.2, True), (5, False)):
        result = close_mask(disc(12, hole), 3.65)
        assert np.array_equal(result, ndimage.binary_closing(disc(12, hole).array, ball))
        assert result[20, 40, 30] == filled


def test_atlases_keep_large_pieces_drop_crumbs_and_combine(knee):
    labels = knee[1].array.copy()
    labels[:, :, 40:48][labels[:, :, 40:48] == FC] = 0
    labels[5, 5, 5] = FC
    atlases = make_plate_atlases(knee[0], knee[1].with_array(labels * (labels != PC)))
    binary, intensity = combine_atlases(atlases, knee[0].grid)
    assert (list(atlases), binary.array[5, 5, 5]) == ([FC, MTC, LTC], 0)
    assert dice_by_label(binary.array, labels, atlases).min() > 0.9
    assert np.array_equal(intensity.array, knee[0].array * (binary.array > 0))


def test_landmarks_lie_around_the_rim_and_a_users_snap_to_candidates():
    found = find_candidates(atlas(disc(12)))
    points = pick_landmarks(found, MTC)
    assert np.hypot(points[:, 0], points[:, 1] / 1.2) == pytest.approx(12, abs=1.5)
    assert np.diff(np.unwrap(np.arctan2(points[:, 1], points[:, 0]))).min() > 0.3
    assert np.allclose(
        snap_to_candidates(np.array([found[0] + 0.05, [0, 0, 9]]), found), [found[0], [0, 0, 9]]
    )


def test_one_list_of_landmarks_is_shared_out_among_the_plates_that_they_lie_on(knee):
    atlases = {plate: {"knee": own} for plate, own in make_plate_atlases(*knee).items()}
    picked = {p: pick_landmarks(find_candidates(atlases[p]["knee"]), p) for p in PLATES}
    neighbours = np.vstack([knee[1].points_of(plate) for plate in (MTC, LTC, PC)])
    assert cdist(picked[FC], neighbours).min() < 5  # some are within a neighbour's reach
    for plates in ([FC], [MTC], PLATES):
        points = np.vstack([*(picked[plate] for plate in plates), [0, 0, 300]])
        shared = sort_landmarks(points, "knee", atlases)
        assert list(shared) == list(plates)
        assert all(np.allclose(shared[plate]["knee"], picked[plate]) for plate in plates)


def test_registration_leaves_out_a_worn_plate_and_propagates_landmarks():
    atlases = {str(radius): atlas(disc(radius)) for radius in (11, 13, 12, 4)}
    found = register(atlases, MTC, "12")
    assert found.left_out == ("4",)
    assert max(row[1] for row in found.rows()) < 0.2
    assert max(row[2] for row in found.rows()) < 2
    with pytest.raises(KneeCartError, match="In 4 it is too worn"):
        register(atlases, MTC, "4")
    with pytest.raises(KneeCartError, match=r"reference's 8 landmarks.*11 has 2"):
        register(atlases, MTC, "12", {"11": np.zeros((2, 3))})


def test_a_fit_that_diverges_is_tried_again(knee, monkeypatch):
    model, masked = (
        unpack_appearance_models(load_model("aam", None))[LTC],
        Atlas.of(knee[0], knee[1].array == LTC),
    )
    wrong, starts = np.eye(4), search._propose_starts
    wrong[:3] = np.column_stack([Rotation.from_rotvec([1.5, 0, 0]).as_matrix(), [60, 0, 40]])
    monkeypatch.setattr(search, "_propose_starts", lambda *_: [wrong])
    assert search.fit_plate(model, masked).diverged
    monkeypatch.setattr(search, "_propose_starts", lambda *arguments: [wrong, *starts(*arguments)])
    assert (
        dice(
            voxelise(search.fit_plate(model, masked).mesh, masked.binary.grid), masked.binary.array
        )
        > 0.88
    )


def test_the_fusion_leaves_a_full_thickness_defect_open_that_the_model_spans(knee, tmp_path):
    image, labels = knee
    points = labels.points_of(FC)
    centre = points[np.linalg.norm(points - [22, 5, 0], axis=1).argmin()]
    away = np.linalg.norm(positions(labels.grid) - centre, axis=-1)
    fluid = 1.8 * np.median(image.array[labels.array == FC])
    worn = image.with_array(np.where((labels.array == FC) & (away < 6), fluid, image.array))
    result = kneecart.segment(
        worn, method="hybrid", settings={"surfaces": True, "lost_tissue": True}
    )
    middle = (labels.array == FC) & (away < 4.5)
    assert result.structures == PLATES
    assert result.extras.surface(2).distances(centre[None]) < 1.5
    assert (result.labels.array[middle] == FC).mean() < 0.03
    assert dice_by_label(result.labels.array, labels.array, PLATES).min() > 0.78
    assert (result.extras.lost_tissue.array[middle] == FC).mean() > 0.3
    assert not (result.extras.lost_tissue.array * result.labels.array).any()
    result.save(tmp_path / "knee.seg.nrrd")
    saved = kneecart.read_scan(tmp_path / "knee_lost_tissue.seg.nrrd").volume
    volume = np.count_nonzero(saved.array == FC) * saved.grid.voxel_volume
    assert result.summary()["lost_mm3"]["FC"] == pytest.approx(volume, abs=0.1)


def test_a_users_model_is_one_file_for_all_three_methods_and_needs_no_network(
    hybrid_model, study, tmp_path
):
    scan = study / "images" / "knee 1.nii.gz"
    ended = run_without(
        NETWORKS,
        "segment",
        scan,
        "--model",
        hybrid_model,
        "--side",
        "left",
        "-o",
        tmp_path / "hybrid.nrrd",
    )
    assert ended.returncode == 0, ended.stderr
    truth = kneecart.read_scan(study / "labels" / "knee 1_seg.nrrd").volume.array
    assert (
        dice_by_label(
            kneecart.read_scan(tmp_path / "hybrid.nrrd").volume.array, truth, PLATES
        ).min()
        > 0.75
    )
    found = {
        name: kneecart.segment(
            scan, method=method, model=hybrid_model, side="left", settings=settings
        ).labels.array
        for name, method, settings in (
            ("knn", "knn", {}),
            ("aam", "aam", {}),
            ("both", "hybrid", {"fusion": "intersection"}),
        )
    }
    assert dice_by_label(found["aam"], truth, PLATES).min() > 0.7
    for plate in PLATES:
        agreed = (found["knn"] == plate) & (found["aam"] == plate)
        assert np.array_equal(found["both"] == plate, main_components(agreed, 0.1))
    assert "knee 0" not in str(read_model(hybrid_model, manifest_only=True))


def test_too_few_atlases_and_an_unknown_reference_are_named(study, knee):
    with pytest.raises(KneeCartError, match="at least 3 labelled scans, not 1"):
        kneecart.train("aam", pairs={"a": knee})
    with pytest.raises(UsageError, match="reference is one of knee 0, knee 1, knee 2"):
        kneecart.train("aam", study / "images", study / "labels", settings={"reference": "x"})


def test_error_maps_put_each_error_where_it_is(knee):
    labels = knee[1].array.copy()
    front = positions(knee[1].grid)[..., 1] < knee[1].points_of(LTC)[:, 1].mean()
    labels[(labels == LTC) & front] = 0
    labels[(labels == 0) & (distance_to(knee[1].with_array(labels == PC)) < 0.8)] = PC
    model = load_model("aam", None)
    model = replace(model, values={"plates": ["LTC", "PC"]})
    maps = compute_error_maps(model, [(knee[1].with_array(labels), knee[1])])
    depth = maps[LTC].mesh.vertices[:, 1] - maps[LTC].mesh.vertices[:, 1].mean()
    missed = maps[LTC].values["false_negative"]
    assert missed[depth > 6].max() < 0.05
    assert missed[depth < -6].mean() > 0.4
    assert maps[PC].values["false_negative"].max() == 0
    assert maps[PC].values["combined"].mean() > 0.2


@needs_shared
@pytest.mark.parametrize(("method", "least"), [("aam", 0.9), ("hybrid", 0.96)])
def test_the_built_in_models_segment_the_real_dess(tmp_path, method, least):
    assert (
        run("segment", REAL / "dess", "--method", method, "-o", tmp_path / "a.nrrd").exit_code == 0
    )
    scores = scorer().probes(tmp_path / "a.nrrd", REAL / "dess_probes.csv")
    assert min(scores["cartilage"], scores["other"]) >= least
