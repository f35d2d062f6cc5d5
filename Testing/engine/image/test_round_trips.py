"""Geometry survives the way there and back, on any grid."""

from itertools import permutations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import positions

from kneecart.image.orientation import Turn
from kneecart.image.volume import Grid, Volume

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def triples(elements):
    return st.tuples(elements, elements, elements).map(np.array)


def decimals(low, high):
    """As headers state them. ITK cannot invert a matrix that holds an angle of 1e-306."""
    return st.floats(low, high).map(lambda value: round(value, 9))


points = triples(decimals(-500, 500))
rotations = triples(decimals(-np.pi, np.pi)).map(lambda v: Rotation.from_rotvec(v).as_matrix())


@st.composite
def grids(draw):
    """Any axis order, flips and so handedness; straight or oblique; unequal voxels."""
    axes = np.eye(3)[:, draw(st.sampled_from(list(permutations(range(3)))))]
    axes = draw(rotations) @ axes * draw(triples(st.sampled_from([1, -1])))
    shape, spacing = draw(triples(st.integers(1, 6))), draw(triples(st.floats(0.1, 6)))
    return Grid.around(draw(points), shape, spacing, axes)


def numbered(grid, dtype=int):
    return np.arange(np.prod(grid.shape)).reshape(grid.shape).astype(dtype)


@seeded
@given(grids(), points)
def test_points_and_indices_are_inverses_and_agree_with_simpleitk(grid, point):
    index = grid.indices(point)
    image = Volume(numbered(grid), grid.affine).to_sitk()
    assert np.allclose(grid.points(index), point, rtol=0, atol=1e-8)
    assert np.allclose(image.TransformPhysicalPointToContinuousIndex(point), index[::-1], atol=1e-6)


@seeded
@given(grids(), st.sampled_from(["bool", "uint8", "int16", "float32", "float64"]))
def test_a_volume_comes_back_from_simpleitk_unchanged(grid, dtype):
    volume = Volume(numbered(grid, dtype), grid.affine)
    restored = Volume.from_sitk(volume.to_sitk())
    assert np.array_equal(restored.array, volume.array)
    assert restored.array.dtype == ("uint8" if dtype == "bool" else dtype)
    assert np.allclose(restored.affine, volume.affine, rtol=0, atol=1e-9)


@seeded
@given(grids(), st.data())
def test_a_crop_keeps_each_voxel_in_its_place(grid, data):
    box = tuple(slice(data.draw(st.integers(0, n - 1)), None, data.draw(st.integers(1, 3)))
                for n in grid.shape)  # fmt: skip
    assert np.allclose(positions(grid.crop(box)), positions(grid)[box], rtol=0, atol=1e-8)


@seeded
@given(grids(), st.sampled_from(["left", "right"]), st.none() | rotations)
def test_a_turn_moves_each_voxel_with_the_knee_and_is_undone_exactly(grid, side, rotation):
    array, matrix = numbered(grid), np.eye(4)
    if rotation is not None:
        matrix[:3, :3] = rotation
    turn = Turn.of(grid, side, None if rotation is None else matrix)
    turned = turn.apply(array)

    # Each voxel holds its own number, and so says where it came from.
    came_from = positions(grid).reshape(-1, 3)[turned.array]
    expected = came_from @ matrix[:3, :3].T * [-1 if side == "left" else 1, 1, 1]
    assert np.allclose(positions(turned.grid), expected, rtol=0, atol=1e-8)
    assert (np.diag(turned.grid.axes) > 0).all()

    restored = turn.undo(turned.array)
    assert np.array_equal(restored.array, array)
    assert np.array_equal(restored.affine, grid.affine)
