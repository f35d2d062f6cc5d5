"""Cross-validation from the logic, and from the Train section."""

from unittest import mock

import slicer
from host.application import choose, click, pick
from host.scene import segmentationOf
from manual.shortcuts import run_here
from toy_method import toy_method, write_pair

import kneecart
from kneecart.labels.structures import FC
from KneeCommon.jobs import actions
from KneeCommon.nodes import volumes
from KneeCommon.nodes.tables import readColumn

LAYERS = {"ann_left_bl": 3, "bob_left_bl": 5, "ann_left_fu": 4, "cy_left_bl": 6}


def test_the_panel_resumes_what_the_logic_did_on_the_same_pairs_and_settings(openPanel, tmp_path):
    """The toy method does not reach the panel's process, which so must find everything done."""
    panel = openPanel("KneeCartilageSeg")
    ui, pairs = panel.ui, []
    pick(ui.trainMethodSelector, "knn")
    pick(ui.trainSourceSelector, "scene")
    for name, layers in LAYERS.items():
        write_pair(tmp_path, name, layers)
        files = (f"images/{name}.nrrd", f"labels/{name}.seg.nrrd")
        image, labels = (kneecart.read_scan(tmp_path / file).volume for file in files)
        scan = volumes.writeVolume(image, volumes.addNode("vtkMRMLScalarVolumeNode", name))
        pairs.append((scan, segmentationOf(labels, scan, [FC])))
        choose(ui.pairScanSelector, scan)
        choose(ui.pairLabelsSelector, pairs[-1][1])
        ui.addPairButton.click()
    with toy_method(), mock.patch.object(actions, "run_in_child", run_here):
        result = panel.logic.crossval("knn", tmp_path / "out", pairs, folds=2)
    assert result.folds.held_out[0] == ("ann_left_bl (pair 1)", "ann_left_fu (pair 3)")

    assert (ui.crossvalButton.enabled, ui.crossvalReportButton.enabled) == (False, False)
    ui.crossvalPath.currentPath = str(tmp_path / "out")
    ui.foldsSpinBox.value = 2
    click(panel, ui.crossvalButton)
    assert ui.statusLabel.text.startswith("0 scored, 4 kept from an earlier run, 0 failed.")
    assert ui.crossvalReportButton.enabled
    table = slicer.util.getNode("knn cross-validation")
    assert readColumn(table, "statistic") == ["mean", "SD", "median"]
    assert readColumn(table, "dice")[2] == round((6 / 7 + 6 / 8) / 2, 4)
