from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support import dice_by_label, positions

import kneecart
from kneecart import Cancelled, KneeCartError, Volume
from kneecart.anatomy.fields import Anatomy, Field
from kneecart.anatomy.mean_knee import mean_knee
from kneecart.image.orientation import MIRROR, nearest_rotation
from kneecart.image.resample import resample
from kneecart.image.volume import Grid
from kneecart.io.scan import Scan
from kneecart.labels.classes import ClassMaps
from kneecart.labels.structures import FC, FEMUR, LTC, MTC, TIBIA
from kneecart.learning.folding import fold, unfold
from kneecart.learning.tiles import OVERLAP, plan_tiles
from kneecart.methods.auto.patches import COARSE
from kneecart.methods.auto.postprocessing import postprocess
from kneecart.simulate.scans import Protocol, simulate_scan

GOOD = [0.96, 0.84, 0.96, 0.8, 0.8, 0.9, 0.8]


def test_tiles_cover_a_joint_once_with_context_and_follow_its_shafts():
    wanted = np.zeros((160, 100, 80), bool)
    wanted[10:150, 40:60, 30:50] = wanted[60:100, 10:90, 10:70] = True
    tiles, count = plan_tiles(wanted), np.zeros(wanted.shape, int)
    slices = np.indices(wanted.shape)[0]
    for tile in tiles:
        count[tile.kept] += 1
        assert np.array_equal(slices[tile.shown][tile.rows], slices[tile.kept])
        assert tile.rows.start == min(OVERLAP, tile.kept[0].start)
        assert not any(side % 4 for side in wanted[tile.shown].shape)
    assert (count.max(), count[wanted].min()) == (1, 1)
    assert sum(tile.size for tile in tiles) < 0.5 * wanted.size


def codes(result):
    return [finding.code for finding in result.findings]


def test_a_simulated_knee_is_segmented_on_its_own_grid(knee, segmented):
    assert (dice_by_label(segmented.labels.array, knee[1].array) > GOOD).all()
    assert dice_by_label(segmented.labels.array, knee[1].array, [8, 9]).min() > 0.6  # invented
    assert np.array_equal(segmented.labels.affine, knee[0].affine)
    assert (segmented.side, segmented.side_source, codes(segmented)) == ("right", "anatomy", [])


def test_axis_order_mirroring_and_intensity_scale_change_nothing(knee, segmented):
    mirrored = Volume(knee[0].array * np.float32(0.001), MIRROR @ knee[0].affine)
    result = kneecart.segment(Volume.from_sitk(sitk.DICOMOrient(mirrored.to_sitk(), "PIR")))
    assert result.side == "left"
    back = resample(result.labels, mirrored.grid, nearest=True)
    assert dice_by_label(back.array, segmented.labels.array).min() > 0.99


def test_outliers_nans_an_offset_and_padding_change_little(knee, segmented):
    values = np.pad(knee[0].array * np.float32(1000), 20)
    values[25, 25, 25], values[30, :9, 30] = 1e15, np.nan
    affine = knee[0].affine.copy()
    affine[:3, 3] = knee[0].grid.points([-20, -20, -20])
    result = kneecart.segment(Volume(values - 5e5, affine))
    assert (
        dice_by_label(result.labels.array[20:-20, 20:-20, 20:-20], segmented.labels.array).min()
        > 0.93
    )
    assert codes(result) == ["not-numbers"]


def test_a_steeply_oblique_scan_is_segmented(knee):
    axes = Rotation.from_euler("zx", [40, 15], degrees=True).as_matrix()
    grid = Grid.covering(knee[0].grid.corners, 0.8, axes)
    result = kneecart.segment(resample(knee[0], grid))
    truth = resample(knee[1], grid, nearest=True)
    assert (dice_by_label(result.labels.array, truth.array) > np.subtract(GOOD, 0.08)).all()


@pytest.mark.parametrize("degrees", [(40, 0, 0), (0, 0, -44), (20, 0, 80)])
def test_the_angle_at_which_the_leg_lies_changes_no_voxel(knee, segmented, degrees):
    turn = nearest_rotation(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix())
    result = kneecart.segment(knee[0].moved(turn))
    assert (result.side, codes(result)) == ("right", [])
    assert dice_by_label(result.labels.array, segmented.labels.array, range(1, 10)).min() > 0.99


