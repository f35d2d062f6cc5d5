"""KneeAAM's steps that use a model."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
from host.application import choose, click, pick
from host.scene import segmentationOf, voxelsOf
from scipy import ndimage
from scipy.spatial import KDTree

from kneecart.labels.structures import FC, LTC, MTC, PC
from kneecart.methods.aam.method import unpack_appearance_models
from kneecart.workflows.models import load_model
from KneeCommon.nodes import volumes
from KneeCommon.nodes.tables import readColumn

points, pointData = slicer.util.arrayFromModelPoints, slicer.util.arrayFromModelPointData


@pytest.fixture
def panel(openPanel):
    return openPanel("KneeAAM")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The built-in model's parts, and the whole with other settings of its own."""
    folder, hybrid = tmp_path_factory.mktemp("models"), load_model("hybrid", None)
    own = {"fusion": "intersection", "k": 40}
    replace(hybrid, settings=hybrid.settings | own).save(folder / "hybrid.kcmodel")
    for method in ("aam", "knn"):
        load_model(method, hybrid).save(folder / f"{method}.kcmodel")
    return folder


def test_sliders_move_the_shape_at_once(scene, panel):
    panel.ui.meanButton.click()
    node = scene.GetFirstNodeByName("Shape modes")
    shapes = []
    for value in (0, 10, -20):
        panel.modes.sliders[1].value = value
        shapes.append(points(node).copy())
    assert np.abs(shapes[1] - shapes[0]).max() > 1
    assert np.allclose(shapes[2] - shapes[0], -2 * (shapes[1] - shapes[0]), atol=1e-3)
    pick(panel.ui.plateSelector, "PC")
    assert len(points(node)) < len(shapes[0])


@pytest.mark.parametrize(
    ("kind", "changes"),
    [("shape", (True, False)), ("texture", (False, True)), ("appearance", (True, True))],
)
def test_each_kind_of_mode_changes_the_shape_or_the_signal(panel, kind, changes):
    pick(panel.ui.modeKindSelector, kind)
    panel.ui.meanButton.click()
    node = panel.logic.modesNode()
    shape, signal = points(node).copy(), pointData(node, "signal").copy()
    panel.modes.sliders[0].value = 20
    moved, shaded = np.abs(points(node) - shape), np.abs(pointData(node, "signal") - signal)
    assert (moved.max() > 0.5, shaded.max() > 0.02) == changes
    assert node.GetDisplayNode().GetScalarVisibility() == changes[1]


def test_buttons_and_settings_follow_the_model(panel, volumeNode, files):
    ui = panel.ui
    choose(ui.inputSelector, volumeNode)
    buttons = ui.knnButton, ui.fitButton, ui.meanButton, ui.fuseButton, ui.errorsButton
    for name, enabled, remark in (
        ("aam", 3, "cannot fuse"), ("knn", 1, "no appearance model"), ("none", 0, "does not exist"),
        ("hybrid", 5, ""),
    ):  # fmt: skip
        ui.modelPath.currentPath = str(files / f"{name}.kcmodel")
        assert [button.enabled for button in buttons] == [n < enabled for n in range(5)], name
        assert remark in ui.modelLabel.text
        assert ui.modelLabel.visible == bool(remark)
    assert panel.model.settings("knn")["k"] == "40"
    pick(ui.presetSelector, "thesis")
    assert {"k": "40", "threshold": "0.9"}.items() <= panel.model.settings("knn").items()
    ui.modelPath.currentPath = ""
    assert ui.presetSelector.currentData == ""
    assert float(panel.model.settings("aam")["threshold"]) < 0.9


