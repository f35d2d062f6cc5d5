import io
import json
import zipfile

import numpy as np
import pytest

from kneecart import KneeCartError
from kneecart.io import model_file
from kneecart.io.model_file import BUILTIN, Model, read_model

MODEL = Model(
    "knn", {"k": 3}, "3 scans", {"a": [1.5]}, {"x": np.eye(3, dtype="f2")}, {"n": b"\0\1"}
)


@pytest.fixture
def path(tmp_path):
    MODEL.save(tmp_path / "m.kcmodel")
    return tmp_path / "m.kcmodel"


def test_a_model_comes_back_whole(path):
    read = read_model(path)
    assert {**vars(read), "arrays": None} == {**vars(MODEL), "arrays": None}
    np.testing.assert_array_equal(read.arrays["x"], MODEL.arrays["x"], strict=True)


def test_a_truncated_model_is_refused(path):
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(KneeCartError, match="damaged"):
        read_model(path)


def test_a_newer_format_is_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        manifest = {"format": "kneecart-model", "format_version": 99, "written_by": "9.0"}
        archive.writestr("model.json", json.dumps(manifest))
    with pytest.raises(KneeCartError, match=r"9\.0 in a newer format"):
        read_model(path)


def test_a_pickle_is_never_loaded(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("arrays/y.npy", pickled.getvalue())
    with pytest.raises(KneeCartError, match="not a KneeCartilage model"):
        read_model(path)


def test_the_unpacked_size_is_limited(path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(KneeCartError, match="unpacks to more"):
        read_model(path)


def test_the_built_in_models_stay_under_40_megabytes():
    assert sum(file.stat().st_size for file in BUILTIN.iterdir()) < 40e6