def test_a_turned_left_knee_is_measured_alike_and_its_maps_lie_on_it(segmented):
    turn = nearest_rotation(Rotation.from_euler("xz", [45, -50], degrees=True).as_matrix()) @ MIRROR
    labels = segmented.labels.moved(turn)
    plain, turned = kneecart.measure(segmented.labels), kneecart.measure(labels)
    assert turned.side == "left"
    for region in ("MT", "LT", "P", "cMF", "cLF"):
        expected = plain.values[region]["ThCtAB"]
        assert turned.values[region]["ThCtAB"] == pytest.approx(expected, abs=0.04)
    centre = turned.surfaces()["MT"][0].vertices.mean(0)
    assert np.linalg.norm(centre - labels.points_of(MTC).mean(0)) < 3


def test_a_coils_slope_changes_next_to_nothing(knee, segmented):
    gain = 3.0 ** (positions(knee[0].grid) @ [0.3, 0.9, 0.3] / 100)
    result = kneecart.segment(knee[0].with_array(knee[0].array * gain))
    assert dice_by_label(result.labels.array, segmented.labels.array).min() > 0.96


def test_a_hole_filled_with_fluid_is_left_open(knee, segmented):
    points = positions(knee[0].grid)
    hole = (knee[1].array == LTC) & (
        np.linalg.norm(points - knee[1].points_of(LTC).mean(0), axis=-1) < 7
    )
    fluid = 1.6 * np.percentile(knee[0].array[hole], 65)
    labels = kneecart.segment(knee[0].with_array(np.where(hole, fluid, knee[0].array))).labels.array
    assert (labels[hole] == LTC).mean() < 0.25
    assert dice_by_label(labels * ~hole, segmented.labels.array * ~hole).min() > 0.9


def test_a_given_side_overrides_the_anatomy_and_disagreement_is_reported(knee, segmented):
    result = kneecart.segment(Scan(knee[0], "right"), side="left", settings={"probabilities": True})
    assert codes(result) == ["side-anatomy-disagrees", "side-header-disagrees"]
    assert dice_by_label(result.labels.array == MTC, segmented.labels.array == LTC, [1]) > 0.9
    probable = result.extras.probabilities["FC"].array > 0.5
    assert dice_by_label(probable, result.labels.array == FC, [1]) > 0.95


def test_a_knee_whose_femur_rests_on_bare_tibia_is_segmented_and_that_is_reported():
    tibia = mean_knee().shapes[TIBIA]
    bone, covered = tibia.bone.stored, tibia.covered.stored
    medial = bone.grid.points([[0, 0, i] for i in range(bone.array.shape[2])])[:, 0] > 0
    raised = Field(bone.with_array(np.where(medial, covered.array, bone.array)))
    anatomy = Anatomy(mean_knee().shapes | {TIBIA: replace(tibia, bone=raised)})
    protocol = Protocol(
        voxel=(0.55, 0.55, 1.2), field_of_view=(95, 115, 100), wear=0, oddities=False
    )
    image, labels = simulate_scan(anatomy, 7, protocol)
    result = kneecart.segment(image)
    assert {"missing-MTC", "small-MTC", "narrow-MTC"} & set(codes(result))
    assert dice_by_label(result.labels.array, labels.array, [FEMUR, FC, TIBIA, LTC]).min() > 0.75


@pytest.mark.parametrize("factor", [0.4, 1.6])
def test_meniscus_or_fluid_in_the_place_of_a_plate_is_reported(knee, factor):
    filling = factor * np.median(knee[0].array[knee[1].array == FC])
    image = knee[0].with_array(np.where(knee[1].array == MTC, filling, knee[0].array))
    result = kneecart.segment(image)
    assert {"missing-MTC", "small-MTC", "signal-MTC"} & set(codes(result))
    bare = kneecart.measure(result).values["MT"]["dABp"]
    assert bare is None or bare > 60


def test_cartilage_cut_off_by_the_scan_is_reported(knee):
    cut = knee[0].crop((slice(None), slice(None), slice(None, 63)))
    assert {"cut-off-FC", "cut-off-MTC"} <= set(codes(kneecart.segment(cut)))


def test_two_knees_are_refused(knee):
    both = knee[0].with_array(np.concatenate([knee[0].array, knee[0].array[..., ::-1]], 2))
    with pytest.raises(KneeCartError, match="two knees"):
        kneecart.segment(both)


