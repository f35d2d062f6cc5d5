"""The correction on a phantom: a ball with its cartilage, over a flat bone with its own."""

import numpy as np
import pytest
from scipy import ndimage
from support import oblique_grid, positions

from kneecart import KneeCartError
from kneecart.image.volume import Grid, Volume
from kneecart.labels.correction.correcting import correct_at, correct_labels
from kneecart.labels.correction.points import Point, is_met, numbered_points, report_missed_points
from kneecart.labels.structures import FC, FEMUR, LTC, MM, MTC, TIBIA

BALL, THICKNESS = 22.0, 2.5
TOP = np.array([0, 0, BALL + THICKNESS])  # the ball's centre; its cartilage's lowest point is 0
GRIDS = {
    "fine": Grid.around([0.1, 0.1, 0.1], (56, 84, 48), (0.45, 0.45, 0.8)),
    "oblique": oblique_grid((44, 70, 70), (0.8, 0.5, 0.5), 3),
    "thick": Grid.around([0, 0.1, 0.1], (56, 84, 13), (0.45, 0.45, 3.0)),
}


def phantom(grid, gap=3.0, extra=lambda across: 0):
    """Labels, with `extra` mm more cartilage on the ball by the distance from its axis."""
    places = positions(grid)
    radius, across = np.linalg.norm(places - TOP, axis=-1), np.hypot(*places[..., :2].T).T
    z = places[..., 2]
    labels = np.select(
        [radius < BALL, radius < BALL + THICKNESS + extra(across), z < -gap - 2, z < -gap],
        [FEMUR, FC, TIBIA, MTC],
    )
    return Volume(labels.astype(np.uint8), grid.affine)


def scan_of(labels, fluid=1.7):
    greys = np.array([fluid, 0.15, 1, 0.15, 1, 1, 0, 0, 0.3])[labels.array]
    noise = np.random.default_rng(0).normal(0, 0.08, greys.shape)
    return labels.with_array(
        300 * (ndimage.gaussian_filter(greys, 0.3 / labels.grid.spacing) + noise)
    )


def within(radius, mm):
    return lambda across: mm * (across < radius)


def corrected(wrong, truth, *points, fluid=1.7):
    points = [Point(kind, np.array(place, float)) for kind, place in points]
    result = correct_labels(wrong, scan_of(truth, fluid), points)[0]
    assert report_missed_points(result, points) == ()
    return result


def shares(wrong, result, truth):
    """How much of the error is mended and how much is new, as shares of the error."""
    before, after = wrong.array != truth.array, result.array != truth.array
    return (before & ~after).sum() / before.sum(), (after & ~before).sum() / before.sum()


def assert_mended(wrong, result, truth, least=0.8, most=0.25):
    mended, spoilt = shares(wrong, result, truth)
    assert (mended > least, spoilt < most) == (True, True), (mended, spoilt)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("mm", [-THICKNESS, -1.3, 1.5])
def test_one_point_mends_a_hole_a_dent_or_a_bump_of_8_mm(grid, mm):
    truth, wrong = phantom(GRIDS[grid]), phantom(GRIDS[grid], extra=within(4, mm))
    assert_mended(wrong, corrected(wrong, truth, ("surface", [0, 0, 0])), truth)


@pytest.mark.parametrize("fluid", [0.3, 1.0])
def test_dark_fluid_and_none_to_be_seen_do_too(fluid):
    truth, wrong = phantom(GRIDS["fine"]), phantom(GRIDS["fine"], extra=within(4, -1.3))
    assert_mended(wrong, corrected(wrong, truth, ("surface", [0, 0, 0]), fluid=fluid), truth)


@pytest.mark.parametrize(("radius", "most"), [(2.5, 0.6), (6.5, 0.1)])  # its wall is smoothed
def test_the_scan_decides_how_far_a_painted_over_pit_reaches(radius, most):
    truth, wrong = phantom(GRIDS["fine"], extra=within(radius, -1.4)), phantom(GRIDS["fine"])
    assert_mended(wrong, corrected(wrong, truth, ("surface", [0, 0, 1.4])), truth, 0.75, most)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("radius", [2.5, 7])
