import numpy as np
import pytest
from scipy.spatial import KDTree
from support import ball_mesh, oblique_grid, positions
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkSTLReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from kneecart.image.orientation import MIRROR
from kneecart.image.volume import Grid, Volume
from kneecart.io.meshes import write_mesh
from kneecart.shape.force_lines import electric_field, force_lines
from kneecart.shape.mesh import dot, nearest_among, normalise
from kneecart.shape.surfaces import extract_surface, voxelise


@pytest.mark.parametrize("mirror", [np.eye(4), MIRROR])
def test_a_ball_has_its_radius_area_and_outward_normals_on_any_grid(mirror):
    grid = oblique_grid((40, 70, 70), (0.7, 0.4, 0.4)).moved(mirror)
    ball = np.linalg.norm(positions(grid), axis=-1) < 11
    mesh = extract_surface(Volume(ball, grid.affine), 0.8)
    assert np.linalg.norm(mesh.vertices, axis=1).mean() == pytest.approx(11, abs=0.05)
    assert mesh.areas.sum() == pytest.approx(4 * np.pi * 11**2, 0.02)
    assert dot(mesh.normals, normalise(mesh.vertices)).min() > 0.9
    assert mesh.distances(normalise(mesh.vertices[::50]) * 13) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("mirror", [np.eye(4), MIRROR])
def test_voxelising_gives_the_centres_inside_even_where_the_mesh_leaves_the_grid(mirror):
    grid = oblique_grid((12, 50, 30), (1.5, 0.5, 0.5), centre=(3, 0, 0)).moved(mirror)
    radii, inside = np.linalg.norm(positions(grid), axis=-1), voxelise(ball_mesh(10, 0.7), grid)
    assert inside[radii < 9.9].all()
    assert not inside[radii > 10.1].any()


def test_mesh_files_are_read_by_vtk_with_their_values_and_space(tmp_path):
    mesh = ball_mesh(5, 1)
    for name, reader in (("a.stl", vtkSTLReader()), ("a.vtp", vtkXMLPolyDataReader())):
        write_mesh(mesh, tmp_path / name, {"height": mesh.vertices[:, 2]})
        reader.SetFileName(str(tmp_path / name))
        reader.Update()
        assert reader.GetOutput().GetNumberOfPolys() == len(mesh.faces)
    data = reader.GetOutput()
    assert np.allclose(vtk_to_numpy(data.GetPointData().GetArray("height")), mesh.vertices[:, 2])
    assert data.GetFieldData().GetAbstractArray("SPACE").GetValue(0) == "LPS"
    assert b"SPACE=LPS" in (tmp_path / "a.stl").read_bytes()[:80]


def dumbbell():
    grid = Grid.around([0, 0, 0], (60, 60, 100), 0.5)
    away = [np.linalg.norm(positions(grid) - [x, 0, 0], axis=-1) for x in (-9, 9)]
    return extract_surface(Volume(np.minimum(*away) < 11, grid.affine), 1.2, 1.0)


def test_the_field_is_that_of_coulombs_sum_with_the_fourth_power():
    mesh = dumbbell()
    field, grid = electric_field(mesh, 8)
    voxels = np.random.default_rng(0).integers(2, np.array(grid.shape) - 2, (400, 3))
    voxels = voxels[np.abs(mesh.distances(grid.points(voxels)) - 4.5) < 1.5]
    offsets = grid.points(voxels)[:, None] - mesh.vertices
    exact = (
        mesh.areas[:, None] * offsets / np.linalg.norm(offsets, axis=2, keepdims=True) ** 5
    ).sum(1)
    outside = ~voxelise(mesh, grid)[tuple(voxels.T)]
    assert dot(normalise(exact), normalise(field[:, *voxels.T].T))[outside].min() > 0.98


def test_lines_of_force_do_not_cross_in_a_groove_where_normals_do():
    mesh, offsets = dumbbell(), np.arange(-3, 8.1, 0.5)

    def flipped(lines):
        layer, onward = mesh.with_vertices(lines[:, -1]), normalise(lines[:, -1] - lines[:, -3])
        return np.count_nonzero(dot(layer.face_vectors, onward[mesh.faces].mean(1)) < -1e-3)

    assert flipped(mesh.vertices[:, None] + offsets[:, None] * mesh.normals[:, None]) > 50
    assert flipped(force_lines(mesh, offsets)) == 0


@pytest.mark.parametrize("count", [0, 1, 3000])
def test_the_nearest_among_a_few_points_is_the_one_that_a_tree_finds(count):
    rng = np.random.default_rng(count)
    few, points = rng.normal(500, 30, (300, 3)), rng.normal(500, 30, (count, 3))
    distances, nearest = nearest_among(few, points)
    assert distances == pytest.approx(KDTree(few).query(points)[0], abs=1e-3)
    assert distances == pytest.approx(np.linalg.norm(points - few[nearest], axis=1))
