"""Vertex n of the common mesh is one place, in every knee and every release."""

from dataclasses import replace

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

import kneecart
from kneecart.anatomy import common_mesh as common
from kneecart.anatomy.labelled_bones import BoneSurface
from kneecart.image.orientation import MIRROR
from kneecart.image.resample import resample
from kneecart.image.volume import Grid
from kneecart.io.model_file import read_model
from kneecart.labels.structures import BONES, MTC, PC, PLATES, TIBIA
from kneecart.morphometry.regions import UNDIVIDED_REGIONS, region_number
from kneecart.shape.alignment import fit_similarity
from kneecart.shape.pose import motion_about, transform_points
from kneecart.workflows.map_files import open_maps


def test_the_mesh_is_the_one_that_users_results_lie_on():
    """If this fails, do not change the numbers. Another mesh needs another name."""
    meshes = [common.common_mesh(bone) for bone in BONES]
    assert [len(mesh.vertices) for mesh in meshes] == [8908, 4897, 2362]
    assert (common.MESH_NAME, common.DIGEST) == ("kneecart-common-mesh-1", "234e8f78b370b579")


def test_a_changed_mesh_is_refused(tmp_path, monkeypatch):
    model = read_model(common.COMMON_MESH_FILE)
    model.arrays["tibia_mean"] = model.arrays["tibia_mean"] + 0.1
    model.save(tmp_path / "changed.kcmodel")
    monkeypatch.setattr(common, "COMMON_MESH_FILE", tmp_path / "changed.kcmodel")
    with pytest.raises(kneecart.KneeCartError, match="has been changed"):
        common.common_bones.__wrapped__()


def test_the_start_that_the_other_models_give_hardly_moves_a_vertex(measured):
    fitted = measured.maps[MTC].subchondral.common.vertices
    pose = fit_similarity(common.common_mesh(TIBIA).vertices, fitted)
    other = motion_about(fitted.mean(0), np.array([0.03, -0.03, 0.03, 1, -1, 1, 0.02])) @ pose
    again = common.fit_common_mesh(TIBIA, BoneSurface.of(measured.labels, TIBIA, 0.7), other)
    assert np.median(np.linalg.norm(again.vertices - fitted, axis=1)) < 0.25


def test_the_map_has_each_regions_thickness_and_lies_on_the_patients_bone(knee, measured):
    maps = measured.common_maps()
    areas = np.concatenate([common.common_mesh(bone).areas for bone in BONES])
    for name in UNDIVIDED_REGIONS:
        inside = maps["region"] == region_number(name)
        mean = np.average(maps["thickness"][inside], weights=areas[inside])
        assert mean == pytest.approx(measured.values[name]["ThCtAB"], abs=0.12)
    assert np.array_equal(np.isnan(maps["thickness"]), maps["region"] == 0)
    patellar = maps["position"][maps["region"] == region_number("P")]
    assert patellar.mean(0) == pytest.approx(knee[1].points_of(PC).mean(0), abs=3)


def test_a_hole_in_a_turned_left_knee_is_at_the_same_vertices_and_is_0(knee, measured):
    before, labels = measured.common_maps(), knee[1].array.copy()
    centre = before["position"][before["region"] == region_number("cMT")].mean(0)
    in_hole = np.linalg.norm(knee[1].points_of(MTC) - centre, axis=1) < 6
    labels[labels == MTC] = np.where(in_hole, 0, MTC)
    matrix = motion_about(np.zeros(3), np.array([0.12, -0.1, 0.1, 5, -8, 3])) @ MIRROR
    moved = knee[1].with_array(labels).moved(matrix)
    left = kneecart.measure(resample(moved, Grid.covering(moved.grid.corners, 0.7), nearest=True))
    after = left.common_maps()

    assert left.side == "left"
    apart = np.linalg.norm(after["position"] - transform_points(matrix, before["position"]), axis=1)
    assert np.nanpercentile(apart, 95) < 0.8
    from_hole = np.linalg.norm(before["position"] - centre, axis=1)
    medial_tibia = before["region"] == region_number("cMT")
    assert set(after["thickness"][medial_tibia & (from_hole < 3)]) == {0}
    assert np.nanmedian(abs(after["thickness"] - before["thickness"])[from_hole > 9]) < 0.1


def test_what_the_table_leaves_empty_is_nan_in_every_map(measured):
    t2 = {p: np.full(len(m.cartilage.thickness), 30.0 + p) for p, m in measured.maps.items()}
    values = measured.values | {"ecMF": dict.fromkeys(measured.values["ecMF"])}
    maps = replace(measured, values=values, vertex_maps={"T2": t2}).common_maps()
    empty = np.isin(maps["region"], [0, region_number("ecMF")])
    assert (maps["region"] == region_number("ecMF")).any()
    for name in ("thickness", "T2"):
        assert np.array_equal(np.isnan(maps[name]), empty)
    assert maps["T2"][maps["region"] == region_number("aMT")] == pytest.approx(30 + MTC)


def test_masks_without_bones_give_the_same_arrays_with_no_value(knee, measured):
    plates = knee[1].with_array(knee[1].array * np.isin(knee[1].array, PLATES))
    maps = kneecart.measure(plates, side="right").common_maps()
    assert {n: a.shape for n, a in maps.items()} == {
        n: a.shape for n, a in measured.common_maps().items()
    }
    assert np.isnan(maps["thickness"]).all()


def test_numpy_and_vtk_read_the_same_and_another_mesh_is_refused(measured, tmp_path):
    measured.save(tmp_path, meshes=False)
    folder, reader = tmp_path / "common_mesh", vtkXMLPolyDataReader()
    with np.load(folder / "maps.npz") as archive:
        stored = dict(archive)
    for bone, (mesh, values) in measured.common_surfaces().items():
        reader.SetFileName(str(folder / f"{bone}.vtp"))
        reader.Update()
        data = reader.GetOutput()
        for thickness in (
            stored[f"{bone}_thickness"],
            vtk_to_numpy(data.GetPointData().GetScalars()),
        ):
            assert np.array_equal(thickness, values["thickness"], equal_nan=True)
        assert np.array_equal(stored[f"{bone}_vertices"], vtk_to_numpy(data.GetPoints().GetData()))
        assert np.array_equal(stored[f"{bone}_faces"], mesh.faces)
        assert data.GetFieldData().GetAbstractArray("MESH").GetValue(0) == stored["mesh"]
    np.savez(folder / "maps.npz", **stored | {"mesh": "kneecart-common-mesh-2"})
    with pytest.raises(kneecart.KneeCartError, match="newer"), open_maps(folder):
        pass
