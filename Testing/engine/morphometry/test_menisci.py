import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import REAL, Page, needs_shared, oblique_grid, positions

import kneecart
from kneecart.image.masks import crop_to_mask
from kneecart.image.orientation import MIRROR
from kneecart.image.resample import resample
from kneecart.image.volume import Grid, Volume
from kneecart.io.label_files import read_labels
from kneecart.labels.structures import LM, LTC, MENISCI, MM, MTC, TIBIA
from kneecart.morphometry.knee import MeasurableKnee
from kneecart.morphometry.menisci.mapping import MeniscusMap
from kneecart.morphometry.menisci.measuring import measure_menisci
from kneecart.morphometry.menisci.plateau import TibialPlate
from kneecart.progress import silent
from kneecart.shape.pose import transform_points
from kneecart.shape.surfaces import isosurface

RADIUS, INNER, OPENING = 18, 11, 140
"""Of the round plate and of the ring's inner edge in mm, and where the horns end in degrees."""


@pytest.fixture(scope="module")
def disc():
    """A flat, round plate about the origin."""
    grid = Grid.around([0.1, 0.2, 0.05], (4, 70, 70), 0.7)
    mesh = isosurface(Volume(-positions(grid)[..., 2], grid.affine), 0)
    inside = np.clip(RADIUS + 0.5 - np.hypot(*mesh.vertices.T[:2]), 0, 1)
    return TibialPlate.of(mesh, np.eye(4), 2 * RADIUS, inside, inside)


def ring(grid, outer, crests=(5, 4, 7), gap=0):
    """An open ring with a wedge's cross-section, 2 mm over the plate, and each part's crest."""
    x, y, z = np.moveaxis(positions(grid), -1, 0)
    radius, angle = np.hypot(x, y), np.degrees(np.arctan2(y, x))
    crest = np.interp(angle, [-60, -45, 45, 60], np.repeat(crests, [1, 2, 1]))
    wedge = (z > 2) & (z < 2 + crest * (radius - INNER) / (outer - INNER)) & (radius < outer)
    return Volume(wedge & (gap <= np.abs(angle)) & (np.abs(angle) < OPENING), grid.affine)


@pytest.mark.parametrize(("seed", "outer"), [(0, 21.5), (1, 18.0), (2, 16.5)])
def test_a_wedge_ring_on_a_disc_has_its_analytic_measures(disc, seed, outer):
    grid = oblique_grid((70, 130, 130), (0.7, 0.36, 0.36), seed)
    values = MeniscusMap.of(ring(grid, outer), disc).values()
    covered = (min(outer, RADIUS) ** 2 - INNER**2) / RADIUS**2 * OPENING / 180
    assert values["extrusion"] == pytest.approx(outer - RADIUS, abs=0.25)
    assert values["coverage"] == pytest.approx(100 * covered, abs=3)
    heights = [values[f"height_{part}"] for part in ("anterior", "body", "posterior")]
    assert heights == pytest.approx([5, 4, 7], abs=0.6)


def test_a_ring_without_its_body_has_no_extrusion_and_no_height_there(disc):
    mapped = MeniscusMap.of(ring(oblique_grid((96,) * 3, 0.5), 20, gap=50), disc)
    assert mapped.extrusion is None
    assert mapped.part_heights == pytest.approx({"anterior": 5, "body": 0, "posterior": 7}, abs=0.6)


def only(labels, *kept):
    return labels.with_array(labels.array * np.isin(labels.array, kept))


@pytest.fixture(scope="module")
def plateau(knee):
    """The tibia with all that lies on it, which is quick to measure."""
    return only(knee[1], TIBIA, MTC, LTC, *MENISCI)


@pytest.fixture(scope="module")
def measured(plateau):
    return kneecart.measure(plateau)