def test_fit_and_fuse_by_the_models_own_fusion(volumeNode, knee, panel, files):
    ui, logic = panel.ui, panel.logic
    choose(ui.inputSelector, volumeNode)
    ui.modelPath.currentPath = str(files / "hybrid.kcmodel")
    assert ui.fusionSelector.currentText == "The model's own: intersection"
    panel.model.form.controls["flexibility"].value = 0.8
    ui.lostTissueCheckBox.click()
    for button in (ui.fitButton, ui.fuseButton, ui.knnButton):
        click(panel, button)
    results = [s.currentNode() for s in (ui.fittedSelector, ui.fusedSelector, ui.knnSelector)]
    fitted, fused, classified = results
    assert [logic.summary(node)["method"] for node in results] == ["aam", "hybrid", "knn"]
    used = {"fusion": "intersection", "k": 40, "flexibility": 0.8}
    assert used.items() <= logic.summary(fused)["settings"].items()

    # The k-NN result that is shown is the one that was fused.
    both = voxelsOf(fitted, "FC", volumeNode) & voxelsOf(classified, "FC", volumeNode)
    assert 0 <= (both != voxelsOf(fused, "FC", volumeNode)).sum() < 0.01 * both.sum()
    assert "The white outline is k-NN's" in ui.statusLabel.text
    assert [node.GetDisplayNode().GetVisibility() for node in results] == [0, 1, 1]
    assert not classified.GetDisplayNode().GetSegmentVisibility2DFill("FC")
    assert fused.GetNodeReference("KneeCartilage.lost_tissue").GetDisplayNode().GetVisibility()

    surface = fitted.GetNodeReference("KneeCartilage.surface_PC")
    truth = KDTree(knee[1].points_of(PC) * [-1, -1, 1])
    assert np.median(truth.query(points(surface))[0]) < 1
    moving, last = fitted.GetNodeReference("KneeAAM.iterations.PC"), ui.iterationSlider.maximum
    ui.iterationSlider.value = 1
    assert ui.iterationLabel.text.startswith(f"1 of {last}, at a blur of 3.2 mm")
    assert [node.GetDisplayNode().GetVisibility() for node in (moving, surface, fused)] == [1, 0, 0]
    assert not moving.GetDisplayNode().GetScalarVisibility()
    assert np.abs(points(moving) - points(surface)).max() > 0.5
    ui.iterationSlider.value = last
    assert np.allclose(points(moving), points(surface), atol=1e-3)
    errors = readColumn(fitted.GetNodeReference("KneeAAM.iterations"), "texture_error")
    assert len(errors) == 4 * last
    assert errors[7] < errors[0]


def test_error_maps_average_over_pairs_and_keep_the_two_kinds_apart(scene, volumeNode, knee, panel):
    ui, labels = panel.ui, knee[1]
    click(panel, ui.errorsButton)
    errors = scene.GetFirstNodeByName("LTC errors")
    assert pointData(errors, "false_negative").max() > 0.1

    # References in OAI-ZIB's numbering, with one tibial label and no patellar cartilage.
    def inZib(array):
        node = volumes.addNode("vtkMRMLLabelMapVolumeNode", "ZIB")
        return volumes.writeVolume(
            labels.with_array(np.uint8([0, 1, 2, 3, 4, 4] + [0] * 4)[array]), node
        )

    reference, thick, gone = inZib(labels.array), labels.array.copy(), labels.array.copy()
    added = ndimage.binary_dilation(labels.array == LTC) & (labels.array == 0)
    thick[added], gone[labels.array == LTC] = LTC, 0
    ui.schemeEdit.text = "oai-zib"
    choose(ui.resultSelector, inZib(labels.array))
    assert not ui.errorsButton.enabled
    choose(ui.truthSelector, reference)
    click(panel, ui.errorsButton)
    assert not pointData(errors, "combined").any(), ui.statusLabel.text
    assert scene.GetFirstNodeByName("PC errors") is None

    for array in (thick, gone):
        result = segmentationOf(labels.with_array(array), volumeNode, (FC, MTC, LTC))
        choose(ui.resultSelector, result)
        ui.addErrorPairButton.click()
    click(panel, ui.errorsButton)
    assert ui.statusLabel.text == "These are the mean errors of 2 results."
    # Each kind of error is in one of the two pairs, so their ratio is that of the wrong volumes.
    areas = unpack_appearance_models(load_model("aam", None))[LTC].shape.mean.areas
    ratio = (
        pointData(errors, "false_positive") @ areas / (pointData(errors, "false_negative") @ areas)
    )
    assert ratio == pytest.approx(added.sum() / (labels.array == LTC).sum(), rel=0.15)
    pick(ui.errorKindSelector, "false_negative")
    assert errors.GetDisplayNode().GetActiveScalarName() == "false_negative"
    assert errors.GetDisplayNode().GetScalarRange() == (0, 1)
