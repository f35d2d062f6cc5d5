import numpy as np
import pytest
from support import (
    NETWORKS,
    REAL,
    broken,
    dice_by_label,
    needs_shared,
    run,
    run_without,
    scorer,
)

import kneecart
from kneecart import KneeCartError
from kneecart.anatomy.joint_model import draw_random_knee
from kneecart.image.masks import distance_to
from kneecart.image.orientation import MIRROR
from kneecart.image.volume import Grid, Volume
from kneecart.io.images import write_volume
from kneecart.io.markups import write_points
from kneecart.labels.structures import (
    BONES,
    BONES_AND_PLATES,
    FC,
    FEMUR,
    MENISCI,
    MTC,
    PC,
    STRUCTURES,
    TIBIA,
)
from kneecart.methods.bci.tissues import Gaussian, refine_cartilage_signal
from kneecart.methods.bonefirst.settings import LogismosSettings
from kneecart.methods.logismos import boxes
from kneecart.methods.logismos.columns import Columns
from kneecart.methods.logismos.joint import JointGraph
from kneecart.shape.surfaces import voxelise
from kneecart.simulate.scans import Protocol, simulate_scan


def test_haar_features_are_differences_of_box_means():
    values = np.random.default_rng(0).random((20, 22, 24))
    grid = Grid.around([0, 0, 0], values.shape, boxes.SPACING)
    integral = boxes.IntegralImage(np.pad(values.cumsum(0).cumsum(1).cumsum(2), (1, 0)), grid)
    haars = np.array([[kind, 0, 0, 0, 1, 1, 1] for kind in range(9)])
    (found,) = integral.features(haars, np.zeros((1, 3)), np.full(3, 12.0 * boxes.SPACING))
    for value, pattern in zip(found, boxes.PATTERNS, strict=True):
        cell = np.ones(12 // np.array(pattern.shape))
        assert value == pytest.approx(
            (values[4:16, 5:17, 6:18] * np.kron(pattern, cell)).sum() / cell.size, abs=1e-5
        )
    assert len({(p.shape, p.tobytes()) for p in boxes.PATTERNS}) == 9


def test_expectation_maximisation_finds_the_brightest_of_three_tissues():
    rng = np.random.default_rng(0)
    values = np.concatenate(
        [rng.normal(m, s, 9000) for m, s in ((0.2, 0.05), (0.55, 0.12), (1.05, 0.08))]
    )
    found = refine_cartilage_signal(values, Gaussian(0.25, 0.1), Gaussian(0.95, 0.15))
    assert (found.mean, found.sd) == pytest.approx((1.05, 0.08), abs=0.01)


@pytest.fixture(scope="module")
def left(knee):
    return [Volume(volume.array, MIRROR @ volume.affine) for volume in knee]


@pytest.fixture(scope="module")
def solved(left):
    return kneecart.segment(
        left[0], method="logismos", settings={"keep_graph": True, "surfaces": True}
    )


def test_logismos_segments_bones_and_plates_and_claims_no_meniscus(left, solved):
    assert solved.structures == BONES_AND_PLATES
    scores = dice_by_label(solved.labels.array, left[1].array)
    assert (solved.side, scores.min() > 0.8, scores[[0, 2]].min() > 0.97) == ("left", True, True)


def test_a_correction_moves_the_surface_through_the_point_and_nothing_far_from_it(
    left, solved, tmp_path
):
    before = solved.extras.surface(1, with_cartilage=True)
    vertex = before.vertices[:, 1].argmax()
    point = before.vertices[vertex] + 1.8 * before.normals[vertex]
    write_volume(left[0], tmp_path / "scan.nrrd")
    solved.save(tmp_path / "a.nrrd")
    write_points(point[None], {}, tmp_path / "p.mrk.json")
    settings = {
        "graph": tmp_path / "a_graph.kcmodel",
        "cartilage_points": tmp_path / "p.mrk.json",
        "surfaces": True,
    }
    result = kneecart.segment(tmp_path / "scan.nrrd", method="logismos", settings=settings)
    assert result.extras.surface(1, with_cartilage=True).distances(point[None]) < 0.4
    changed = left[0].grid.points(np.argwhere(result.labels.array != solved.labels.array))
    assert 0 < np.linalg.norm(changed - point, axis=1).max() < 12
    assert (result.side, result.side_source) == ("left", "anatomy")
    alone = kneecart.correct(solved, image=left[0], surface=[point]).labels.array
    assert np.count_nonzero(alone != result.labels.array) < 0.15 * len(changed)
    with pytest.raises(KneeCartError, match="kept for a left knee"):
        kneecart.segment(left[0], method="logismos", side="right", settings=settings)
    with pytest.raises(KneeCartError, match="Bone point 1 is out of reach"):
        kneecart.segment(
            left[0], method="logismos", settings=settings | {"bone_points": [point + 30]}
        )
    with pytest.raises(KneeCartError, match="not kept by 'logismos' for this scan"):
        kneecart.segment(
            left[0].with_array(left[0].array[::-1]), method="logismos", settings=settings
        )


@pytest.mark.parametrize("method", ["logismos", "bci"])
def test_a_short_shaft_and_a_bare_patella_work(knee, method):
    image, labels = (volume.crop(np.s_[25:-22, :, :]) for volume in knee)
    near = (distance_to(labels.with_array(labels.array == PC)) < 4) & np.isin(labels.array, (0, PC))
    fat = np.percentile(image.array[(labels.array == 0) & near], 10)  # the rest is fluid
    bare = np.where(near, fat, image.array)
    result = kneecart.segment(image.with_array(bare), method=method)
    assert result.structures == BONES_AND_PLATES
    assert dice_by_label(result.labels.array, labels.array, (1, 2, 3, 4, 5)).min() > 0.78
    assert (
        result.volumes["PC"]
        < 0.35 * np.count_nonzero(labels.array == PC) * labels.grid.voxel_volume
    )


@pytest.fixture(scope="module")
def pairs():
    protocol = Protocol(
        voxel=(0.8, 0.8, 1.3), field_of_view=(120, 120, 104), wear=0, oddities=False
    )
    knees = [
        simulate_scan(draw_random_knee(np.random.default_rng(n)), n, protocol) for n in range(3)
    ]
    knees[0][1].array[knees[0][1].array == PC] = 0
    return dict(zip("abc", knees, strict=True))


@pytest.mark.parametrize("method", ["logismos", "bci"])
def test_a_users_model_finds_the_bones_by_the_papers_start_without_a_network(
    pairs, knee, method, tmp_path, monkeypatch
):
    monkeypatch.setattr("kneecart.methods.logismos.training.SAMPLES", 24_000)
    monkeypatch.setattr(boxes, "SAMPLES", 900)
    assert all(np.isin(MENISCI, labels.array).all() for _, labels in pairs.values())
    kneecart.train(method, pairs=pairs, output=tmp_path / "m.kcmodel")
    write_volume(knee[0], tmp_path / "a.nrrd")
    arguments = ["segment", "a.nrrd", "--model", "m.kcmodel", "--side", "right", "-o", "b.nrrd"]
    assert not run_without(NETWORKS, *arguments, cwd=tmp_path).stderr
    scores = dice_by_label(
        kneecart.read_scan(tmp_path / "b.nrrd").volume.array, knee[1].array, (1, 3, 2)
    )
    assert (scores > [0.93, 0.93, 0.7]).all()
    upside_down = knee[0].with_array(knee[0].array[::-1, ::-1])
    with pytest.raises(KneeCartError, match="No knee was found"):
        kneecart.segment(upside_down, model=tmp_path / "m.kcmodel", side="right")


def test_a_plate_that_no_training_scan_has_is_not_reported_as_worn_away(pairs, knee):
    kept = (FEMUR, FC, TIBIA, MTC)
    medial = {
        name: (image, labels.with_array(labels.array * np.isin(labels.array, kept)))
        for name, (image, labels) in list(pairs.items())[:2]
    }
    model = kneecart.train("bci", pairs=medial, side="right", settings={"start": "network"})
    result = kneecart.segment(knee[0], model=model)
    assert result.structures == kept
    assert np.unique(result.labels.array).tolist() == [0, *kept]
    assert "missing" not in [finding.kind for finding in result.findings]


def test_labels_without_bones_are_refused_with_the_methods_that_can_use_them(study):
    with pytest.raises(KneeCartError, match="cartilage alone: auto, knn, aam, hybrid, atlas"):
        kneecart.train("bci", study / "images", study / "labels")


@needs_shared
def test_no_constraint_is_broken_on_the_real_dess_and_the_probes_are_hit(tmp_path):
    result = kneecart.segment(
        REAL / "dess", method="logismos", settings={"keep_graph": True, "surfaces": True}
    )
    result.save(tmp_path / "a.nrrd")
    assert min(scorer().probes(tmp_path / "a.nrrd", REAL / "dess_probes.csv").values()) >= 0.85
    keys = {bone: STRUCTURES[bone].key for bone in BONES}
    joint = JointGraph.of(
        {b: Columns.from_arrays(result.extras.graph.arrays, k) for b, k in keys.items()},
        LogismosSettings(),
    )
    assert broken(joint.constraints, joint.solve()) == 0
    femur, *others = (
        voxelise(result.extras.surface(b, with_cartilage=True), result.labels.grid) for b in keys
    )
    assert sum((femur & other).sum() for other in others) * result.labels.grid.voxel_volume < 40


@needs_shared
def test_bci_hits_the_probes_of_the_real_dess(tmp_path):
    assert (
        run("segment", REAL / "dess", "--method", "bci", "-o", tmp_path / "a.nrrd").exit_code == 0
    )
    assert min(scorer().probes(tmp_path / "a.nrrd", REAL / "dess_probes.csv").values()) >= 0.85