@pytest.fixture(scope="module")
def measure_again(plateau, measured):
    """Measure other menisci on the tibia that is fitted already."""
    fitted = MeasurableKnee.of(plateau, silent)

    def measure(array, withheld=()):
        labels = plateau.with_array(array)
        return measure_menisci(replace(fitted, labels=labels), {}, withheld)

    return measure


def given(values):
    return [name for name, value in values.items() if value is not None]


def test_a_knees_menisci_have_usual_measures_and_volumes_are_voxel_sums(plateau, measured):
    for label, key in ((MM, "MM"), (LM, "LM")):
        values = measured.values[key]
        assert values["V"] == pytest.approx((plateau.array == label).sum() * 0.7 * 0.7 * 1.2)
        assert (-3 < values["extrusion"] < 4, 30 < values["coverage"] < 75) == (True, True)
        columns = (plateau.array == label).sum(0) * 0.7
        tallest = np.sort(columns.ravel())[-10]  # the crest is smoothed
        assert max(measured.menisci[label].part_heights.values()) == pytest.approx(tallest, abs=1.4)


def test_moving_both_menisci_medially_extrudes_one_and_draws_the_other_in(plateau, measure_again):
    menisci = only(plateau, *MENISCI).array
    before, after = (
        measure_again(np.roll(menisci, shift, axis=2)).values for shift in (0, 2)
    )  # fmt: skip
    changes = [after[key]["extrusion"] - before[key]["extrusion"] for key in ("MM", "LM")]
    assert changes == pytest.approx([2.4, -2.4], abs=0.15)
    assert after["MM"]["coverage"] < before["MM"]["coverage"] - 5


@pytest.mark.parametrize("lost", [5, 100])
def test_cartilage_lost_from_the_outer_margin_is_no_extrusion(plateau, measured, lost):
    x, plates = positions(plateau.grid)[..., 0], np.isin(plateau.array, (MTC, LTC))
    gone = plates & ((x > x[plates].max() - lost) | (x < x[plates].min() + lost))
    values = kneecart.measure(plateau.with_array(plateau.array * ~gone)).values
    for key in ("MM", "LM"):
        assert values[key]["extrusion"] == pytest.approx(measured.values[key]["extrusion"], abs=0.1)
        assert values[key]["coverage"] == pytest.approx(measured.values[key]["coverage"], abs=4)


def test_a_left_knee_that_lies_askew_gives_the_same_without_its_femur(plateau, measured):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([45, -25, 30], degrees=True).as_matrix()
    left = kneecart.measure(plateau.moved(turn @ MIRROR))
    assert left.side == "left"
    for key in ("MM", "LM"):
        assert left.values[key] == pytest.approx(measured.values[key], rel=0.02, abs=0.15)


def test_specks_and_a_stray_piece_count_only_in_the_volume(plateau, measure_again):
    labels, edge = plateau.array.copy(), np.argwhere(plateau.array == MM)
    k, j, i = edge[edge[:, 2].argmax()]
    labels[k : k + 2, j - 5 : j + 5, i + 3] = MM
    labels[-12:-4, j - 4 : j + 4, i - 3 : i] = MM
    clean, littered = (measure_again(array).values["MM"] for array in (plateau.array, labels))
    assert littered.pop("V") > clean.pop("V") + 100
    assert littered == pytest.approx(clean)


def test_a_missing_torn_or_doubtful_meniscus_says_so(plateau, measured, measure_again):
    plate = measured.menisci[MM].plate
    backwards = transform_points(np.linalg.inv(plate.frame), positions(plateau.grid))[..., 1]
    torn = measure_again(plateau.array * (plateau.array == MM) * (np.abs(backwards) > 7))
    assert [finding.code for finding in torn.findings] == ["no-body-MM", "missing-LM"]
    assert (torn.values["MM"]["extrusion"], given(torn.values["LM"])) == (None, [])
    assert 10 < torn.values["MM"]["coverage"] < measured.values["MM"]["coverage"] - 3
    in_doubt = kneecart.Finding(kneecart.FindingKind.WITHHELD, "", LTC, ("LT", "cLT"), True)
    doubtful = measure_again(plateau.array, [in_doubt])
    assert [finding.code for finding in doubtful.findings] == ["withheld-LM"]
    assert (len(given(doubtful.values["MM"])), given(doubtful.values["LM"])) == (6, [])


