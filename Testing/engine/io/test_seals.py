"""Every format keeps its seal, loses it to any edit, and still opens in other programs."""

import gzip
import json
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import SimpleITK as sitk
from matplotlib.figure import Figure
from PIL import Image
from vtkmodules.vtkIOGeometry import vtkSTLReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from kneecart.image.volume import Volume
from kneecart.io.atomic import atomic_write, write_text
from kneecart.io.images import WRITE_ENDINGS, write_volume
from kneecart.io.json_files import read_json, write_json
from kneecart.io.meshes import write_mesh
from kneecart.io.model_file import Model
from kneecart.io.seals import is_sealed
from kneecart.io.tables import write_csv
from kneecart.shape.mesh import Mesh

VOLUME = Volume(np.arange(60, dtype=np.uint8).reshape(3, 4, 5), np.eye(4))
TRIANGLE = Mesh(np.eye(3), np.array([[0, 1, 2]]))


def write_figure(path):
    with atomic_write(path) as draft:
        Figure((0.1, 0.1)).savefig(draft)


WRITERS = {
    **dict.fromkeys(WRITE_ENDINGS, lambda path: write_volume(VOLUME, path)),
    **dict.fromkeys((".stl", ".vtp"), lambda path: write_mesh(TRIANGLE, path)),
    **dict.fromkeys((".png", ".jpg", ".pdf", ".svg"), write_figure),
    ".json": lambda path: write_json(path, {"a": [1]}),
    ".html": lambda path: write_text(path, "<!doctype html><p>knee</p>"),
    ".kcmodel": lambda path: Model("knn", {}, "", {}, {"a": np.ones(3)}).save(path),
    ".csv": lambda path: write_csv(path, ["a", "b"], [[1, 2]]),
}


def written(folder, ending):
    WRITERS[ending](folder / f"file{ending}")
    return folder / f"file{ending}"


@pytest.mark.parametrize("ending", WRITERS)
def test_a_seal_survives_a_copy_of_the_folder_and_no_edit(tmp_path, ending):
    name = written(tmp_path / "first", ending).name
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copyfile)
    assert is_sealed(copy / name)
    assert len(list(copy.iterdir())) == (2 if ending == ".csv" else 1)
    data = (copy / name).read_bytes()
    places = np.linspace(0, len(data) - 1, 6, dtype=int)
    flipped = [data[:n] + bytes([data[n] ^ 1]) + data[n + 1 :] for n in places]
    for edit in [*flipped, data + b"\n", data[:-1], b""]:
        (copy / name).write_bytes(edit)
        assert not is_sealed(copy / name)


@pytest.mark.parametrize("ending", WRITE_ENDINGS)
def test_an_image_that_another_program_saves_again_is_edited(tmp_path, ending):
    """ITK carries some header fields over, and with them the seal."""
    path = written(tmp_path, ending)
    image = sitk.ReadImage(path)
    assert np.array_equal(sitk.GetArrayFromImage(image), VOLUME.array)
    image[0, 0, 0] = 9
    sitk.WriteImage(image, path, useCompression=True)
    assert not is_sealed(path)


def test_other_libraries_read_the_sealed_files(tmp_path):
    assert gzip.decompress(written(tmp_path, ".nii.gz").read_bytes()).endswith(bytes(range(60)))
    for ending in (".png", ".jpg"):
        with Image.open(written(tmp_path, ending)) as picture:
            assert picture.size == (10, 10)
            picture.verify()
    for reader, ending in ((vtkSTLReader(), ".stl"), (vtkXMLPolyDataReader(), ".vtp")):
        reader.SetFileName(str(written(tmp_path, ending)))
        reader.Update()
        assert reader.GetOutput().GetNumberOfCells() == 1
    assert b"SPACE=LPS" in (tmp_path / "file.stl").read_bytes()[:80]
    assert ElementTree.parse(written(tmp_path, ".svg")).getroot().tag.endswith("svg")  # noqa: S314
    with zipfile.ZipFile(written(tmp_path, ".kcmodel")) as archive:
        assert archive.testzip() is None
    assert written(tmp_path, ".csv").read_bytes() == b"a,b\r\n1,2\r\n"


@pytest.mark.parametrize("values", [{}, {"a": {}}, {"name": "kneecart-seal-" + "1" * 32}])
def test_json_reads_back_without_its_seal(tmp_path, values):
    write_json(path := tmp_path / "values.json", values)
    assert is_sealed(path)
    assert read_json(path) == values
    assert json.loads(path.read_text()).items() > values.items()


@pytest.mark.parametrize("moves", [0, 1, 2])
def test_a_table_stays_ours_wherever_its_replacement_is_cut_short(tmp_path, monkeypatch, moves):
    path, allowed, move = written(tmp_path, ".csv"), iter(range(moves)), Path.replace

    def move_or_die(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return move(source, target)

    monkeypatch.setattr(Path, "replace", move_or_die)
    with pytest.raises(KeyboardInterrupt):
        write_csv(path, ["other"], [])
    assert is_sealed(path)
