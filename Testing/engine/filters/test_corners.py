import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from support import box_phantom, oblique_grid, positions

import kneecart
from kneecart import UsageError, Volume
from kneecart.filters import harris, peaks, tiles
from kneecart.filters.detector_input import DetectorInput
from kneecart.filters.overlap import overlap_of_points
from kneecart.filters.scale_space import find_peaks
from kneecart.filters.separable import EVERYWHERE
from kneecart.filters.tensors import ELEMENTS, eigenvalues, eigenvectors
from kneecart.image.volume import Grid
from kneecart.progress import silent


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 0.5), (0.7, 0.36, 0.36)])
@pytest.mark.parametrize("slanted", [False, True])
def test_a_box_has_its_eight_corners_at_the_finest_scale_and_no_others(spacing, slanted):
    box, truth = box_phantom(spacing, slanted)
    corners = kneecart.corners(box)
    assert corners.scales.tolist() == [0.5] * 8
    assert cdist(truth, corners.points).min(1).max() < 1


@pytest.mark.parametrize(
    "settings", [{"detector": "harris-intensity"}, {"scales": 0.5}, {"refine": False}]
)
def test_the_other_forms_find_the_same_eight(settings):
    box, truth = box_phantom((0.5, 0.5, 0.5), False)
    corners = kneecart.corners(box, settings=settings)
    assert len(corners.points) == 8
    assert cdist(truth, corners.points).min(1).max() < (1 if settings.get("refine", True) else 1.5)


def test_the_intensity_range_changes_nothing():
    box, _ = box_phantom((0.7, 0.36, 0.36), True)
    plain = kneecart.corners(box)
    for values in (box.array * 1e-6, 5000 - 3000.0 * box.array):
        other = kneecart.corners(box.with_array(values))
        assert overlap_of_points(plain.points, other.points, 0.01).dice == 1
        assert np.allclose(np.sort(plain.strengths), np.sort(other.strengths), rtol=1e-3)


def test_slicewise_harris_follows_the_edges_that_cross_the_slices():
    box, truth = box_phantom((1.0, 0.4, 0.4), False)
    corners = kneecart.corners(box, settings={"slicewise": True, "range_threshold": 0.9})
    found, ends = box.grid.indices(corners.points), box.grid.indices(truth)
    assert len(found) == 4 * box.array.any((1, 2)).sum()
    assert cdist(found[:, 1:], ends[:, 1:]).min(1).max() * 0.4 < 0.6


@pytest.mark.parametrize(("sign", "sigma"), [(1, 0.7), (-1, 1.0)])
def test_log_points_find_a_blob_at_its_scale(sign, sigma):
    grid = oblique_grid((30, 56, 56), (0.6, 0.3, 0.3))
    # In 3-D the scale-normalised response to a Gaussian blob of width s peaks at s sqrt(2/3).
    blob = np.exp(-((positions(grid) - [0.4, -0.2, 0.1]) ** 2).sum(-1) / (3 * sigma**2))
    corners = kneecart.corners(
        Volume(sign * blob, grid.affine), settings={"detector": "log", "most_points": 1}
    )
    assert corners.scales.tolist() == [sigma]
    assert np.allclose(corners.points, [[0.4, -0.2, 0.1]], atol=0.06)


def test_cornerness_is_the_determinant_less_the_cubed_trace():
    rng = np.random.default_rng(0)
    slopes = dict(enumerate(rng.normal(size=(3, 9, 10, 11)).astype("f4")))
    matrices = np.array(
        [
            [ndimage.gaussian_filter(a * b, 1, mode="nearest", truncate=3) for a in slopes.values()]
            for b in slopes.values()
        ]
    )
    values = np.linalg.eigvalsh(np.moveaxis(matrices, (0, 1), (3, 4)))
    tensor = harris.autocorrelation(
        harris.derivative_products(slopes),
        harris.gaussian_window(1, np.ones(3), (0, 1, 2)),
        EVERYWHERE,
    )
    assert np.allclose(
        harris.cornerness(tensor, 0.005), values.prod(-1) - 0.005 * values.sum(-1) ** 3, atol=1e-4
    )