def test_a_bare_patch_ends_at_the_rim_that_the_scan_shows(grid, radius):
    truth, wrong = phantom(GRIDS[grid], extra=within(radius, -THICKNESS)), phantom(GRIDS[grid])
    assert_mended(wrong, corrected(wrong, truth, ("bare", [0, 1, THICKNESS])), truth)


@pytest.mark.parametrize("mm", [-1.5, 1.2])
def test_a_bone_point_moves_the_bone_and_leaves_the_cartilages_surface(mm):
    truth = phantom(GRIDS["oblique"])
    places = positions(truth.grid)
    moved = np.hypot(*places[..., :2].T).T < 4
    bone = np.linalg.norm(places - TOP, axis=-1) < BALL + mm
    moved &= np.isin(truth.array, (FEMUR, FC))
    wrong = truth.with_array(np.where(moved, np.where(bone, FEMUR, FC), truth.array).astype("u1"))
    result = corrected(wrong, truth, ("bone", [0, 0, THICKNESS]))
    assert_mended(wrong, result, truth)
    assert np.array_equal(result.array > 0, truth.array > 0)


@pytest.mark.parametrize("gap", [0, 0.7])
def test_a_dent_is_mended_though_the_opposite_plate_is_nearer(gap):
    truth, wrong = (phantom(GRIDS["fine"], gap, within(4, mm)) for mm in (0, -1.6))
    result = corrected(wrong, truth, ("surface", [0, 0, 0]))
    assert_mended(wrong, result, truth)
    assert np.array_equal(result.array == MTC, truth.array == MTC)


@pytest.mark.parametrize("fluid", [0.3, 1.7])
@pytest.mark.parametrize(("gap", "radius"), [(0.8, 6.5), (0.8, 11), (1.5, 11)])
def test_the_opposite_plate_does_not_cross_the_fluid_to_a_point_over_a_wide_hole(
    gap, radius, fluid
):
    truth, wrong = (phantom(GRIDS["fine"], gap, within(radius, mm)) for mm in (0, -THICKNESS))
    result = corrected(wrong, truth, ("surface", [0, 0, 0]), fluid=fluid)
    assert np.array_equal(result.array == MTC, truth.array == MTC)
    assert (result.array == FC).sum() > (wrong.array == FC).sum() + 200


def test_a_bare_point_on_a_film_does_not_strip_all_thin_cartilage_around_it():
    thin = phantom(GRIDS["fine"], extra=lambda across: -1.7 * (across < 9))
    result = corrected(thin, thin, ("bare", [0, 0, 2.1]), fluid=0.15)
    gone = positions(thin.grid)[result.array != thin.array]
    assert 2 < np.hypot(*gone[:, :2].T).max() < 6


def test_two_plates_that_touch_move_together():
    truth, wrong = (phantom(GRIDS["fine"], 0, within(4, mm)) for mm in (0, 1.3))
    assert_mended(wrong, corrected(wrong, truth, ("surface", [0, 0, 0])), truth, 0.7)


@pytest.mark.parametrize("other", [MM, 77])
def test_cartilage_grows_neither_into_a_meniscus_or_a_strange_segment_nor_past_it(other):
    labels = phantom(GRIDS["fine"], 6)
    places = positions(labels.grid)
    wedge = (labels.array == 0) & (places[..., 0] > 1.5) & (places[..., 2] > -0.9)
    labels.array[wedge] = other
    result = corrected(labels, phantom(labels.grid, 6, within(9, 2)), ("surface", [-1, 0, -2]))
    assert (result.array[wedge] == other).all()
    assert not (result.array != labels.array)[places[..., 0] > 2.5].any()


def test_a_point_over_bare_bone_lays_cartilage_as_far_as_the_scan_shows_it():
    truth = phantom(GRIDS["fine"])
    places = positions(truth.grid)
    truth.array[(truth.array == MTC) & (np.hypot(*places[..., :2].T).T > 6)] = 0
    truth.array[(truth.array == 0) & (places[..., 2] < -3) & (places[..., 0] > 13)] = MM
    wrong = truth.with_array(truth.array * (truth.array != MTC))
    result = corrected(wrong, truth, ("surface", [0, 0, -3]))
    assert_mended(wrong, result, truth, 0.6, 0.35)
    assert not (result.array == LTC).any()


