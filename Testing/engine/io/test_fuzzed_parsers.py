"""Whatever a file holds, the parsers that we wrote give a usable value or a `KneeCartError`."""

import io
import json
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from calls import ROI, seeded, tiny_knee
from dicom_files import write_series
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import kneecart
from kneecart import KneeCartError
from kneecart.io.imorphics import FIELDS, read_contours
from kneecart.io.markups import read_points
from kneecart.io.model_file import Model
from kneecart.labels.schemes import TC, numbering_of
from kneecart.workflows.batch.listing import list_cases
from kneecart.workflows.batch.visit_order import date_conventions, order_visits
from kneecart.workflows.models import load_model
from kneecart.workflows.run.options import Options

NUMBERS = st.sampled_from([0, 1, -1, 0.5, 1e-300, 1e30, 1e308, 10**400, np.nan, np.inf])
WORDS = st.sampled_from(["", "knn", "aam", "here", "built-in", "RAS", "ROI", "../knn", "\0", "1"])
LEAVES = st.none() | st.booleans() | NUMBERS | WORDS
JSON = LEAVES | st.lists(LEAVES, max_size=3) | st.dictionaries(WORDS, LEAVES, max_size=2)
DEEP = b"[" * 100_000


@st.composite
def with_one_value_changed(draw, value):
    """A JSON value in which one member, at any depth, is replaced or missing."""
    if not isinstance(value, (dict, list)) or not value or draw(st.integers(0, 5)) == 0:
        return draw(JSON)
    value = value.copy()
    key = draw(st.sampled_from([*value] if isinstance(value, dict) else range(len(value))))
    value[key] = draw(with_one_value_changed(value[key]))
    if draw(st.integers(0, 7)) == 0:
        del value[key]
    return value


@st.composite
def damaged(draw, data):
    """Cut short, or with one byte replaced."""
    place = draw(st.integers(0, len(data) - 1))
    rest = draw(st.sampled_from([data[place + 1 :], data[place + 1 :], b""]))
    return data[:place] + draw(st.binary(min_size=1, max_size=1)) + rest


def documents(value):
    encoded = with_one_value_changed(value).map(lambda changed: json.dumps(changed).encode())
    return encoded | encoded.map(bytes) | damaged(json.dumps(value).encode()) | st.just(DEEP)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzed")


@pytest.fixture(scope="module")
def model_members(folder):
    knn = Model("knn", {"k": 5}, "2 scans", {"a": 1}, {"x": np.ones(3)})
    Model("aam", {"flexibility": 1.0}, parts={"knn": knn}).save(folder / "good.kcmodel")
    with zipfile.ZipFile(folder / "good.kcmodel") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@seeded(200)
@given(data=st.data())
def test_model_files(folder, model_members, data):
    name, path = data.draw(st.sampled_from([*model_members, None])), folder / "fuzzed.kcmodel"
    if name:
        good = model_members[name]
        member = data.draw(documents(json.loads(good)) if name.endswith("json") else damaged(good))
        with zipfile.ZipFile(path, "w") as archive:
            for other, content in (model_members | {name: member}).items():
                archive.writestr(other, content)
    else:
        path.write_bytes(data.draw(damaged((folder / "good.kcmodel").read_bytes())))
    method = data.draw(st.sampled_from([None, "knn"]))
    with suppress(KneeCartError):
        assert load_model(method, path).method in repr(load_model(method, path))
        Options.checked(method, path, {}, None, meshes=False, dicom_seg=False)


POINTS = {"coordinateSystem": "RAS", "controlPoints": [{"position": [1, 2, 3]}] * 2}


@seeded(150)
@given(documents({"markups": [POINTS]}))
def test_point_lists(folder, document):
    (folder / "points.mrk.json").write_bytes(document)
    with suppress(KneeCartError):
        points = read_points(folder / "points.mrk.json")
        assert points.shape[1:] == (3,)
        assert np.isfinite(points).all()


@seeded(150)
@given(documents({"markups": [ROI]}))
def test_regions_of_interest(folder, document):
    (folder / "roi.mrk.json").write_bytes(document)
    with suppress(KneeCartError):
        found = kneecart.edges(tiny_knee()[0], roi=folder / "roi.mrk.json")
        assert np.isfinite(found.response.array).all()


def texts(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=1), max_size=7).map("".join)


VALUES = st.sampled_from(["1", "2", "0", "-1", "256", "²", "٣", "9" * 30, "9" * 5000, ""])
ENTRIES = st.builds("{}={}".format, VALUES, texts("FC", "TC", "femur", "L", "_"))


@seeded(150)
@given(st.lists(ENTRIES | st.builds("{}=FC".format, VALUES), max_size=3).map(",".join))
def test_schemes(scheme):
    with suppress(KneeCartError):
        assert all(value > 0 and 0 < label <= TC for value, label in numbering_of(scheme).items())
        kneecart.evaluate(plates := tiny_knee()[1], plates, scheme=scheme, result_scheme=scheme)


HEADINGS = ["scan", "Labels", "Patient ID", "visit", "date", "visit order", "side", "series", ""]
CELLS = texts(
    "a.nrrd", "left", "1", "12", "2020", "31", "/", "-", ".", ":", "T", " ", "m", "years", "V",
    "BL", "Jan", "²", "½", "9" * 400, "9" * 5000, "\0", '"', ",", "\n", "+25:00", "1e999", "nan",
)  # fmt: skip


@seeded(300)
@given(
    st.lists(st.sampled_from(HEADINGS), max_size=3),
    st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=3),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-8", "utf-16"]),
)
def test_lists(folder, header, rows, separator, encoding):
    lines = [
        ["image", *header],
        *([f"{n}.nrrd", *row[: len(header)]] for n, row in enumerate(rows)),
    ]
    (folder / "list.csv").write_text("\n".join(map(separator.join, lines)), encoding)
    with suppress(KneeCartError):
        cases = list_cases(folder / "list.csv", label_maps=False)
        assert all(0 < len(case.folder.encode()) < 256 for case in cases)
        assert sorted(order_visits(cases, date_conventions(cases))) == [*range(len(cases))]


SQUARE = np.array([[1.0, 1], [4, 1], [4, 3], [1, 3]])
POLYGONS = st.sampled_from(
    [SQUARE * factor for factor in (1, -1, 1e30, 1e307, np.nan, np.inf, 1j)]
    + [SQUARE[:1], SQUARE[:, :1], SQUARE[..., None] * [1, 1], np.empty((0, 0)), "text", {"a": 1}]
)


@pytest.fixture(scope="module")
def dicom_scan(folder):
    write_series(folder / "dicom")
    return kneecart.read_scan(folder / "dicom")


@seeded(150)
@given(data=st.data())
def test_imorphics_contours(folder, dicom_scan, data):
    slices = np.zeros((1, len(dicom_scan.sources)), [(name, object) for name in FIELDS])
    slices[...] = (np.empty((0, 0), object),) * len(FIELDS)
    cell = np.empty((1, 1), object)
    cell[0, 0] = data.draw(POLYGONS)
    slices[0, 0][0] = data.draw(st.sampled_from([cell, cell[0, 0]]))
    savemat(file := io.BytesIO(), {"datastruct": slices}, do_compression=True)
    (folder / "a.mat").write_bytes(data.draw(st.just(file.getvalue()) | damaged(file.getvalue())))
    with suppress(KneeCartError):
        labels = read_contours(folder / "a.mat", dicom_scan)
        assert labels.grid.matches(dicom_scan.volume.grid)
        assert np.count_nonzero(labels.array) in (0, 6)
