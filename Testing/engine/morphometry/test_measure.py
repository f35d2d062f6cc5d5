import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import REAL, SHARED, Page, needs_shared, positions, run

import kneecart
from kneecart import KneeCartError, Severity
from kneecart.image.masks import distance_to
from kneecart.image.orientation import MIRROR
from kneecart.image.resample import resample
from kneecart.image.volume import Grid, Volume
from kneecart.io.images import write_volume
from kneecart.io.label_files import read_labels
from kneecart.labels.compartments import upright_labels
from kneecart.labels.structures import FC, LTC, MENISCI, MTC, PATELLA, PC, PLATES
from kneecart.morphometry.regions import PLATE_REGION, SUBREGIONS, UNDIVIDED_REGIONS, region_number
from kneecart.workflows.sample import sample_knee

LABELS = SHARED / "data" / "labels"
SIXTEEN = [name for name in UNDIVIDED_REGIONS if name not in ("TrF", "pMF", "pLF", "P")]


@pytest.fixture(scope="module")
def measured(knee):
    return kneecart.measure(knee[1])


def centre(result, plate, region):
    ground = result.maps[plate].subchondral
    return np.average(
        ground.mesh.vertices, 0, ground.extent * (ground.layout.regions == region_number(region))
    )


def test_volumes_are_voxel_sums_and_regions_add_up(knee, measured):
    values = measured.values
    assert len(SIXTEEN) == 16
    for plate, name in PLATE_REGION.items():
        assert values[name]["VC"] == pytest.approx(
            (knee[1].array == plate).sum() * knee[1].grid.voxel_volume
        )
        assert values[name]["dABp"] < 3
    for whole, parts in {
        "FC": ["TrF", "cMF", "cLF", "pMF", "pLF"],
        "MT": SUBREGIONS[MTC],
        "cLF": ["ccLF", "ecLF", "icLF"],
    }.items():
        for measure in ("VC", "tAB", "AC"):
            assert sum(values[part][measure] for part in parts) == pytest.approx(
                values[whole][measure]
            )
    assert values["cMT"]["tAB"] / values["MT"]["tAB"] == pytest.approx(0.2, abs=0.01)
    assert values["ecMF"]["tAB"] / values["cMF"]["tAB"] == pytest.approx(1 / 3, abs=0.01)
    assert values["MFTC"]["ThCtAB"] == values["MT"]["ThCtAB"] + values["cMF"]["ThCtAB"]


def test_menisci_change_no_measure_of_the_cartilage(knee, measured):
    menisci = np.isin(knee[1].array, MENISCI)
    assert menisci.any()
    without = kneecart.measure(knee[1].with_array(knee[1].array * ~menisci))
    of_cartilage = [
        [row for row in result.rows() if row[0] not in ("MM", "LM")]
        for result in (without, measured)
    ]
    assert (of_cartilage[0], without.findings) == (of_cartilage[1], measured.findings)
    assert {*without.values["MM"].values(), *without.values["LM"].values()} == {None}


def test_a_measurement_prints_as_its_plates_and_findings(measured):
    gap = kneecart.Finding(kneecart.FindingKind.GAP, "Check the bone.", MTC)
    title, header, *plates, findings = repr(replace(measured, findings=(gap,))).splitlines()
    assert (title, findings) == ("Measurement of 'knee': a right knee", "Findings: gap-MTC")
    assert header.split()[::2] == ["VC", "tAB", "dABp", "ThCtAB"]
    assert [line.split()[0] for line in plates] == ["FC", "MT", "LT", "P"]
    assert float(plates[1].split()[-1]) == pytest.approx(measured.values["MT"]["ThCtAB"], abs=0.005)


def test_regions_lie_where_their_names_say(measured):
    lateral_to_medial = {
        FC: ["ecLF", "ccLF", "icLF", "icMF", "ccMF", "ecMF"],
        LTC: ["eLT", "cLT", "iLT"],
        MTC: ["iMT", "cMT", "eMT"],
    }
    front_to_back = {
        FC: ["TrF", "ccMF", "pMF"],
        LTC: ["aLT", "cLT", "pLT"],
        MTC: ["aMT", "cMT", "pMT"],
    }
    for axis, orders in enumerate((lateral_to_medial, front_to_back)):
        for plate, names in orders.items():
            assert (np.diff([centre(measured, plate, name)[axis] for name in names]) > 3).all()


