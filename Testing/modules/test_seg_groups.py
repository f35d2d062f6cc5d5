"""A made-up trial with a known loss is summarised from the panel."""

import numpy as np
import pytest
import slicer
from host.application import click, pick

from benchmarks.made_up_study import WORN, Maker, write_study
from kneecart.anatomy.common_mesh import vertex_ranges
from kneecart.labels.structures import FEMUR
from KneeCommon.nodes.tables import readColumn

LOSS = 1.0  # mm


def test_the_groups_tables_and_maps_show(window, measured, tmp_path):
    maker = Maker(measured.common_maps(), np.random.default_rng(0))
    write_study(tmp_path / "trial", maker, 12, loss=LOSS)
    panel = window.openPanel("KneeCartilageSeg")
    ui = panel.ui
    assert not ui.summariseButton.enabled
    ui.groupFolderPath.currentPath = str(tmp_path / "trial")
    assert [ui.groupSelector.itemData(n) for n in range(ui.groupSelector.count)] == ["", "arm"]
    pick(ui.groupSelector, "arm")
    ui.groupOutputPath.currentPath = str(tmp_path / "summary")
    click(panel, ui.summariseButton)
    assert ui.statusLabel.text.startswith("Groups: 2. Visits: 2.")
    assert ui.openSummaryButton.enabled
    assert ui.groupMapSelector.currentText == "Thickness change, 24m, placebo"

    pick(ui.groupTableSelector, "group_change")
    shown = slicer.app.applicationLogic().GetSelectionNode().GetActiveTableID()
    table = slicer.mrmlScene.GetNodeByID(shown)
    keys = zip(*(readColumn(table, name) for name in ("group", "region", "measure")), strict=True)
    means = dict(zip(keys, readColumn(table, "mean"), strict=True))
    assert means["placebo", WORN, "ThCtAB"] == pytest.approx(-LOSS, abs=0.15)

    pick(ui.groupMapSelector, name := "thickness change, 24m, drug less placebo, where p < 0.05")
    femur = slicer.util.getNode("trial groups femur map")
    worn = maker.regions[WORN][vertex_ranges()[FEMUR]]
    significant = np.isfinite(slicer.util.arrayFromModelPointData(femur, name))
    assert (significant[worn].mean() > 0.9, significant[~worn].mean() < 0.01) == (True, True)
    femur.TransformPointToWorld(
        slicer.util.arrayFromModelPoints(femur)[worn].mean(0), at := [0] * 3
    )
    before = window.slices["Axial"].centre()
    window.clickInView(window.threeD, at)
    assert float(ui.groupTracedLabel.text.split()[1]) == pytest.approx(LOSS, abs=0.25)
    assert np.array_equal(window.slices["Axial"].centre(), before)
