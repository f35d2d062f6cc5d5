"""A left, tilted knee with planted errors and verdicts: its places, tables and pages."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from browser import chromium, needs_browser, pixels
from scipy import ndimage
from scipy.spatial.transform import Rotation
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.ui import Select, WebDriverWait
from support import positions

import kneecart
from kneecart.image.resample import values_at
from kneecart.image.volume import Grid, Volume
from kneecart.io.json_files import write_json
from kneecart.labels.doubt import PlateDoubt, plate_signature
from kneecart.labels.numbering import LabelMap
from kneecart.labels.structures import FC, LTC, MTC, PC, PLATES, STRUCTURES
from kneecart.labels.verdicts import judge
from kneecart.report import slice_stack, viewer
from kneecart.workflows.batch.cases import Case
from kneecart.workflows.batch.tables import write_gallery
from kneecart.workflows.batch.tasks import CaseTask

NAME = "</script><script>document.title='run'</script>"
POSE = np.eye(4)
POSE[:3, :3] = Rotation.from_euler("xyz", [6, -4, 9], degrees=True).as_matrix() * [-1, 1, 1]
POSE[:3, 3] = 40, -25, 70


@pytest.fixture(scope="module")
def planted(knee):
    """The labels with a bare patch, a dent and a stray lump in FC, and where those are."""
    labels = knee[1].with_array(knee[1].array.copy())
    array, at, femoral = labels.array, positions(labels.grid), knee[1].points_of(FC)
    bare, dent = (femoral[np.argmin(np.hypot(*(femoral - [x, 8, 0])[:, :2].T))] for x in (-22, 22))
    lump = femoral[femoral[:, 1].argmax()] + [0, 8, 0]
    array[(array == FC) & (np.linalg.norm(at - bare, axis=-1) < 6)] = 0
    deep = ndimage.binary_dilation(array == 1)
    array[(array == FC) & ~deep & (np.linalg.norm(at - dent, axis=-1) < 6)] = 0
    array[np.linalg.norm(at - lump, axis=-1) < 3] = FC
    return labels.moved(POSE), np.array([bare, dent, lump]) @ POSE[:3, :3].T + POSE[:3, 3]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study") / "cases" / Case("knee").folder


@pytest.fixture(scope="module")
def measured(knee, planted, folder):
    """Both tibial plates are 1 mm in doubt. MTC is accepted, and PC rejected."""
    volume, doubts = planted[0], {}
    for plate in (MTC, LTC):
        cells = volume.points_of(plate)[::20]
        errors, holes = np.tile([0, 1, 0, 0], (len(cells), 1)), np.empty((0, 5))
        doubts[plate] = PlateDoubt(
            cells, np.ones(len(cells)), errors, holes, *plate_signature(volume, plate)
        )
    labels = LabelMap(volume, frozenset(STRUCTURES), "auto", doubts)
    labels = replace(labels, reviews=judge(labels, "accepted", [MTC]))
    labels = replace(labels, reviews=judge(labels, "rejected", [PC], NAME))
    t2 = volume.with_array(np.full(volume.grid.shape, 40, np.float32))
    return kneecart.measure(labels, folder, image=knee[0].moved(POSE), name=NAME, maps={"T2": t2})


def test_the_places_lie_at_the_planted_errors_and_say_what_is_wrong(measured, planted):
    weights = [place.weight for place in measured.places]
    assert weights == sorted(weights, reverse=True)
    femoral = [place for place in measured.places if place.plate == FC][:3]
    for error, reason in zip(planted[1], ("as bare", "thinner", "off the bone"), strict=True):
        (place,) = (place for place in femoral if np.linalg.norm(place.point - error) < 5)
        assert reason in place.reason
    assert {place.region[-2:] for place in femoral[:3]} >= {"LF", "MF"}
    # A plate with a verdict has none, and one that is withheld has.
    assert {place.plate for place in measured.places} == {FC, LTC}


def test_an_accepted_plate_is_measured_and_a_rejected_one_is_not(measured, folder):
    with (folder / "measurements.csv").open() as file:
        rows = list(csv.DictReader(file))
    shown = {r["region"]: (r["status"], bool(r["value"])) for r in rows if r["measure"] == "ThCtAB"}
    assert [shown[region] for region in ("cMT", "MFTC", "cLT", "P")] == [
        ("accepted", True), ("automatic", True), ("automatic", False), ("rejected", False),
    ]  # fmt: skip
    assert not any(row["value"] for row in rows if row["region"] == "P")
    assert not (folder / "thickness_P.vtp").exists()
    codes = {finding.code for finding in measured.findings}
    assert {"rejected-PC", "withheld-LTC"} <= codes
    assert "withheld-MTC" not in codes


def test_a_pixel_of_a_flat_map_leads_into_its_plate_or_onto_its_bare_bone(measured, planted):
    flat, found = measured.flat_maps()["Femur, unrolled"], []
    picture = np.asarray(flat.picture)
    for row, column in np.argwhere(flat.shown >= 0)[::97]:
        found.append(flat.point_at(column + 0.5, row + 0.5))
    thick = np.array([spot.point for spot in found if spot.thickness > 1.5])
    assert np.mean(values_at(planted[0].with_array(planted[0].array == FC), thick) > 0.5) > 0.97
    row, column = np.median(np.argwhere((picture == (230, 30, 140)).all(-1)), 0)
    assert np.linalg.norm(flat.point_at(column, row).point - planted[1][0]) < 3
    assert (flat.point_at(0, 0), flat.point_at(-1, 1e6)) == (None, None)


@pytest.mark.parametrize(
    ("spacing", "plane", "axis"),
    [((0.1, 0.1, 0.3), "Sagittal", 2), ((0.1, 0.3, 0.1), "Coronal", 1)],
)
def test_pure_noise_in_tiny_voxels_keeps_every_slice_and_the_limit(
    monkeypatch, spacing, plane, axis
):
    monkeypatch.setattr(slice_stack, "MOST_BYTES", 150_000)
    grid = Grid.around([0, 0, 0], np.divide(18, spacing).round(), spacing)
    noise = np.random.default_rng(0).random(grid.shape, np.float32)
    noise[::7, ::5] = np.nan
    labels = np.zeros(grid.shape, np.uint8)
    labels[10:-10, 10:-10, 10:-10] = FC
    stack = slice_stack.stack_slices(
        Volume(noise, grid.affine), Volume(labels, grid.affine), "left"
    )
    assert (stack.packed["plane"], len(stack.packed["greys"])) == (plane, grid.shape[axis] - 20)
    assert 50_000 < sum(map(len, stack.packed["greys"])) + len(stack.packed["labels"]) < 150_000


def test_a_page_that_would_be_too_large_gets_coarser_pictures(
    tmp_path, measured, folder, monkeypatch
):
    limit = (folder / "report.html").stat().st_size - 200_000
    monkeypatch.setattr(viewer, "LARGEST_PAGE", limit)
    measured._write_report(tmp_path / "report.html")
    assert 0.6 * limit < (tmp_path / "report.html").stat().st_size <= limit


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened
        assert not opened.get_log("browser")


def by(browser, selector):
    return browser.find_element("css selector", selector)


def colour_share(browser, plate):
    return np.mean(np.abs(pixels(by(browser, "#slice")) - STRUCTURES[plate].colour).max(-1) < 45)


@needs_browser
def test_the_report_scrolls_through_the_cartilage_and_goes_to_places(
    browser, measured, planted, folder
):
    browser.get((folder / "report.html").as_uri())
    WebDriverWait(browser, 20).until(lambda _: by(browser, "#caption").text)
    assert (browser.title, NAME in by(browser, "body").text) == (f"Knee cartilage: {NAME}", True)
    slices = np.flatnonzero(np.isin(planted[0].array, PLATES).any((0, 1)))

    def shown():
        """Which of the scan's slices, which run the other way."""
        _, _, number, _, count = by(browser, "#caption").text.split()
        assert int(count) == len(slices)
        return slices[-int(number)]

    def slice_of(point):
        return round(planted[0].grid.indices(point)[2])

    buttons = browser.find_elements("css selector", "#places button")
    first = next(n for n, place in enumerate(measured.places) if place.plate == FC)
    buttons[first].click()
    start = shown()
    assert (len(buttons), start) == (len(measured.places), slice_of(measured.places[first].point))
    assert colour_share(browser, FC) > 0.0005
    ActionChains(browser).key_down("h").perform()
    assert colour_share(browser, FC) == 0
    ActionChains(browser).key_up("h").send_keys(Keys.RIGHT, Keys.RIGHT).perform()
    ActionChains(browser).scroll_from_origin(
        ScrollOrigin.from_element(by(browser, "#slice")), 0, -100
    ).perform()
    WebDriverWait(browser, 20).until(lambda _: shown() == start - 1)
    assert colour_share(browser, FC) > 0.0005
    by(browser, "#outlines").click()
    assert np.ptp(pixels(by(browser, "#slice"))[2:-2, 2:-2], axis=-1).max() < 3  # all grey
    Select(by(browser, "#overlay")).select_by_visible_text("T2")
    assert np.mean(np.ptp(pixels(by(browser, "#slice")), axis=-1) > 30) > 0.005
    by(browser, "#outlines").send_keys("n")
    assert shown() == slice_of(measured.places[first + 1].point)

    flat, picture = measured.flat_maps()["Tibia"], by(browser, "img[alt=Tibia]")
    row, column = np.argwhere(flat.shown >= 0)[2000:].mean(0) * [1, 0.5]
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", picture)
    offset = column - flat.picture.width / 2, row - flat.picture.height / 2
    ActionChains(browser).move_to_element_with_offset(picture, *offset).click().perform()
    assert abs(shown() - slice_of(flat.point_at(column, row).point)) <= 1


@needs_browser
def test_the_index_is_sorted_by_doubt_and_leads_to_the_reports(browser, measured, folder):
    study, summary = folder.parents[1], measured.summary()
    tasks = [
        CaseTask(Case(n), study / "cases" / Case(n).folder, None) for n in ("a", "knee", "b", NAME)
    ]
    untouched = dict.fromkeys(summary["review"], summary["review"]["FC"])
    for task, places in ((tasks[0], 1), (tasks[2], 3)):
        less = {"review": untouched, "places": summary["places"][:places], "findings": []}
        write_json(task.folder / "measurements.json", summary | less)
    for task in tasks[:3]:
        measured.slices.reduce(4).save(task.folder / "preview.jpg")
    write_gallery(study, tasks, {NAME: NAME}, "")
    browser.get((study / "index.html").as_uri())
    cards = browser.find_elements("css selector", "article")
    assert [card.text.splitlines()[0] for card in cards] == [NAME, "b", "a", "knee"]
    assert "FC, LTC automatic; MTC accepted; PC rejected" in cards[3].text
    assert by(cards[1], "img").get_property("naturalWidth") > 0
    by(cards[3], "a").click()
    assert browser.title == f"Knee cartilage: {NAME}"