def test_a_longer_femoral_cut_enlarges_the_central_regions(knee, measured):
    longer = kneecart.measure(knee[1], settings={"femoral_cut": 75})
    assert 1.2 < longer.values["cMF"]["tAB"] / measured.values["cMF"]["tAB"] < 1.45
    assert longer.rows()[-1] == ["FC", "femoral_cut", 75, "%"]


def test_a_left_knee_gives_the_same_and_its_maps_lie_in_it(knee, measured):
    left = kneecart.measure(
        Volume(knee[1].array.transpose(2, 0, 1), MIRROR @ knee[1].affine[:, [1, 2, 0, 3]])
    )
    assert (left.side, left.rows()) == ("left", measured.rows())
    assert np.allclose(
        left.surfaces()["MT"][0].vertices, measured.surfaces()["MT"][0].vertices * [-1, 1, 1]
    )


def test_holes_and_a_lost_plate_are_denuded_and_an_osteophyte_adds_nothing(knee, measured):
    labels, points = knee[1].array.copy(), positions(knee[1].grid)
    labels[labels == MTC] = 0
    holes = {}
    for plate, region, offset in ((FC, "ccLF", [0, 0, 0]), (LTC, "eLT", [-4, 0, 0])):
        middle, plate_map = centre(measured, plate, region) + offset, measured.maps[plate]
        labels[
            (labels == plate) & (np.linalg.norm((points - middle) * [1, 1, 0.3], axis=-1) < 7)
        ] = 0
        under = (
            np.linalg.norm((plate_map.subchondral.mesh.vertices - middle) * [1, 1, 0.3], axis=1) < 7
        )
        holes[PLATE_REGION[plate]] = (
            plate_map.subchondral.mesh.areas[under & plate_map.cartilage.covered].sum() / 100
        )
    rim = knee[1].points_of(PC)
    away = np.linalg.norm(points - rim[rim[:, 0].argmax()] - [2, -1, 0], axis=-1)
    labels[(away < 6.5) & (labels == 0)] = PC
    labels[away < 5] = PATELLA
    values = kneecart.measure(knee[1].with_array(labels)).values
    for name, area in holes.items():
        bare = [table[name]["tAB"] - table[name]["cAB"] for table in (values, measured.values)]
        assert bare[0] - bare[1] == pytest.approx(area, 0.17), name
    assert (values["MT"]["dABp"], values["MT"]["ThCtAB"], values["MT"]["ThCcAB"]) == (100, 0, None)
    assert values["MT"]["tAB"] == pytest.approx(measured.values["MT"]["tAB"], 0.15)
    assert values["P"]["tAB"] < 1.02 * measured.values["P"]["tAB"]


def test_a_defect_that_opens_to_the_margin_by_a_narrow_channel_is_denuded(knee, measured):
    plate_map, middle = measured.maps[LTC], centre(measured, LTC, "cLT")

    def lost(points):
        x, y, _ = np.moveaxis(points - middle, -1, 0)
        return (np.hypot(x, y) < 7) | (x < 0) & (np.abs(y + x / 2) < 1.5)

    labels = knee[1].array * ~((knee[1].array == LTC) & lost(positions(knee[1].grid)))
    values = kneecart.measure(knee[1].with_array(labels)).values["LT"]
    area = plate_map.subchondral.mesh.areas[
        lost(plate_map.subchondral.mesh.vertices) & plate_map.cartilage.covered
    ].sum()
    assert values["tAB"] - values["cAB"] == pytest.approx(area / 100, 0.15)


def test_without_bones_there_are_volumes_and_the_reason_and_the_scan_gives_the_rest(knee, measured):
    plates = knee[1].with_array(knee[1].array * np.isin(knee[1].array, PLATES))
    bare = kneecart.measure(plates)
    assert {
        measure for row in bare.values.values() for measure in row if row[measure] is not None
    } == {"VC"}
    assert "no-femur" in [finding.code for finding in bare.findings]
    helped = kneecart.measure(plates, image=knee[0])
    for name in PLATE_REGION.values():
        assert helped.values[name]["ThCtAB"] == pytest.approx(
            measured.values[name]["ThCtAB"], abs=0.12
        )