def test_a_scan_without_fat_suppression_gives_bones_and_says_why_no_cartilage():
    image, labels = simulate_scan(
        mean_knee(), 1, Protocol("unsuppressed", (0.9, 0.9, 1.5), oddities=False)
    )
    result = kneecart.segment(image)
    assert (result.structures, "not-fat-suppressed" in codes(result)) == ((1, 3, 6), True)
    assert dice_by_label(result.labels.array, labels.array, [FEMUR, TIBIA]).min() > 0.93
    measured = kneecart.measure(result)
    assert "not-fat-suppressed" in codes(measured)
    assert not any(value is not None for row in measured.values.values() for value in row.values())
    with pytest.raises(KneeCartError, match="not fat-suppressed"):
        kneecart.segment(image, method="bci")


@pytest.mark.parametrize(
    "stored",
    [
        lambda a: (a / a.max() * 255).astype(np.uint8),
        lambda a: a - np.int16(900),
        lambda a: np.where(a == a.max(), 1e9, a),
    ],
    ids=["8-bit", "signed", "outlier"],
)
def test_the_voxels_type_changes_next_to_nothing(knee, segmented, stored):
    result = kneecart.segment(knee[0].with_array(stored(knee[0].array)))
    assert dice_by_label(result.labels.array, segmented.labels.array).min() > 0.97


@pytest.mark.parametrize("voxel", [(0.6, 1.5, 0.6), (1.5, 0.6, 0.6)], ids=["coronal", "axial"])
def test_slices_may_lie_in_any_plane_of_a_wide_field(voxel):
    protocol = Protocol(voxel=voxel, field_of_view=(170, 130, 130), wear=0, oddities=False)
    image, labels = simulate_scan(mean_knee(), 7, protocol)
    assert (
        dice_by_label(kneecart.segment(image).labels.array, labels.array) > np.subtract(GOOD, 0.05)
    ).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda v: v.with_array(np.random.default_rng(0).random(v.array.shape)), "only noise"),
        (lambda v: v.with_array(np.full(v.array.shape, 7)), "constant"),
        (lambda v: v.with_array(np.full(v.array.shape, np.nan)), "not numbers"),
        (lambda v: v.with_array(v.array[:, :, 40:41]), "only one slice"),
        (lambda v: v.with_array(np.sin(np.indices(v.array.shape) / 9).prod(0)), "No knee"),
        (lambda v: v.with_array(v.array[105:]), "No knee"),
        (lambda v: v.with_array(v.array[::-1]), "is upside down\\."),
        (lambda v: v.with_array(v.array[:, ::-1]), "is back to front"),
        (lambda v: Volume(v.array, np.diag([1e-3, 1e-3, 1e-3, 1]) @ v.affine), "millimetres"),
        (lambda v: Volume(v.array.repeat(2, 0).repeat(2, 1), np.eye(4)), "voxel size"),
        (lambda v: Volume(v.array, np.diag([0.5, 0.5, 0.5, 1]) @ v.affine), "voxel size"),
    ],
)
def test_what_is_no_knee_scan_is_refused_with_the_cause(knee, change, cause):
    with pytest.raises(KneeCartError, match=cause):
        kneecart.segment(change(knee[0]))


def test_the_progress_callback_can_cancel(knee):
    shares = []

    def progress(share, message):
        shares.append(share)
        if share > 0.15:
            raise Cancelled

    with pytest.raises(Cancelled):
        kneecart.segment(knee[0], progress=progress)
    assert shares == sorted(shares)


def test_folding_puts_each_block_in_the_channels():
    array = np.arange(2 * 4 * 6 * 8).reshape(2, 4, 6, 8)
    assert np.array_equal(fold(array)[8:, 1, 2, 3], array[1, 2:4, 4:6, 6:8].ravel())
    assert np.array_equal(unfold(fold(array)), array)


def test_postprocessing_fills_cysts_and_drops_strays_but_leaves_a_defect_open():
    truth = np.zeros((30, 30, 30), int)
    truth[8:, 5:20, 5:20] = 1
    truth[6:8, 5:20, 5:20] = 2
    truth[6:8, 10:13, 10:13] = 0
    drawn = truth.copy()
    drawn[15:18, 10:13, 10:13], drawn[27:, 10:13, 10:13], drawn[22, 9, 9] = 0, 0, 2
    drawn[1:4, 24:28, 24:28], drawn[10:14, 24:28, 24:28] = 1, 2
    probabilities = np.moveaxis(np.eye(7, dtype=np.uint8)[drawn], -1, 0) * 255
    postprocess(ClassMaps(probabilities, np.eye(4), COARSE.classes), 5)
    assert np.array_equal(probabilities.argmax(0), truth)