def peaks_of(stack, window, rounding=lambda: 0):
    """Search given responses. The input holds each voxel's number, by which they are looked up."""
    numbers = Volume(np.arange(stack[0].size).reshape(stack[0].shape), np.eye(4))

    def detector(values, box):
        responses = stack.reshape(len(stack), -1)[:, values[box].astype(int)]
        responses *= 1 + rounding() * values[box]
        yield [peaks.ScaleResponse(r, peaks.spatial_maxima(r, window), 0) for r in responses]

    prepared = DetectorInput(numbers, None, numbers.grid, EVERYWHERE, 0, 1)
    return find_peaks(prepared, detector, np.zeros(3, int), window, silent)


@pytest.mark.parametrize("first", [-1e-8, 1e-8])
def test_twins_across_a_cut_give_one_peak_though_the_tiles_round_differently(first, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_VOXELS", 500)
    stack = np.zeros((1, 20, 7, 7), "f4")
    stack[0, 9:11, 3, 3] = 1
    found = peaks_of(stack, peaks.Window((0, 1, 2), 1, 0), [first, -first].pop)
    assert found["voxel"].tolist() in ([[9, 3, 3]], [[10, 3, 3]])


@pytest.mark.parametrize(
    ("axes", "reach", "scale_reach"), [((0, 1, 2), 1, 2), ((1, 2), 2, 1), ((0, 1, 2), 1, 0)]
)
@pytest.mark.parametrize("tile", [10**6, 300])
def test_suppression_agrees_with_a_4d_maximum_filter(axes, reach, scale_reach, tile, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_VOXELS", tile)
    stack = np.random.default_rng(reach).normal(size=(4, 12, 23, 24)).astype("f4")
    found = peaks_of(stack, peaks.Window(axes, reach, scale_reach))
    footprint = np.ones(
        [2 * scale_reach + 1, *(2 * reach + 1 if a in axes else 1 for a in range(3))]
    )
    footprint[tuple(np.array(footprint.shape) // 2)] = 0
    lead = stack - ndimage.maximum_filter(stack, footprint=footprint, mode="constant", cval=-9)
    assert np.array_equal(
        np.c_[found["scale"], found["voxel"]], np.argwhere((lead > 0) & (stack > 0))
    )
    clear = found["lead"] - lead[(lead > 0) & (stack > 0)]
    assert np.median(np.abs(clear)) == 0
    if len(axes) == 3:
        responses = stack[found["scale"]].reshape(len(found), -1)
        assert np.allclose(
            found["level"], (found["strength"] - responses.min(1)) / np.ptp(responses, axis=1)
        )


def test_only_the_strongest_are_kept_and_the_rest_are_counted():
    volume = Volume(
        np.random.default_rng(0).random((40, 40, 40)), Grid.around([0, 0, 0], (40,) * 3, 0.5).affine
    )
    every = kneecart.corners(
        volume, settings={"range_threshold": 0, "margin": 0, "most_points": 9999}
    )
    few = every.with_thresholds(most_points=10)
    assert sorted(few.strengths) == sorted(every.strengths)[-10:]
    assert f"left out {len(every.points) - 10:,}" in few.describe()
    direct = kneecart.corners(volume, settings={"range_threshold": 0.4, "margin": 0})
    assert np.array_equal(every.with_thresholds(range_threshold=0.4).points, direct.points)
    with pytest.raises(UsageError, match="new filtering"):
        every.with_thresholds(scales=1)


def test_eigenvalues_and_vectors_agree_with_lapack():
    matrices = np.random.default_rng(0).normal(size=(500, 3, 3))
    matrices += matrices.transpose(0, 2, 1)
    matrices[:3] = np.zeros((3, 3)), np.eye(3), np.diag([2, 2, -1])
    elements = [matrices[:, a, b] for a, b in ELEMENTS]
    values, vectors = eigenvalues(elements), eigenvectors(elements)
    assert np.allclose(values.T, np.linalg.eigvalsh(matrices), atol=1e-7)
    assert np.allclose(
        np.einsum("nij,vjn->vin", matrices, vectors), values[:, None] * vectors, atol=1e-7
    )
    assert (vectors.max(1) >= -vectors.min(1)).all()