@pytest.mark.parametrize(
    ("change", "code", "region", "volume"),
    [
        (lambda v: v.crop(np.s_[:, :, ::3]), "thick-slices", "FC", True),
        (lambda v: v.crop(np.s_[:, :, :62]), "cut-off-MTC", "MT", False),
        (
            lambda v: v.with_array(v.array * (np.arange(v.array.shape[2]) < 62)),
            "cut-off-MTC",
            "MT",
            False,
        ),
        (
            lambda v: v.with_array((v.array * np.isin(v.array, PLATES))[:, :, :62]),
            "cut-off-MTC",
            "MT",
            False,
        ),
        (
            lambda v: v.with_array(v.array * np.isin(v.array, PLATES)).crop(np.s_[:, :100, :]),
            "cut-off-FC",
            "FC",
            False,
        ),
        (lambda v: v.with_array(v.array * (v.array != PC)), "no-cartilage-patella", "P", False),
    ],
)
def test_what_cannot_be_measured_is_empty_with_its_reason(knee, change, code, region, volume):
    result = kneecart.measure(change(knee[1]), side="right")
    (reason,) = (finding for finding in result.findings if finding.code == code)
    assert reason.severity == Severity.WITHHELD
    assert [name for name, value in result.values[region].items() if value is not None] == [
        "VC"
    ] * volume


def test_a_scan_in_which_no_bones_are_found_leaves_the_volumes(knee):
    plates = knee[1].with_array(knee[1].array * np.isin(knee[1].array, PLATES))
    result = kneecart.measure(plates, image=knee[0].with_array(knee[0].array[::-1]))
    assert "no-bones-found" in [finding.code for finding in result.findings]
    assert (result.values["FC"]["VC"] > 5000, result.values["FC"]["ThCtAB"]) == (True, None)


def test_a_plate_that_the_numbering_leaves_out_is_not_denuded(knee):
    result = kneecart.measure(knee[1], scheme="1=femur,2=FC,3=tibia,4=MTC")
    assert (result.values["MT"]["ThCtAB"] > 1, set(result.values["LT"].values())) == (True, {None})


def test_an_unlabelled_cyst_under_the_cartilage_changes_nothing(knee, measured):
    away = np.linalg.norm(positions(knee[1].grid) - centre(measured, MTC, "cMT"), axis=-1)
    values = kneecart.measure(
        knee[1].with_array(knee[1].array * ~((away < 6) & (knee[1].array == 3)))
    ).values
    assert values["cMT"] == pytest.approx(measured.values["cMT"], 0.01)


def test_half_a_patella_at_follow_up_is_no_loss_of_cartilage(knee):
    half = np.isin(knee[1].array, (PATELLA, PC)) & (positions(knee[1].grid)[..., 0] > 0)
    result = kneecart.compare(knee[1], knee[1].with_array(knee[1].array * ~half))
    assert result.changes["P"]["ThCtAB"] is None


def test_only_an_earlier_runs_own_meshes_are_removed(knee, measured, tmp_path):
    (tmp_path / "femur.stl").write_text("mine")
    measured.save(tmp_path, meshes=False)
    assert (tmp_path / "femur.stl").read_text() == "mine"
    with pytest.raises(kneecart.KneeCartError, match=r"femur\.stl was edited"):
        measured.save(tmp_path)
    measured.save(tmp_path, overwrite=True)
    measured.save(tmp_path, meshes=False)
    assert not list(tmp_path.glob("*.vtp"))


