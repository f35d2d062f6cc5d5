"""Two readers work through a batch's folder."""

import csv

import pytest
import slicer
from host.application import click, pick

import kneecart
from kneecart.io.images import write_volume
from kneecart.io.segmentations import write_labels
from KneeCartilageSeg import KneeCartilageSegLogic


@pytest.fixture
def batch(knee, tmp_path):
    write_volume(knee[0].downsample(1.3), tmp_path / "scan.nrrd")
    for name in "ab":
        write_labels(knee[1].downsample(1.3), tmp_path / f"{name}.seg.nrrd", "right")
    listing = tmp_path / "list.csv"
    listing.write_text("scan,labels\nscan.nrrd,a.seg.nrrd\n,b.seg.nrrd\n")
    assert not kneecart.batch(listing, tmp_path / "study").failures
    return tmp_path / "study"


def statuses(batch):
    with (batch / "study.csv").open(encoding="utf-8-sig") as file:
        return {
            r["case"]: (r["FC_status"], r["P_status"], r["reader"]) for r in csv.DictReader(file)
        }


def test_knees_are_opened_saved_and_seen_by_a_second_reader(scene, openPanel, batch, monkeypatch):
    panel, other = openPanel("KneeCartilageSeg"), KneeCartilageSegLogic()
    ui, asked = panel.ui, []
    ui.worklistPath.currentPath, ui.readerEdit.text = str(batch), "Ada"
    click(panel, ui.nextKneeButton)
    first = panel.logic.caseOf(ui.measuredSelector.currentNode())["case"]
    (second,) = statuses(batch).keys() - {first}
    assert ui.statusLabel.text.startswith(f"Opened {first}.")
    assert other.worklist(batch).next_knee("Ben").name == second

    ui.acceptButton.click()
    pick(ui.plateSelector, "PC")
    ui.rejectButton.click()
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text, **_: asked.append(text))
    click(panel, ui.nextKneeButton)
    assert "not saved" in asked.pop()
    click(panel, ui.saveAndNextButton)
    assert statuses(batch)[first] == ("accepted", "rejected", "Ada")
    assert ui.statusLabel.text.startswith(f"Saved {first}. Opened {second}.")
    assert scene.GetNumberOfNodesByClass("vtkMRMLSegmentationNode") == 1
    assert ui.kneesList.item(1).text().startswith(f"{first}: done")

    # Ben takes the same knee by name, and saves first. Ada declines to replace his work.
    his = other.openKnee(batch, second, reader="Ben")
    other.reject(his, note="motion", reader="Ben")
    other.saveKnee(his)
    other.closeKnee(his)
    ui.acceptButton.click()
    click(panel, ui.saveKneeButton)
    assert "Another reader" in asked.pop()
    assert statuses(batch)[second] == ("rejected", "rejected", "Ben")
    assert other.openKnee(batch) is None
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text, **_: True)
    click(panel, ui.saveAndNextButton)
    assert statuses(batch)[second][2] == "Ada"
    assert ui.statusLabel.text.endswith("the end of the list.")
