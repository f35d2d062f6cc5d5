import csv
import json

import numpy as np
from scipy.spatial.distance import cdist
from support import box_phantom, run

import kneecart
from kneecart.io.images import write_volume
from kneecart.io.segmentations import write_segments


def test_corners_of_a_named_segment_are_written_in_lps(tmp_path):
    box, truth = box_phantom((0.7, 0.36, 0.36), True)
    write_segments(box, tmp_path / "box.seg.nrrd", [{"Name": "my box", "LabelValue": "1"}])
    for name in ("c.mrk.json", "c.csv"):
        assert (
            "Found 8 points"
            in run(
                "corners", tmp_path / "box.seg.nrrd", "--segment", "my box", "-o", tmp_path / name
            ).output
        )
    markup = json.loads((tmp_path / "c.mrk.json").read_text())["markups"][0]
    points = [point["position"] for point in markup["controlPoints"]]
    assert markup["coordinateSystem"] == "LPS"
    assert cdist(truth, points).min(1).max() < 1
    table = np.array(list(csv.reader((tmp_path / "c.csv").read_text().splitlines()))[1:], float)
    assert np.allclose(table[:, :3], points, atol=1e-3)
    refused = run(
        "corners", tmp_path / "box.seg.nrrd", "--segment", "nope", "-o", tmp_path / "c.csv"
    )
    assert (refused.exit_code, "my box" in refused.output) == (1, True)


def test_edges_and_their_response_are_written_on_the_inputs_grid(tmp_path):
    box, _ = box_phantom((0.7, 0.36, 0.36), True)
    write_volume(box, tmp_path / "box.mha")
    outputs = ["-o", tmp_path / "e.nii.gz", "--response", tmp_path / "r.nrrd"]
    assert run("edges", tmp_path / "box.mha", *outputs, "--set", "sigma=0.8").exit_code == 0
    edges, response = (kneecart.read_scan(path).volume for path in outputs[1::2])
    assert edges.grid.matches(box.grid)
    assert edges.array.sum() > 2000
    assert (response.array[edges.array > 0] <= 0).all()
    assert run("edges", tmp_path / "box.mha", "-o", tmp_path / "box.mha").exit_code == 2