@pytest.mark.parametrize(
    ("change", "code", "left"),
    [
        (lambda v: v.crop(np.s_[:, :, ::3]), "thick-slices-MM", ["V"]),
        (lambda v: only(v, *MENISCI), "no-tibia", ["V"]),
        (lambda v: v.crop(np.s_[:, :, :66]), "cut-off-MM", []),
    ],
)
def test_what_cannot_be_measured_is_empty_with_its_reason(plateau, change, code, left):
    result = kneecart.measure(change(plateau), side="right")
    assert code in [finding.code for finding in result.findings if finding.withholds]
    assert given(result.values["MM"]) == left


@pytest.mark.parametrize("length", [13, 15, 18, 25])
def test_a_tibia_that_ends_close_under_its_shoulder_gives_no_wrong_extrusion(
    plateau, measured, length
):
    below = positions(plateau.grid)[..., 2] < plateau.points_of(TIBIA)[:, 2].max() - length
    short = only(
        plateau.with_array(plateau.array * ~(below & (plateau.array == TIBIA))), TIBIA, *MENISCI
    )
    result = kneecart.measure(short)
    for label, key in ((MM, "MM"), (LM, "LM")):
        if result.values[key]["extrusion"] is None:
            assert length < 25
            assert {f.code for f in result.findings} & {f"cut-off-{key}", "no-fit-tibia"}
        else:
            expected = measured.menisci[label].extrusion
            assert result.values[key]["extrusion"] == pytest.approx(expected, abs=0.5)


def test_the_tables_and_reports_of_a_visit_and_of_a_change_have_them(plateau, measured, tmp_path):
    shifted = np.roll(plateau.array == MM, 2, axis=2) & np.isin(plateau.array, (0, MM))
    later = np.where(shifted, MM, plateau.array * (plateau.array != MM)).astype(np.uint8)
    kneecart.compare(plateau, plateau.with_array(later)).save(tmp_path, meshes=False)
    with (tmp_path / "change.csv").open(encoding="utf-8") as file:
        rows = {(row["region"], row["measure"]): row for row in csv.DictReader(file)}
    changes = [float(rows[key, "extrusion"]["change"]) for key in ("MM", "LM")]
    assert changes == pytest.approx([2.4, 0], abs=0.15)
    assert "height_posterior" in Page(tmp_path / "change.html").text
    measured.save(tmp_path, meshes=False)
    page = Page(tmp_path / "report.html")
    assert f"{measured.values['LM']['coverage']:.1f}" in page.text
    assert "The menisci from above" in [tag.get("alt") for _, tag in page.tags]


@needs_shared
def test_a_real_knee_agrees_with_pymskt_and_with_itself_turned():
    labels = read_labels(REAL / "pymskt_labels.nrrd", "2=MTC,3=LTC,6=tibia,9=LM,10=MM").volume
    labels = crop_to_mask(labels, 4)
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([12, 10, 12.5], degrees=True).as_matrix()
    grid = Grid.covering(labels.moved(turn).grid.corners, 0.5)
    plain, turned = (
        kneecart.measure(volume).values
        for volume in (labels, resample(labels.moved(turn), grid, nearest=True))
    )
    for key, extrusion, coverage in (("MM", 3.89, 39.9), ("LM", -0.47, 59.4)):
        assert plain[key]["extrusion"] == pytest.approx(extrusion, abs=1)
        assert plain[key]["coverage"] == pytest.approx(coverage, abs=8)
        assert turned[key]["extrusion"] == pytest.approx(plain[key]["extrusion"], abs=0.3)
