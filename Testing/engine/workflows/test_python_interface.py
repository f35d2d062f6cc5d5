import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from support import box_phantom, run

import kneecart
from kneecart.cli.main import main
from kneecart.io.images import write_volume
from kneecart.io.label_files import read_labels
from kneecart.io.segmentations import write_segments
from kneecart.labels.structures import FC, PLATES

PAGE = Path(__file__).parents[3] / "docs" / "python.md"


def test_dir_lists_the_verbs_and_result_types_before_any_is_imported():
    code = "import sys, kneecart; print('numpy' in sys.modules, *dir(kneecart))"
    loaded, *names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert loaded == "False"
    assert {*main.commands, "Segmentation", "Measurement", "Comparison"} <= set(names)


@pytest.mark.parametrize("name", kneecart.__all__)
def test_each_public_name_exists_and_is_in_the_manual(name):
    assert getattr(kneecart, name)
    assert re.search(rf"`(kneecart\.)?{name}\b", PAGE.read_text("utf-8"))


@pytest.mark.parametrize("name", main.commands)
def test_a_verb_takes_its_commands_arguments_by_the_same_names(name):
    arguments = {parameter.name for parameter in main.commands[name].params} - {"as_json"}
    assert arguments <= set(inspect.signature(getattr(kneecart, name)).parameters)


def test_a_simpleitk_image_is_a_scan_with_its_geometry(tmp_path):
    box, _ = box_phantom((0.7, 0.36, 0.36), True)
    scan = kneecart.read_scan(box.to_sitk())
    assert scan.volume.grid.matches(box.grid)
    assert np.array_equal(scan.volume.array, box.array)
    with pytest.raises(kneecart.KneeCartError, match="only one slice"):
        kneecart.read_scan(box.to_sitk()[:, :, 0])
    with pytest.raises(kneecart.KneeCartError, match="vector"):
        kneecart.read_scan(sitk.Compose([box.to_sitk()] * 2))
    corners = kneecart.corners(box.to_sitk(), tmp_path / "corners.csv", segment=1)
    assert repr(corners) == "DetectedCorners: Found 8 points."
    assert len((tmp_path / "corners.csv").read_text().splitlines()) == 1 + 8


def test_a_simpleitk_image_is_a_label_map_that_keeps_its_segments_names(knee, tmp_path):
    plate = knee[1].with_array((knee[1].array == FC).astype("u1"))
    write_segments(plate, tmp_path / "a.seg.nrrd", [{"Name": "FC", "LabelValue": "1"}])
    image = sitk.ReadImage(tmp_path / "a.seg.nrrd")
    assert np.array_equal(read_labels(image).volume.array, plate.array * FC)
    evaluation = kneecart.evaluate(image, plate.to_sitk(), scheme="1=FC")
    assert repr(evaluation) == "Evaluation of 1 case\nMean Dice: FC 1.000"


def test_a_segmentation_prints_as_three_lines_and_can_be_evaluated(knee):
    plates = knee[1].with_array(knee[1].array * np.isin(knee[1].array, PLATES))
    result = kneecart.Segmentation(plates, PLATES, "right", "given", "knn", {}, ())
    title, volumes, findings = repr(result).splitlines()
    assert (title, findings) == ("Segmentation by 'knn': a right knee, as given", "Findings: none")
    assert f"FC {np.sum(plates.array == FC) * 0.7 * 0.7 * 1.2:.0f}," in volumes
    assert kneecart.evaluate(result, plates).cases["result"]["FC"]["dice"] == 1


def test_advice_names_the_argument_in_python_and_the_flag_on_the_command_line(knee, tmp_path):
    ours, other = tmp_path / "ours.nrrd", tmp_path / "other.nrrd"
    labels = knee[1].downsample(2)
    write_volume(labels, ours)
    skm_tea = np.array([0, 7, 2, 8, 3, 4, 9, 1, 5, 6], "u1")
    write_volume(labels.with_array(skm_tea[labels.array]), other)
    with pytest.raises(kneecart.KneeCartError, match="It fits `scheme` skm-tea"):
        kneecart.evaluate(ours, other)
    assert "It fits --scheme skm-tea." in run("evaluate", ours, other).output
    assert "It fits --result-scheme skm-tea." in run("evaluate", other, ours).output


@pytest.mark.parametrize(
    "call",
    [
        lambda: kneecart.segment("none.nrrd", "labels.png"),
        lambda: kneecart.segment("none.nrrd", "none.nrrd"),
        lambda: kneecart.edges("none.nrrd", "edges.nrrd", response="edges.nrrd"),
        lambda: kneecart.corners("none.nrrd", "points.json"),
        lambda: kneecart.evaluate("none.nrrd", "none.nrrd", "scores.xlsx"),
        lambda: kneecart.evaluate("none.nrrd", "none.nrrd", plot="scores.gif"),
        lambda: kneecart.train("knn", "none", "none", "model.nrrd"),
    ],
)
def test_a_wrong_output_is_refused_before_anything_is_read(call):
    with pytest.raises(kneecart.UsageError, match=r"must end in|also an input|image's ending"):
        call()