def test_the_command_writes_tables_meshes_and_a_self_contained_report(knee, measured, tmp_path):
    file = tmp_path / "<script>é&.nii.gz"
    write_volume(knee[1], file)
    assert run("measure", file, "-o", tmp_path / "out").exit_code == 0
    with (tmp_path / "out/measurements.csv").open() as table:
        rows = list(csv.reader(table))
    assert rows[0] == ["region", "measure", "value", "unit", "status"]
    value = next(float(row[2]) for row in rows if row[:2] == ["MT", "ThCtAB"])
    assert value == pytest.approx(measured.values["MT"]["ThCtAB"], abs=0.01)
    summary = json.loads((tmp_path / "out/measurements.json").read_bytes())
    assert (summary["side"], summary["settings"]["femoral_cut"]) == ("right", 60)
    assert [len(list(tmp_path.glob(f"out/*.{ending}"))) for ending in ("vtp", "stl")] == [4, 9]
    page = Page(tmp_path / "out/report.html")
    assert "<script>é&" in page.text
    assert "not for diagnosis" in page.text
    scripts = [(tag, attributes) for tag, attributes in page.tags if tag in ("script", "link")]
    assert scripts == [("script", {"id": "stack", "type": "application/json"}), ("script", {})]
    assert [tag["src"][:11] for _, tag in page.tags if "src" in tag] == ["data:image/"] * 5


def motion(degrees, shift=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_rotvec(degrees, degrees=True).as_matrix(), shift])
    return matrix


def test_compare_shows_thinning_where_it_is_though_the_knee_has_moved(knee, measured, tmp_path):
    labels, ground = knee[1].array.copy(), measured.maps[MTC].subchondral
    voxels = np.nonzero(labels == MTC)
    regions = ground.layout.regions[ground.mesh.tree.query(knee[1].points_of(MTC))[1]]
    top = np.roll(labels, -1, 0)[voxels] != MTC
    labels[tuple(index[top & (regions == region_number("cMT"))] for index in voxels)] = 0
    result = kneecart.compare(
        knee[1], Volume(labels, motion([6, 0, 9], [20, -9, 5]) @ knee[1].affine), tmp_path
    )
    changes = {region: row.get("ThCtAB") for region, row in result.changes.items()}
    assert changes["cMT"] == pytest.approx(-knee[1].grid.spacing[0], rel=0.07 / 0.3)
    assert max(abs(changes[name]) for name in ("FC", "LT", "P", "ccMF", "cLT")) < 0.02
    assert all(row.get("tAB", 0) == 0 for row in result.changes.values())
    assert result.surfaces()["MT"][1]["change"].min() < -0.5
    assert "Follow-up less baseline" in Page(tmp_path / "change.html").text


def test_compare_refuses_another_side_and_another_person(knee):
    with pytest.raises(KneeCartError, match="baseline is a right knee and the follow-up a left"):
        kneecart.compare(knee[1], Volume(knee[1].array, MIRROR @ knee[1].affine))
    with pytest.raises(KneeCartError, match="not the same person"):
        kneecart.compare(knee[1], sample_knee(3)[1])


def test_evaluate_gives_the_error_in_thickness_with_the_references_bones(knee):
    labels = knee[1].array * np.isin(knee[1].array, PLATES)
    free = np.isin(knee[1].array, (0, *MENISCI))
    labels[free & (distance_to(knee[1].with_array(labels == LTC)) < 0.8)] = LTC
    scores = kneecart.evaluate(knee[1].with_array(labels), knee[1]).cases["result"]
    assert scores["FC"]["thickness_error_mm"] == pytest.approx(0, abs=0.001)
    assert 0.15 < scores["LTC"]["thickness_error_mm"] < 0.7


@needs_shared
def test_a_real_knee_turned_by_20_degrees_keeps_its_thicknesses():
    labels = upright_labels(read_labels(LABELS / "9004175_00m.nii.gz", "oai-uq").volume, "right")
    turned = Volume(labels.array, motion([12, 10, 12.5]) @ labels.affine)
    grid = Grid.covering(
        turned.downsample(3).points_of(*range(1, 8)), labels.grid.spacing, margin=3
    )
    plain, other = (
        kneecart.measure(volume).values for volume in (labels, resample(turned, grid, nearest=True))
    )
    for names, limit in ((PLATE_REGION.values(), 0.04), (SIXTEEN, 0.1)):
        assert max(abs(plain[name]["ThCtAB"] - other[name]["ThCtAB"]) for name in names) < limit


@needs_shared
def test_a_real_label_map_in_the_wrong_numbering_is_refused_and_nothing_is_written(tmp_path):
    result = run("measure", LABELS / "9004175_00m.nii.gz", "-o", tmp_path)
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "fits --scheme oai-uq" in result.output
    assert run("measure", REAL / "pymskt_labels.nrrd", "-o", tmp_path).exit_code == 1