@pytest.mark.parametrize(
    ("point", "extra"),
    [(("surface", [0, 0, 0]), -THICKNESS), (("surface", [0, 0, 0]), 1.5), (("bare", [0, 0, 2]), 0)],
)
def test_a_mask_without_bones_is_corrected_alike(point, extra):
    grid = Grid.around([0.1, 0.1, 8], (70, 100, 48), (0.45, 0.45, 0.8))
    truth = phantom(grid, extra=within(4, -THICKNESS * (point[0] == "bare")))
    wrong = phantom(grid, extra=within(4, extra))
    bones = np.isin(truth.array, (FEMUR, TIBIA))
    wrong.array[bones] = 0
    result = corrected(wrong, truth, point)
    assert_mended(wrong, result, truth.with_array(truth.array * ~bones))


@pytest.mark.parametrize("seed", range(3))
def test_points_close_together_all_hold_and_nothing_beyond_12_mm_changes(seed):
    rng, labels = np.random.default_rng(seed), phantom(GRIDS["oblique"], 6)
    scan, points = scan_of(labels), []
    for n, (x, y) in enumerate(rng.permutation([(0, 0), (3, 0), (0, 3), (-3, -1), (4, 4)])):
        outwards = np.array([x, y, 0] - TOP) / np.linalg.norm([x, y, 0] - TOP)
        height = 0 if n == 2 else THICKNESS + rng.choice([-1.2, 1.5])
        points.append(Point("bare" if n == 2 else "surface", TOP + (BALL + height) * outwards))
        change = correct_at(labels, scan, points[-1], points[:-1])
        assert np.array_equal(labels.array[change.box], change.old)
        changed = labels.grid.crop(change.box).points(np.argwhere(change.old != change.new))
        assert np.linalg.norm(changed - points[-1].position, axis=1).max(initial=0) <= 12
        labels.array[change.box] = change.new
        assert [is_met(labels, point) for point in points] == [True] * len(points)
    above = points[2].position + 0.7 * (points[2].position - TOP) / BALL
    assert labels.array[tuple(labels.grid.indices(above).round().astype(int))] == 0


def test_a_point_on_the_outline_changes_nothing_and_a_hand_edit_nearby_survives():
    truth = phantom(GRIDS["fine"])
    assert correct_at(truth, scan_of(truth), Point("surface", np.zeros(3))).structures == ()
    wrong = phantom(truth.grid, extra=within(3, -1.3))
    edit = (np.linalg.norm(positions(truth.grid) - [0, 8.5, 1], axis=-1) < 2) & (truth.array == FC)
    wrong.array[edit] = 0
    assert not corrected(wrong, truth, ("surface", [0, 0, 0])).array[edit].any()


def test_the_scan_may_have_another_grid_and_values_that_are_no_numbers():
    truth, wrong = phantom(GRIDS["fine"], extra=within(6, -THICKNESS)), phantom(GRIDS["fine"])
    scan = scan_of(phantom(GRIDS["oblique"], extra=within(6, -THICKNESS)))
    scan.array[::9, ::9, ::9] = np.nan
    result = correct_labels(wrong, scan, [Point("bare", np.array([0, 0, 2.0]))])[0]
    assert_mended(wrong, result, truth)


def test_a_point_out_of_reach_or_inside_the_bone_is_refused():
    labels = phantom(Grid.around([0, 0, 10], (60, 40, 40), 1))
    scan = scan_of(labels)
    for kind, place in (("surface", [0, 0, 22]), ("bone", [0, 0, 22]), ("bare", [0, 0, 99])):
        with pytest.raises(KneeCartError, match="out of reach"):
            correct_at(labels, scan, Point(kind, np.array(place, float)))
    with pytest.raises(KneeCartError, match="inside the femur"):
        correct_at(labels, scan, Point("surface", np.array([0, 0, 6.0])))


def test_of_two_points_at_one_place_the_later_holds_and_the_earlier_is_reported():
    labels = phantom(GRIDS["fine"], 6)
    points = numbered_points("surface", np.array([[0, 0, -1.5], [0, 0.2, 1]]))
    result = correct_labels(labels, scan_of(labels), points)[0]
    assert "miss surface point 1." in report_missed_points(result, points)[0].message
